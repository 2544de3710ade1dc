// Release packages the binaries that the Makefile has cross-compiled: into archives, bills of
// materials and an OCI image for `make dist`, and into a registry for `make image`. It also repacks
// the charts. What it writes depends on its inputs' contents alone: on no time, owner or path.
package main

import (
	"context"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"
)

// licenseID is the SPDX name of Dovetail's licence.
const licenseID = "Apache-2.0"

// versionPattern admits what is both a chart's version and an image's tag.
var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

var (
	systems       = []string{"linux", "darwin"}
	architectures = []string{"amd64", "arm64"}
)

type release struct {
	version string
	program string
	// binaries holds SYSTEM_ARCH/PROGRAM.
	binaries string
	license  string
	// images is where the images will be published, as IMAGES/PROGRAM. It may be empty.
	images string
}

func main() {
	if newRoot().ExecuteContext(context.Background()) != nil {
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	var r release
	root := &cobra.Command{
		Use:          "release",
		SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if !versionPattern.MatchString(r.version) {
				return fmt.Errorf("the version is %q; it must be like 1.2.3 or 1.2.3-rc.1", r.version)
			}
			if r.images == "" {
				return nil
			}
			_, err := parseRepository(r.images + "/" + r.program)
			return err
		},
	}
	root.PersistentFlags().StringVar(&r.version, "version", "", "the release's version, without a v")
	root.PersistentFlags().StringVar(&r.binaries, "binaries", "bin", "the folder that holds SYSTEM_ARCH/PROGRAM")
	root.PersistentFlags().StringVar(&r.program, "program", "dovetail", "the binary to package; an image always names it dovetail")
	root.PersistentFlags().StringVar(&r.license, "license", "LICENSE", "the licence file")
	root.PersistentFlags().StringVar(&r.images, "images", "", "where the charts find their images, such as registry.example/team")
	root.AddCommand(&cobra.Command{
		Use:   "check [REPOSITORY]",
		Short: "Check the arguments, before minutes are spent compiling",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				_, err = parseRepository(args[0])
			}
			return err
		},
	}, &cobra.Command{
		Use:   "charts FILE...",
		Short: "Repack what helm package wrote, with no times in it and with the default image of --images",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return r.repackCharts(args) },
	}, &cobra.Command{
		Use:   "dist FOLDER",
		Short: "Write the archives, their bills of materials and the image, and the checksums of all that is in the folder",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return r.dist(args[0]) },
	}, &cobra.Command{
		Use:   "push REPOSITORY",
		Short: "Push the image, and print the Helm values that name it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return r.push(cmd.Context(), args[0], cmd.OutOrStdout())
		},
	})
	return root
}

package upgrade_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// lastRelease is the commit from which users upgrade. Move it on after each release.
const lastRelease = "5584104"

// buildLastRelease takes the source from git's history, and skips the test if it is not there.
func buildLastRelease(ctx context.Context) local.Checkout {
	GinkgoHelper()
	root := lo.Must(local.Root())
	if printed, err := run(ctx, root, "git", "cat-file", "-e", lastRelease+"^{commit}"); err != nil {
		Skip("the last release, commit " + lastRelease + ", is not in git's history; in a shallow clone, run `git fetch --unshallow`: " + err.Error() + ": " + printed)
	}
	mustRun := func(dir, program string, args ...string) {
		GinkgoHelper()
		printed, err := run(ctx, dir, program, args...)
		Expect(err).NotTo(HaveOccurred(), "%s %v: %s", program, args, printed)
	}
	dir := GinkgoT().TempDir()
	checkout, archive := local.Checkout(dir), filepath.Join(dir, "source.tar")
	mustRun(root, "git", "archive", "--output="+archive, lastRelease)
	mustRun(dir, "tar", "-xf", archive)
	// With -trimpath, Go's cache serves later runs although the directory differs.
	mustRun(dir, "go", "build", "-trimpath", "-buildvcs=false", "-o", checkout.Binary(), "./providers/aws/cmd/dovetail")
	return checkout
}

// run has Go use the workspace of dir.
func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK="+filepath.Join(dir, "go.work"))
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

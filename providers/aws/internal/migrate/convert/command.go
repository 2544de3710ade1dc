package convert

import (
	"errors"
	"fmt"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

// Command returns `migrate convert`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert -f PATH...",
		Short: "Rewrite manifests, Helm values and dashboards for v1, keeping their behaviour",
		Long: `Rewrite files that were written for an older Karpenter, keeping their behaviour: NodePools,
classes and NodeClaims, the labels in workloads, Helm values, and the metrics in dashboards
and alert rules. Give NodePools, their classes and the old settings in one run.

It prints a diff, and reports on standard error. What it cannot convert is named and
left as it is. It needs no cluster.

The exit status is 0 if nothing is left to convert, 2 if --write would convert all that
is left, and 1 if something needs a person.`,
		Example: `  dovetail migrate convert -f clusters/prod
  dovetail migrate convert -f clusters/prod --write
  kustomize build . | dovetail migrate convert -f - --write`,
		Args: cobra.NoArgs,
	}
	var defaults older.Defaults
	paths := cmd.Flags().StringArrayP("filename", "f", nil, "file or directory to convert, or - for standard input; can be repeated")
	replace := cmd.Flags().Bool("write", false, "replace the files instead of printing a diff; standard input goes to standard output")
	cmd.Flags().StringVar(&defaults.InstanceProfile, "instance-profile", "", "instance profile for AWSNodeTemplates that name none (default: from the old settings)")
	cmd.Flags().StringVar(&defaults.Role, "role", "", "IAM role for AWSNodeTemplates that name no instance profile")
	cmd.Flags().BoolVar(&defaults.IPv6, "ipv6", false, "the cluster is IPv6, so AWSNodeTemplates had the IPv6 metadata endpoint on")
	cmd.MarkFlagsMutuallyExclusive("instance-profile", "role")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(*paths) == 0 {
			return errors.New("give the files or directories to convert with -f")
		}
		files, findings, err := find(*paths)
		if err != nil {
			return err
		}
		if err := convert(cmd.Context(), files, cmd.InOrStdin(), defaults); err != nil {
			return err
		}
		if err := lo.Ternary(*replace, write, printDiff)(cmd.OutOrStdout(), files); err != nil {
			return err
		}
		for _, f := range files {
			findings = append(findings, f.allFindings(*replace)...)
		}
		for _, finding := range findings {
			fmt.Fprintln(cmd.ErrOrStderr(), finding)
		}
		changed := lo.CountBy(files, (*file).changed)
		switch {
		case changed == 0:
			fmt.Fprintf(cmd.ErrOrStderr(), "No change in %s.\n", count(len(files), "file"))
		case *replace:
			fmt.Fprintf(cmd.ErrOrStderr(), "Changed %d of %s.\n", changed, count(len(files), "file"))
		default:
			fmt.Fprintf(cmd.ErrOrStderr(), "--write would change %d of %s.\n", changed, count(len(files), "file"))
		}
		if faults := lo.CountBy(findings, func(f finding) bool { return f.Level == older.Fault }); faults > 0 {
			return fmt.Errorf("%s could not be converted; see the errors above", count(faults, "thing"))
		}
		return lo.Ternary(changed > 0 && !*replace, app.ErrFindings, nil)
	}
	return cmd
}

func count(n int, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, lo.Ternary(n == 1, "", "s"))
}

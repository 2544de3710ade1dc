// Package migrate is the `dovetail migrate` command, which brings clusters and their manifests
// over from older releases of Karpenter and from Cluster Autoscaler.
package migrate

import "github.com/spf13/cobra"

// Command returns `migrate` with the given subcommands.
func Command(subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move from an older Karpenter release or from Cluster Autoscaler",
		Args:  cobra.NoArgs,
		// Without a Run of its own, a mistyped subcommand would print the help and succeed.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(subcommands...)
	return cmd
}

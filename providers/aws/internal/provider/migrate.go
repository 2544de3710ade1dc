package provider

import (
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/convert"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/inplace"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/nodegroups"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/scan"
)

// migrateCommand brings clusters and their manifests over from older releases of Karpenter and
// from Cluster Autoscaler.
func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move from an older Karpenter release or from Cluster Autoscaler",
		Args:  cobra.NoArgs,
		// Without a Run of its own, a mistyped subcommand would print the help and succeed.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(scan.Command(), convert.Command(), inplace.Command(), nodegroups.Command())
	return cmd
}

package cli

import (
	"fmt"
	"io"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"

	"github.com/spf13/cobra"
)

const sourceHelp = `With -f alone, no cluster is contacted and no credentials are needed. Without -f, the
cluster of your kubeconfig is read; with -f and --live, the manifests are laid over it.
The settings and prices are then the controller's, unless flags give others.
Nothing is ever changed. kubectl's connection flags, such as --as, work too.

The exit status is 0 if every pod has a place, 2 if some have none, and 1 on an error.`

// Plan returns the command that says what would be launched.
func Plan(provider Provider) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what would be launched, and what it would cost",
		Long:  "Show what would be launched, and what it would cost.\n\n" + sourceHelp,
		Example: `  dovetail plan -f manifests/
  helm template my-app ./chart | dovetail plan -f pools.yaml -f -
  dovetail plan --live -f new-service.yaml
  dovetail plan --disrupt
  dovetail plan --disrupt --live -f edited-pool.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q; give each file or directory its own -f", args[0])
			}
			return nil
		},
	}
	source := newSource(cmd, provider)
	output := addChoice(cmd, "output", "o", "format (wide lists every node)", "table", "wide", "json")
	disrupt := cmd.Flags().Bool("disrupt", false, "show instead which nodes would be removed or replaced, with the saving and the evictions")
	disruptionFlags := source.addDisruptionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseUnused(disruptionFlags); err != nil && !*disrupt {
			return err
		}
		source.cluster.judgesEvictions = *disrupt
		q, err := source.load(cmd)
		if err != nil {
			return err
		}
		if *disrupt {
			return planDisruption(cmd, q, output.value)
		}
		plan, err := engine.Ask(q.Input).Provision(cmd.Context())
		if err != nil {
			return err
		}
		plan.Warnings = append(q.warnings, plan.Warnings...)
		warn(cmd, plan.Warnings)
		report := render.PlanReport{Plan: plan, PriceSource: q.PriceSource(), RegionalZone: provider.Labels.RegionalZone}
		if output.value == "json" {
			plan.Nodes, plan.Existing, plan.Unplaced = orEmpty(plan.Nodes), orEmpty(plan.Existing), orEmpty(plan.Unplaced)
			err = writeJSON(cmd.OutOrStdout(), report)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), report.Text(output.value == "wide"))
		}
		if err == nil && len(plan.Unplaced) > 0 {
			return ErrUnplaced
		}
		return err
	}
	return cmd
}

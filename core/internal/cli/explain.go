package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
)

// explainReport is the JSON form of an explanation.
type explainReport struct {
	*engine.Explanation
	Warnings []string `json:"warnings,omitempty"`
}

// Explain returns the command that says why a pod goes where it does.
func Explain(provider Provider) *cobra.Command {
	pod := &cobra.Command{
		Use:     "pod [NAMESPACE/]NAME",
		Aliases: []string{"pods", "po"},
		Short:   "Show what each NodePool can launch for a pod, or why it cannot",
		Long: `Show what each NodePool can launch for a pod or, if nothing, which demand removed the last
instance type and the smallest change that would help. NAME is a pod's, or that of a
workload in the manifests.

` + sourceHelp,
		Example: `  dovetail explain pod web-5d9c7b6f4-x2x7q -n shop
  dovetail explain pod web -f manifests/`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("expected the name of one pod or workload: dovetail explain pod NAME")
			}
			return nil
		},
	}
	source := newSource(pod, provider)
	output := addChoice(pod, "output", "o", "format", "text", "json")
	pod.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := source.load(cmd)
		if err != nil {
			return err
		}
		warn(cmd, q.warnings)
		namespace, name, qualified := strings.Cut(args[0], "/")
		if !qualified {
			namespace, name = q.namespace, args[0]
		}
		explanation, err := engine.Ask(q.Input).Explain(cmd.Context(), namespace, name)
		if err != nil {
			return err
		}
		report := explainReport{explanation, q.warnings}
		if output.value == "json" {
			report.Pools = orEmpty(report.Pools)
			for i := range report.Pools {
				report.Pools[i].Steps = orEmpty(report.Pools[i].Steps)
			}
			err = writeJSON(cmd.OutOrStdout(), report)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), report.text())
		}
		if err == nil && report.Unplaced > 0 {
			return ErrUnplaced
		}
		return err
	}

	cmd := &cobra.Command{
		Use:                "explain",
		Short:              "Show why a pod gets the node it does, or why a node stays or goes",
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(*cobra.Command, []string) error {
			return errors.New("expected: dovetail explain pod NAME, or dovetail explain node NAME")
		},
	}
	cmd.AddCommand(pod, explainNode(provider))
	return cmd
}

func (r explainReport) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", r.Workload, r.Summary)
	var requests []string
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		if amount := r.Requests[name]; name != "pods" && !amount.IsZero() {
			requests = append(requests, fmt.Sprintf("%s %s", name, &amount))
		}
	}
	if len(requests) > 0 {
		fmt.Fprintf(&out, "Each pod requests %s.\n", strings.Join(requests, ", "))
	}
	for _, pool := range r.Pools {
		fmt.Fprintf(&out, "\nNodePool %s: %s\n", pool.NodePool, lo.Ternary(pool.Fits, "fits", "does not fit"))
		if len(pool.Steps) > 0 {
			rows := [][]string{{"TYPES LEFT", "AFTER"}}
			for _, step := range pool.Steps {
				rows = append(rows, []string{english.Sprint(step.TypesLeft), step.Demand})
			}
			render.AlignRight(rows, 0, 1)
			render.WriteTable(&out, "  ", rows)
		}
		fmt.Fprintf(&out, "  %s %s\n", lo.Ternary(pool.Fits, "Best:", "Why:"), pool.Reason)
		if pool.Fix != "" {
			fmt.Fprintf(&out, "  Fix: %s\n", pool.Fix)
		}
	}
	return out.String()
}

package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
)

// History returns the command that lists recent moves.
func History() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [NODE | NODECLAIM | NODEPOOL | MOVE]",
		Short: "List recent moves, with their cause, saving and evictions",
		Long: `List recent moves, oldest first, with their cause, saving and evictions.

The controller keeps the last 500 in the ConfigMap kube-system/dovetail-history. A name
narrows the list to the moves that concern it.`,
		Args: cobra.MaximumNArgs(1),
	}
	connect := addClusterFlags(cmd)
	output := addChoice(cmd, "output", "o", "format (wide names the nodes)", "table", "wide", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kube, err := connect()
		if err != nil {
			return err
		}
		entries, err := history.Load(cmd.Context(), kube)
		if err != nil {
			return err
		}
		for _, name := range args {
			entries = lo.Filter(entries, func(e history.Entry, _ int) bool {
				return e.ID == name || slices.ContainsFunc(slices.Concat(e.Old, e.New), func(n history.Node) bool { return n.Is(name) || n.NodePool == name })
			})
		}
		if output.value == "json" {
			return writeJSON(cmd.OutOrStdout(), map[string][]history.Entry{"moves": orEmpty(entries)})
		}
		_, err = io.WriteString(cmd.OutOrStdout(), historyText(entries, output.value == "wide"))
		return err
	}
	return cmd
}

func historyText(entries []history.Entry, wide bool) string {
	if len(entries) == 0 {
		return "No moves are on record.\n"
	}
	describe := func(nodes []history.Node) string {
		if len(nodes) == 0 {
			return "-"
		} else if !wide {
			return history.Types(nodes)
		}
		return strings.Join(lo.Map(nodes, func(n history.Node, _ int) string {
			return fmt.Sprintf("%s (%s)", lo.CoalesceOrEmpty(n.Name, n.NodeClaim), lo.CoalesceOrEmpty(n.InstanceType, "unlaunched"))
		}), ", ")
	}
	rows := [][]string{{"TIME", "MOVE", "CAUSE", "OLD", "NEW", "SAVING/H", "EVICTIONS", "OUTCOME"}}
	for _, e := range entries {
		outcome := strings.Join(lo.Compact([]string{string(e.Outcome), strings.Join(strings.Fields(e.Detail), " ")}), ": ")
		rows = append(rows, []string{
			e.Time.UTC().Format(time.RFC3339), e.ID, e.Cause, describe(e.Old), describe(e.New), fmt.Sprintf("%.4f", e.Saving), strconv.Itoa(e.Evictions), outcome,
		})
	}
	render.AlignRight(rows, 5, 7)
	var out strings.Builder
	render.WriteTable(&out, "", rows)
	return out.String()
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
)

// addDisruptionFlags adds the settings that say which nodes may go, and returns those flags.
func (s *source) addDisruptionFlags(cmd *cobra.Command) *pflag.FlagSet {
	flags := pflag.NewFlagSet("disruption", pflag.ContinueOnError)
	s.settings.AddDisruption(flags)
	s.settings.AddSpotToSpot(flags)
	cmd.Flags().AddFlagSet(flags)
	return flags
}

// refuseUnused returns an error if any of the disruption flags is set.
func refuseUnused(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = fmt.Errorf("--%s has no effect without --disrupt", flag.Name)
		}
	})
	return err
}

// disruptionReport is the JSON form of the moves.
type disruptionReport struct {
	*engine.Disruption
	PriceSource string `json:"priceSource,omitempty"`
}

func planDisruption(cmd *cobra.Command, q *question, output string) error {
	plan, err := engine.Ask(q.Input).Disrupt(cmd.Context())
	if err != nil {
		return err
	}
	plan.Warnings = append(q.warnings, plan.Warnings...)
	warn(cmd, plan.Warnings)
	report := disruptionReport{plan, q.PriceSource()}
	if output == "json" {
		return writeJSON(cmd.OutOrStdout(), report)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), report.text(output == "wide"))
	return err
}

func (r disruptionReport) text(wide bool) string {
	if len(r.Moves)+len(r.Stays) == 0 {
		return "No moves: there are no nodes.\n"
	}
	var out strings.Builder
	if r.Roll != nil {
		render.Roll(&out, r.Roll, wide)
	}
	if len(r.Moves) == 0 {
		out.WriteString("No moves would start now.\n")
	} else {
		fmt.Fprintf(&out, "%s would start now, and more may follow:\n\n", english.Count(len(r.Moves), "move"))
		writeMoves(&out, r.Moves, wide)
		rows := [][]string{
			{lo.Ternary(r.Saving < 0, "Extra cost:", "Saving:"), english.Sprintf("$%.3f an hour, $%.2f a month", math.Abs(r.Saving), math.Abs(r.Saving)*cost.HoursPerMonth)},
			{"Evictions:", english.Sprint(r.Evictions)},
		}
		if r.PriceSource != "" {
			rows = append(rows, []string{"Prices:", r.PriceSource})
		}
		out.WriteString("\n")
		render.WriteTable(&out, "", rows)
	}
	if len(r.Stays) == 0 {
		return out.String()
	}
	fmt.Fprintf(&out, "\nNo move for %s:\n", english.Count(len(r.Stays), "node"))
	groups := lo.PartitionBy(r.Stays, func(s engine.Stay) string { return s.Code })
	slices.SortStableFunc(groups, func(a, b []engine.Stay) int { return len(b) - len(a) })
	var rows [][]string
	for _, group := range groups {
		for i, stay := range group {
			if !wide && i == render.MaxNames {
				rows = append(rows, []string{english.Sprintf("and %d more", len(group)-i), stay.Code, "see -o wide"})
				break
			}
			rows = append(rows, []string{stay.Node, stay.Code, stay.Reason})
		}
	}
	render.WriteTable(&out, "  ", rows)
	return out.String()
}

func writeMoves(out *strings.Builder, moves []engine.Move, wide bool) {
	rows := [][]string{{"CAUSE", "SAVES $/HOUR", "EVICTIONS", "ADD", "REMOVE"}}
	for i, move := range moves {
		if !wide && i == render.MaxNodeRows {
			rows = append(rows, []string{english.Sprintf("and %d more", len(moves)-i), "", "", "", "see -o wide"})
			break
		}
		added := lo.Map(move.Add, func(n engine.Node, _ int) history.Node { return history.Node{InstanceType: n.InstanceType} })
		removed := lo.Map(move.Remove, func(n engine.RemovedNode, _ int) string { return n.Name + " (" + n.InstanceType + ")" })
		rows = append(rows, []string{move.Cause, english.Sprintf("%.3f", move.Saving), english.Sprint(move.Evictions), history.Types(added), strings.Join(removed, ", ")})
	}
	render.AlignRight(rows, 1, 3)
	render.WriteTable(out, "", rows)
}

// nodeReport is the JSON form of a node's explanation.
type nodeReport struct {
	*engine.NodeExplanation
	// Went is how a node that is gone was removed.
	Went *history.Entry `json:"went,omitempty"`
	// now is the time of the input, which for a snapshot is past.
	now time.Time
}

func explainNode(provider Provider) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "node NAME",
		Aliases: []string{"nodes", "no", "nodeclaim"},
		Short:   "Show why a node stays, what will happen to it, or why it went",
		Long: `Show which pod, PodDisruptionBudget, budget or price keeps a node, or the move that would
remove it. For a node that is gone, show the move that removed it. NAME is a node's or a
NodeClaim's.

Without -f, the cluster of your kubeconfig is read. Nothing is ever changed. The
settings and prices are the controller's, unless flags give others.`,
		Example: "  dovetail explain node general-x7k2p",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("expected the name of one node or NodeClaim: dovetail explain node NAME")
			}
			return nil
		},
	}
	source := newSource(cmd, provider)
	source.addDisruptionFlags(cmd)
	source.cluster.judgesEvictions = true
	output := addChoice(cmd, "output", "o", "format", "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := source.load(cmd)
		if err != nil {
			return err
		}
		report := nodeReport{now: q.Now}
		report.NodeExplanation, err = engine.Ask(q.Input).ExplainNode(cmd.Context(), args[0])
		if live, _ := source.cluster.wanted(len(source.files) > 0); live && errors.Is(err, engine.ErrNoNode) {
			report, err = source.cluster.recall(cmd.Context(), args[0], err)
		} else if live && err == nil && lo.FromPtr(report.Stay).Code == string(disruption.Leaving) {
			// Only the history knows why a node is deleted outside a move. The answer stands without it.
			if past, err := source.cluster.recall(cmd.Context(), report.NodeClaim, engine.ErrNoNode); err == nil && past.Went.Detail != "" {
				report.Summary += fmt.Sprintf(" The cause is %s: %s.", past.Went.Cause, past.Went.Detail)
			}
		}
		if err != nil {
			return err
		}
		report.Warnings = append(q.warnings, report.Warnings...)
		warn(cmd, report.Warnings)
		if output.value == "json" {
			return writeJSON(cmd.OutOrStdout(), report)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), report.text())
		return err
	}
	return cmd
}

// recall looks up a node that is missing in the cluster's history.
func (c *connection) recall(ctx context.Context, name string, missing error) (nodeReport, error) {
	if err := c.connect(clientgoscheme.Scheme); err != nil {
		return nodeReport{}, err
	}
	entries, err := history.Load(ctx, c.api)
	if err != nil {
		return nodeReport{}, fmt.Errorf("%w, and the history is not at hand: %w", missing, err)
	}
	entry, found := history.Last(lo.Filter(entries, func(e history.Entry, _ int) bool { return e.Outcome == history.Removed }), name)
	if !found {
		return nodeReport{}, fmt.Errorf("%w, and no recent move removed one", missing)
	}
	return nodeReport{&engine.NodeExplanation{Node: name, Summary: "It is gone: " + entry.String() + "."}, &entry, time.Now()}, nil
}

func (r nodeReport) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", r.Node, r.Summary)
	if r.Drift != nil {
		fmt.Fprintf(&out, "It has drifted: %s.\n", r.Drift.Change)
	}
	if r.Fading {
		out.WriteString("It is fading: new pods go to other nodes where they fit, and a Deployment that scales down removes its pods first.\n")
	}
	switch {
	case r.Expires.IsZero():
	case r.Expires.Before(r.now):
		fmt.Fprintf(&out, "It expired at %s.\n", r.Expires.Format(time.RFC3339))
	default:
		fmt.Fprintf(&out, "It expires at %s.\n", r.Expires.Format(time.RFC3339))
	}
	if r.Move != nil {
		out.WriteString("\n")
		writeMoves(&out, []engine.Move{*r.Move}, true)
	}
	return out.String()
}

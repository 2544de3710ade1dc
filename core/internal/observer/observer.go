// Package observer reports, in logs and metrics, what Dovetail would do in a cluster that
// something else scales. It is given only the means to read.
//
//   - A look is one reading of the cluster, and a [Sight] is what it gave.
//   - The settled cost is what the fleet would cost once no move was left to make.
package observer

import (
	"context"
	"strings"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
	"github.com/dovetail-autoscaler/dovetail/core/internal/status"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view/cmdline"
)

const (
	// The observer looks again after lookGap, or after restFactor times as long as its last look took.
	lookGap    = 30 * time.Second
	restFactor = 4
	// settleGap is between reports, which take far longer than a look.
	settleGap = 15 * time.Minute
	// maxLines bounds the moves, and the unplaced workloads, that one look logs.
	maxLines = 20
)

var (
	lastLook    = metrics.Gauge("dovetail_observed_timestamp_seconds", "With --observe-only: when the cluster was last looked at, in Unix time.")
	nodes       = metrics.Gauge("dovetail_observed_nodes", "With --observe-only: the cluster's nodes, and its NodeClaims without one.")
	fleetCost   = metrics.Gauge("dovetail_observed_hourly_cost", "With --observe-only: the price of the nodes that can be priced.")
	launches    = metrics.Gauge("dovetail_observed_launches", "With --observe-only: nodes that would be launched now for pods that lack one.")
	launchCost  = metrics.Gauge("dovetail_observed_launch_hourly_cost", "With --observe-only: the price of the nodes that would be launched.")
	unplaced    = metrics.Gauge("dovetail_observed_unplaced_pods", "With --observe-only: pods for which nothing could be launched.")
	moves       = metrics.Gauge("dovetail_observed_moves", "With --observe-only: moves that would start now, within budgets.", "cause")
	moveSaving  = metrics.Gauge("dovetail_observed_moves_hourly_saving", "With --observe-only: what the moves that would start now would save.", "cause")
	moveEvicted = metrics.Gauge("dovetail_observed_moves_evictions", "With --observe-only: the pods that the moves that would start now would evict.", "cause")

	settledSaving = metrics.Gauge("dovetail_observed_settled_hourly_saving", "With --observe-only: how much less the fleet would cost once Dovetail had finished with it.")
)

// Cluster is the means to read a cluster.
type Cluster struct {
	// Watches are listed, and API is asked for single objects.
	Watches, API client.Reader
	Host         string
	// GatedOff are the uses whose feature gate is off. Their kinds are not read.
	GatedOff []model.Use
}

// Source reads the cluster.
type Source func(context.Context, Cluster) (*Sight, error)

// Sight is the cluster at one look.
type Sight struct {
	Input    view.Input
	Warnings []string
	// ForReport completes Input, once the settings are in it, for a report.
	ForReport func(view.Input) (report.Input, error)
}

// Observer is for one goroutine.
type Observer struct {
	Source  Source
	Cluster Cluster
	// Flags are resolved at each look, since the file of commitments may change.
	Flags *cmdline.Flags

	warned    map[string]struct{}
	settledAt time.Time
}

// Run looks at the cluster until ctx ends.
func (o *Observer) Run(ctx context.Context) error {
	for rest := time.Duration(0); controllers.Sleep(ctx, rest); {
		began := time.Now()
		if err := o.look(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "observing the cluster")
		}
		rest = max(lookGap, restFactor*time.Since(began))
	}
	return nil
}

func (o *Observer) look(ctx context.Context) error {
	sight, err := o.Source(ctx, o.Cluster)
	if err != nil {
		return err
	}
	in, warnings := sight.Input, sight.Warnings
	if in.Settings, err = o.Flags.Resolve(); err != nil {
		return err
	}
	now, err := status.Take(ctx, in)
	if err != nil {
		return err
	}
	plan, err := engine.Ask(in).Provision(ctx)
	if err != nil {
		return err
	}
	removals, err := engine.Ask(in).Disrupt(ctx)
	if err != nil {
		return err
	}
	logger := log.FromContext(ctx)
	warnings = append(warnings, plan.Warnings...)
	for _, warning := range warnings {
		if !lo.HasKey(o.warned, warning) {
			logger.Info(warning)
		}
	}
	o.warned = lo.Keyify(warnings)
	tellLaunches(ctx, plan)
	tellMoves(ctx, removals)
	nodes.WithLabelValues().Set(float64(now.Total.Nodes))
	fleetCost.WithLabelValues().Set(now.Total.Price)
	lastLook.WithLabelValues().Set(float64(in.Now.Unix()))
	logger.Info("observed the cluster", "nodes", now.Total.Nodes, "unpricedNodes", now.Total.Unpriced, "hourlyCost", now.Total.Price,
		"launches", len(plan.Nodes), "moves", len(removals.Moves), "hourlySaving", removals.Saving, "evictions", removals.Evictions, "prices", now.PriceSource)
	if time.Since(o.settledAt) < settleGap {
		return nil
	}
	o.settledAt = time.Now()
	whole, err := sight.ForReport(in)
	if err != nil {
		return err
	}
	return tellSettled(ctx, whole)
}

// tellSettled covers what moves cannot: nodes without a claim, and the moves that would follow the first.
func tellSettled(ctx context.Context, in report.Input) error {
	r, err := report.Make(ctx, in)
	if err != nil {
		return err
	}
	settledSaving.WithLabelValues().Set(r.CurrentCost - r.SettledCost)
	log.FromContext(ctx).Info("would settle at", "nodes", r.SettledNodes, "hourlyCost", r.SettledCost,
		"hourlySaving", r.CurrentCost-r.SettledCost, "movedPods", r.MovedPods, "method", r.Method)
	return nil
}

func typesOf(added []engine.Node) map[string]int {
	return lo.CountValuesBy(added, func(node engine.Node) string { return node.InstanceType })
}

func tellLaunches(ctx context.Context, plan *engine.Plan) {
	launches.WithLabelValues().Set(float64(len(plan.Nodes)))
	launchCost.WithLabelValues().Set(plan.Cost)
	unplaced.WithLabelValues().Set(float64(lo.SumBy(plan.Unplaced, func(u engine.Unplaced) int { return u.Count })))
	if len(plan.Nodes) > 0 {
		log.FromContext(ctx).Info("would launch nodes", "instanceTypes", typesOf(plan.Nodes), "hourlyCost", plan.Cost, "hourlyBound", plan.Bound)
	}
	for _, u := range lo.Slice(plan.Unplaced, 0, maxLines) {
		log.FromContext(ctx).Info("would find no place for pods", "workload", u.Workload, "pods", u.Count, "reason", u.Reason)
	}
}

func tellMoves(ctx context.Context, removals *engine.Disruption) {
	byCause := lo.GroupBy(removals.Moves, func(m engine.Move) string { return m.Cause })
	for _, cause := range []disruption.Cause{disruption.CauseEmpty, disruption.CauseUnderutilized, disruption.CauseDrifted, disruption.CauseOutgrown} {
		label, due := strings.ToLower(string(cause)), byCause[string(cause)]
		moves.WithLabelValues(label).Set(float64(len(due)))
		moveSaving.WithLabelValues(label).Set(lo.SumBy(due, func(m engine.Move) float64 { return m.Saving }))
		moveEvicted.WithLabelValues(label).Set(float64(lo.SumBy(due, func(m engine.Move) int { return m.Evictions })))
	}
	for _, m := range lo.Slice(removals.Moves, 0, maxLines) {
		log.FromContext(ctx).Info("would start a move", "cause", m.Cause, "nodes", lo.Map(m.Remove, func(node engine.RemovedNode, _ int) string { return node.Name }),
			"replacements", typesOf(m.Add), "hourlySaving", m.Saving, "evictions", m.Evictions)
	}
}

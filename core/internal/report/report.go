package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/exposure"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// A cluster of up to this size is simulated.
const maxSimulatedNodes, maxSimulatedPods = 100, 3000

// Make returns the report. Equal inputs give equal reports, and the input is left unchanged.
func Make(ctx context.Context, in Input) (*Report, error) {
	if in.Progress == nil {
		in.Progress = func(string) {}
	}
	in.Progress("Pricing the nodes")
	c, err := newCluster(ctx, in)
	if err != nil {
		return nil, err
	}
	r := c.survey()
	settled := &fleet{Snapshot: c.today, settings: c.Settings, pinned: c.pinned(), stuck: map[string]*model.Pod{}, margins: map[string]float64{}}
	if c.given {
		settled.Snapshot = shut(c.today, c.inferred)
	}
	// The bound is for every pod, so nodes that stay outside the pools must be replaceable there.
	fresh := *lo.Ternary(c.mixed, c.today, settled.Snapshot)
	fresh.Nodes = nil

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(runtime.GOMAXPROCS(0), 2))
	group.Go(func() error {
		r.Bound = minBill(c.today, provision.LowerBound(&fresh, model.MovablePods(priced(c.today)), c.rules.Policy))
		return nil
	})
	in.Progress("Settling the fleet")
	if err := settled.settle(ctx, r.Method); err != nil {
		return nil, err
	}
	c.compare(r, settled)
	r.CurrentExposure = exposure.Of(exposure.Running(c.today.Nodes), c.Labels)
	r.SettledExposure = exposure.Of(exposure.Running(settled.Nodes), c.Labels)
	r.Rightsizing = c.advise()
	if err := settled.withholdOversized(ctx, r.Rightsizing); err != nil {
		return nil, err
	}
	scenarios := c.scenarios(settled, r.Rightsizing)
	r.WhatIfs = make([]WhatIf, len(scenarios))
	// The last takes longest.
	for i, s := range slices.Backward(scenarios) {
		group.Go(func() (err error) {
			r.WhatIfs[i], err = s.try(ctx, r, settled, in.Progress)
			return err
		})
	}
	empty := sync.OnceValue(settled.emptyCluster)
	for _, change := range r.Rightsizing.worthPricing() {
		group.Go(func() (err error) {
			in.Progress("Pricing each change of requests")
			change.Worth, err = settled.worth(ctx, empty(), change.Advice)
			return err
		})
	}
	group.Go(func() error {
		roomy := withPools(settled.Snapshot, func(pool *model.Pool) {
			if c.capped[pool.Name] && !closed(pool) {
				pool.Spec.Limits = nil
			}
		})
		after, plan, err := settled.fork().rehouse(ctx, roomy, c.pending)
		if err == nil {
			r.Pending = Pending{Pods: len(c.pending), Cost: bill(after) - bill(settled.Snapshot), Unplaced: len(plan.Unplaced)}
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r.Rightsizing.rank()
	// Today's nodes can beat all that their pools would launch, as a type that a pool no longer allows may.
	r.Bound = min(r.Bound, r.SettledCost)
	r.Caveats = append(r.Caveats, c.explainGap(r, settled.Snapshot)...)
	return r, nil
}

// try settles the changed fleet, and compares it with the settled one.
func (s scenario) try(ctx context.Context, r *Report, settled *fleet, progress func(string)) (WhatIf, error) {
	s.Cost, s.Nodes = r.SettledCost, r.SettledNodes
	if s.fleet == nil {
		return s.WhatIf, nil
	}
	progress("Trying: " + s.Title)
	if err := s.resize(ctx); err != nil {
		return WhatIf{}, err
	}
	err := s.settle(ctx, r.Method)
	s.Cost, s.Nodes = s.cost(), len(priced(s.Snapshot))
	s.Saving = r.SettledCost - s.Cost
	s.CPUSlowdown = slowdownOf(s.Saving, settled.Snapshot, s.Snapshot)
	return s.WhatIf, err
}

func (f *fleet) settle(ctx context.Context, method Method) error {
	pools := f.Pools
	catalogs := offering.Undominated(f.Snapshot)
	f.Snapshot = withPools(f.Snapshot, func(pool *model.Pool) { pool.Catalog = catalogs[pool.Name] })
	err := lo.Ternary(method == Simulated, f.simulate, f.estimate)(ctx)
	f.Pools = pools
	return err
}

// survey returns the part of the report that is about today.
func (c *cluster) survey() *Report {
	nodes, statement := priced(c.today), statementOf(c.today)
	r := &Report{
		Time: c.Now.UTC(), CurrentCost: statement.Total(nodes), CurrentNodes: len(nodes), Pods: len(model.MovablePods(nodes)), Method: c.Method,
		Pools: usageBy(nodes, statement, poolOf), Types: usageBy(nodes, statement, typeOf),
		Namespaces: sharesBy(c.today, Grouping("namespace").keyIn(c.today)), Workloads: sharesBy(c.today, workloadOf),
		Unpriced: append([]Unpriced{}, c.unpriced...), Warnings: c.warnings,
		ClusterID: string(lo.FromPtr(c.today.Namespaces[metav1.NamespaceSystem]).UID),
	}
	if r.By = c.By; r.By != "" {
		r.Groups = sharesBy(c.today, r.By.keyIn(c.today))
	}
	if r.ByLabel() && len(c.today.Namespaces) == 0 {
		c.assume("The input has no Namespaces, so only the pods' own labels say whose they are.")
	}
	if r.Method == "" {
		r.Method = lo.Ternary(r.CurrentNodes <= maxSimulatedNodes && r.Pods <= maxSimulatedPods, Simulated, Estimated)
	}
	sources := lo.FlatMap(c.today.Pools, func(pool *model.Pool, _ int) []string { return strings.Split(lo.FromPtr(pool.Catalog).Source, "; ") })
	r.PriceSource = strings.Join(lo.Compact(lo.Uniq(sources)), "; ")
	r.Assumptions = slices.Concat(c.premises(r.Method), c.assumptions)
	return r
}

func (c *cluster) premises(method Method) []string {
	premises := []string{
		lo.Ternary(method == Simulated,
			"The settled fleet is simulated: Dovetail's consolidation ran, move after move, until none was worth its evictions.",
			"The settled fleet is estimated: the nodes worth their evictions were repacked all at once. Consolidation stops short of such a packing, "+
				"so the total has a margin on top of the nodes' prices: for each new node, the most that would not be worth another move."),
		"Pods keep today's requests. Waits, pauses and budgets' schedules only delay the result, and drift is left out.",
	}
	const maxNames = 5
	names := slices.Sorted(maps.Keys(c.inferred))
	groups := english.List(names, maxNames)
	switch {
	case len(names) == 0:
	case c.mixed:
		premises = append(premises, "Nodes in no NodePool ("+groups+") stay as they are, since Dovetail would not manage them.")
	case c.given:
		premises = append(premises, "No node is in one of the input's NodePools, so the nodes ("+groups+") are taken to be drained into those pools wherever that pays.")
	default:
		premises = append(premises, "The input has no NodePools, so one is inferred for each group of like nodes ("+groups+"). "+
			"It keeps their architecture, capacity type, zones, labels and taints, and may launch any comparable instance type.")
		if len(c.capped) > 0 {
			premises = append(premises, "Pools of spot nodes or of a minority's architecture do not grow, since other pods may not be able to run there.")
		}
	}
	return premises
}

// compare adds what is about the settled fleet.
func (c *cluster) compare(r *Report, settled *fleet) {
	r.SettledCost, r.SettledNodes, r.Pins = settled.cost(), len(priced(settled.Snapshot)), settled.pins()
	r.CPUSlowdown = slowdownOf(r.CurrentCost-r.SettledCost, c.today, settled.Snapshot)
	r.SettledTypes = usageBy(priced(settled.Snapshot), statementOf(settled.Snapshot), typeOf)
	slices.SortStableFunc(r.SettledTypes, func(a, b Usage) int { return cmp.Compare(b.Cost, a.Cost) })
	r.Margin = r.SettledCost - bill(settled.Snapshot)
	r.Caveats = c.caveats(r, settled.Snapshot)
	r.MovedPods = len(model.MovablePods(lo.Filter(c.today.Nodes, func(node *model.Node, _ int) bool { return settled.Node(node.Name) == nil })))
	pinned := func(node *Node) bool { return len(settled.pinned[node.Name]) > 0 || settled.stuck[node.Name] != nil }
	r.Before = drawn(c.today, settled.Snapshot, func(node *Node, only bool) { node.Pinned = !only && pinned(node) })
	r.After = drawn(settled.Snapshot, c.today, func(node *Node, only bool) { node.New, node.Pinned = only, pinned(node) })
}

const spotUnknown = "Spot prices are not known"

// caveats returns what a reader must know before quoting the totals.
func (c *cluster) caveats(r *Report, settled *model.Snapshot) []string {
	caveats := []string{}
	if r.Method == Estimated && r.SettledCost < r.CurrentCost {
		caveats = append(caveats, "The savings are estimates, made to err on the low side. --method=simulated runs every move, slowly.")
	}
	guessed := func(snap *model.Snapshot) int {
		list := cost.NewPriceList(snap)
		return lo.CountBy(priced(snap), func(node *model.Node) bool {
			quote, known := list.Own(node)
			return known && snap.Labels.NodeTraits(node.Labels).Interruptible && cost.RankingOf(quote.Offering) == cost.ByGuess
		})
	}
	if now, then := guessed(c.today), guessed(settled); now+then > 0 {
		caveats = append(caveats, fmt.Sprintf(spotUnknown+", so spot nodes (%d now, %d settled) count at the on-demand price, "+
			"which overstates their cost and any saving on them. --account reads the real prices.", now, then))
	}
	return caveats
}

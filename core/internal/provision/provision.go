package provision

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// Provision plans capacity for the pods: pending ones, and bound ones whose node is departing.
//
// A pod that fits nowhere is no error: it appears in Plan.Unplaced with its reason. The only
// error is the context's.
func Provision(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, policy fit.Policy) (*Plan, error) {
	plan, _, err := provision(ctx, snap, pods, policy)
	return plan, err
}

func provision(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, policy fit.Policy) (*Plan, *explain.Explainer, error) {
	p := fit.Compile(snap, pods, policy, fit.ForPlanning)
	plan, hands := &Plan{}, fit.NewUnassigned(p.Groups)
	best := takeSeats(p, plan, hands).thriftiest(func(start *Outcome) *Outcome { return search(ctx, p, start) })
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}

	var bound float64
	var bounding conc.WaitGroup
	relaxed := boundProblem(p, best.placements)
	bounding.Go(func() { bound = packer.Bound(relaxed) })

	nodes := newNodes(p, plan, best)
	ordered := lo.Map(p.Groups, func(g *fit.Group, _ int) bool { return binding.OrderMatters(g) })
	for _, placed := range best.placements {
		for _, share := range hands[placed.Group.Index].Take(placed.Count) {
			if placed.New != nil {
				if ordered[placed.Group.Index] {
					nodes[placed.New].NoteBindOrder(share, len(plan.Order))
				}
				plan.Order = append(plan.Order, Placement{Share: share, New: nodes[placed.New]})
			} else {
				plan.Order = append(plan.Order, Placement{Share: share, Existing: p.Existing[placed.NodeIndex]})
			}
		}
	}
	plan.sumUp()

	why := explain.NewExplainer(best.State, pods)
	for _, g := range p.Groups {
		if best.Left[g.Index] > 0 {
			code, reason := why.Brief(g)
			quiet := explain.WantsNoPool(g)
			for _, share := range fit.MergeShares(hands[g.Index].Take(best.Left[g.Index])) {
				plan.Unplaced = append(plan.Unplaced, Unplaced{Share: share, Code: code, Reason: reason, Quiet: quiet})
			}
		}
	}
	for _, pl := range p.BarrenPools {
		code, reason := why.BarrenPool(pl)
		plan.Barren = append(plan.Barren, BarrenPool{Pool: pl.Pool, Code: code, Reason: reason})
	}
	bounding.Wait()
	// Only rounding can put the bound above the cost, and more than that must not be hidden.
	if plan.Bound = bound; bound < plan.Cost*(1+1e-6) {
		plan.Bound = min(bound, plan.Cost)
	}
	return plan, why, nil
}

// takeSeats gives pods the places that nodes on their way were bought for.
func takeSeats(p *fit.Problem, plan *Plan, hands []*fit.Unassigned) *Outcome {
	start := &Outcome{State: fit.NewState(p), Left: lo.Map(p.Groups, func(g *fit.Group, _ int) int { return g.Count })}
	turns := binding.Order(p.Existing)
	if len(turns) == 0 {
		return start
	}
	seats := binding.BySeat(hands)
	for _, t := range turns {
		node := p.Existing[t.NodeIndex]
		for t.Count > 0 && len(seats[t.Seat]) > 0 {
			next := seats[t.Seat][0]
			g, n := next.Group, min(t.Count, next.Count)
			// A claim's requirements vouch for whichever type it becomes.
			if node.Launched {
				n = start.State.AdmitToSeat(g, t.NodeIndex, n)
			}
			if n == 0 {
				break
			}
			start.State.Place(g, t.NodeIndex, n)
			plan.Order = append(plan.Order, Placement{Share: fit.Share{Pod: next.Pod, Count: n}, Existing: node})
			start.Left[g.Index], next.Count, t.Count = start.Left[g.Index]-n, next.Count-n, t.Count-n
			if next.Count == 0 {
				seats[t.Seat] = seats[t.Seat][1:]
			}
		}
		if !node.Launched {
			start.State.Nodes[t.NodeIndex].Closed = true
		}
	}
	return start
}

// newNodes adds the outcome's nodes to the plan, dearest first. What is left of each limit is
// shared out among them, to keep their claims flexible.
func newNodes(p *fit.Problem, plan *Plan, best *Outcome) map[*fit.NewNode]*nodeclaim.Planned {
	fresh, loads, bounds := best.NewNodes(), best.Loads(), best.Restrictions()
	slices.SortStableFunc(fresh, func(a, b *fit.NewNode) int {
		return cmp.Or(a.Offering.Pool.Index-b.Offering.Pool.Index, b.Offering.Index-a.Offering.Index)
	})
	sharers := lo.CountValuesBy(fresh, func(n *fit.NewNode) *offering.Pool { return n.Offering.Pool })
	nodes, described := map[*fit.NewNode]*nodeclaim.Planned{}, map[string]*nodeclaim.Planned{}
	tally := p.InitialTally
	for _, node := range fresh {
		key := loadKey(node, loads[node])
		if described[key] == nil {
			allowance := slices.Clone(node.Draws)
			for _, limit := range node.Offering.Pool.LimitIndexes {
				allowance = append(allowance, packer.Draw{Limit: limit, Amount: best.State.LimitsLeft[limit] / int64(sharers[node.Offering.Pool])})
			}
			described[key] = nodeclaim.Describe(p, node, loads[node], bounds, nodeclaim.WithClusterShare(p, allowance, best.State.LimitsLeft, len(fresh)))
		}
		n := *described[key]
		nodes[node], plan.Nodes, plan.Cost = &n, append(plan.Nodes, &n), plan.Cost+n.Price()
		tally = nodeclaim.ApplyCommitments(p, &n, node.Offering, tally)
		plan.Covered += n.Covered
	}
	return nodes
}

func loadKey(node *fit.NewNode, load []fit.Placement) string {
	key := binary.AppendUvarint(nil, uint64(node.Offering.Index))
	for _, o := range node.Alternatives {
		key = binary.AppendUvarint(key, uint64(o.Index+1))
	}
	key = append(key, 0)
	for _, placed := range load {
		for _, n := range []int{placed.Group.Index, placed.NodeSet.ID, len(placed.TopologyKeys), placed.Count} {
			key = binary.AppendUvarint(key, uint64(n))
		}
	}
	return string(key)
}

// sumUp fills in each node's pods from Order.
func (plan *Plan) sumUp() {
	existing := map[*model.Node][]fit.Share{}
	for _, placed := range plan.Order {
		if placed.New != nil {
			placed.New.Pods = append(placed.New.Pods, placed.Share)
		} else {
			existing[placed.Existing] = append(existing[placed.Existing], placed.Share)
		}
	}
	for _, node := range plan.Nodes {
		node.Pods = fit.MergeShares(node.Pods)
	}
	for node, shares := range existing {
		plan.Existing = append(plan.Existing, ExistingNode{Node: node, Pods: fit.MergeShares(shares)})
	}
	slices.SortFunc(plan.Existing, func(a, b ExistingNode) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
}

// Explain plans for the pods as Provision does, and says what each pool has for the subject.
// For a subject that has a place, or is not among the pods, it judges a pod like it on an
// empty node, without limits or the rules that depend on other pods.
func Explain(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, policy fit.Policy, subjects ...*model.Pod) (*Plan, []explain.Verdict, error) {
	plan, why, err := provision(ctx, snap, pods, policy)
	if err != nil {
		return nil, nil, err
	}
	if unplaced, found := lo.Find(plan.Unplaced, func(u Unplaced) bool { return slices.Contains(subjects, u.Pod) }); found {
		return plan, why.Unplaced(unplaced.Pod), nil
	}
	return plan, why.Alone(subjects[0]), nil
}

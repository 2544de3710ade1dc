package scheduler

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
)

// Provision plans capacity for the pods: pending ones, and bound ones whose node is departing.
//
// A pod that fits nowhere is no error: it appears in Plan.Unplaced with its reason. The only
// error is the context's.
func Provision(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, policy Policy) (*Plan, error) {
	plan, _, err := provision(ctx, snap, pods, policy)
	return plan, err
}

func provision(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, policy Policy) (*Plan, *explainer, error) {
	p := compile(snap, pods, policy, planning)
	plan, hands := &Plan{}, newHands(p.groups)
	best := p.takeSeats(plan, hands).thriftiest(func(start *outcome) *outcome { return p.search(ctx, start) })
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}

	var bound float64
	var bounding conc.WaitGroup
	relaxed := p.boundProblem(best.placements)
	bounding.Go(func() { bound = packer.Bound(relaxed) })

	nodes := p.newNodes(plan, best)
	ordered := lo.Map(p.groups, func(g *group, _ int) bool { return g.ordered() })
	for _, placed := range best.placements {
		for _, share := range hands[placed.group.index].deal(placed.count) {
			if placed.fresh != nil {
				if ordered[placed.group.index] {
					nodes[placed.fresh].noteTurn(share, len(plan.Order))
				}
				plan.Order = append(plan.Order, Placement{Share: share, New: nodes[placed.fresh]})
			} else {
				plan.Order = append(plan.Order, Placement{Share: share, Existing: p.nodes[placed.spot]})
			}
		}
	}
	plan.sumUp()

	why := newExplainer(best.board, pods)
	for _, g := range p.groups {
		if best.left[g.index] > 0 {
			code, reason := why.brief(g)
			quiet := shunsPools(g)
			for _, share := range merged(hands[g.index].deal(best.left[g.index])) {
				plan.Unplaced = append(plan.Unplaced, Unplaced{Share: share, Code: code, Reason: reason, Quiet: quiet})
			}
		}
	}
	for _, pl := range p.barren {
		code, reason := why.barren(pl)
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
func (p *problem) takeSeats(plan *Plan, hands []*hand) *outcome {
	start := &outcome{board: newBoard(p), left: lo.Map(p.groups, func(g *group, _ int) int { return g.count })}
	turns := turnsOf(p.nodes)
	if len(turns) == 0 {
		return start
	}
	seats := seatsOf(hands)
	for _, t := range turns {
		node := p.nodes[t.spot]
		for t.count > 0 && len(seats[t.seat]) > 0 {
			next := seats[t.seat][0]
			g, n := next.group, min(t.count, next.Count)
			// A claim's requirements vouch for whichever type it becomes.
			if node.Launched {
				n = start.board.keeps(g, t.spot, n)
			}
			if n == 0 {
				break
			}
			start.board.place(g, t.spot, n)
			plan.Order = append(plan.Order, Placement{Share: Share{next.Pod, n}, Existing: node})
			start.left[g.index], next.Count, t.count = start.left[g.index]-n, next.Count-n, t.count-n
			if next.Count == 0 {
				seats[t.seat] = seats[t.seat][1:]
			}
		}
		if !node.Launched {
			start.board.spots[t.spot].closed = true
		}
	}
	return start
}

// newNodes adds the outcome's nodes to the plan, dearest first. What is left of each limit is
// shared out among them, to keep their claims flexible.
func (p *problem) newNodes(plan *Plan, best *outcome) map[*freshNode]*NewNode {
	fresh, loads, bounds := best.freshNodes(), best.loads(), best.fence()
	slices.SortStableFunc(fresh, func(a, b *freshNode) int {
		return cmp.Or(a.offering.pool.index-b.offering.pool.index, b.offering.index-a.offering.index)
	})
	sharers := lo.CountValuesBy(fresh, func(n *freshNode) *pool { return n.offering.pool })
	nodes, described := map[*freshNode]*NewNode{}, map[string]*NewNode{}
	tally := p.standingTally
	for _, node := range fresh {
		key := loadKey(node, loads[node])
		if described[key] == nil {
			allowance := slices.Clone(node.draws)
			for _, limit := range node.offering.pool.limits {
				allowance = append(allowance, packer.Draw{Limit: limit, Amount: best.board.limits[limit] / int64(sharers[node.offering.pool])})
			}
			described[key] = p.describe(node, loads[node], bounds, p.withClusterShare(allowance, best.board.limits, len(fresh)))
		}
		n := *described[key]
		nodes[node], plan.Nodes, plan.Cost = &n, append(plan.Nodes, &n), plan.Cost+n.Price()
		tally = p.cover(&n, node.offering, tally)
		plan.Covered += n.Covered
	}
	return nodes
}

func loadKey(node *freshNode, load []placement) string {
	key := binary.AppendUvarint(nil, uint64(node.offering.index))
	for _, o := range node.companions {
		key = binary.AppendUvarint(key, uint64(o.index+1))
	}
	key = append(key, 0)
	for _, placed := range load {
		for _, n := range []int{placed.group.index, placed.scope.id, len(placed.axes), placed.count} {
			key = binary.AppendUvarint(key, uint64(n))
		}
	}
	return string(key)
}

// sumUp fills in each node's pods from Order.
func (plan *Plan) sumUp() {
	existing := map[*model.Node][]Share{}
	for _, placed := range plan.Order {
		if placed.New != nil {
			placed.New.Pods = append(placed.New.Pods, placed.Share)
		} else {
			existing[placed.Existing] = append(existing[placed.Existing], placed.Share)
		}
	}
	for _, node := range plan.Nodes {
		node.Pods = merged(node.Pods)
	}
	for node, shares := range existing {
		plan.Existing = append(plan.Existing, ExistingNode{Node: node, Pods: merged(shares)})
	}
	slices.SortFunc(plan.Existing, func(a, b ExistingNode) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
}

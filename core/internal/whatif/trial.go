package whatif

import (
	"context"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/outlook"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
	"github.com/dovetail-autoscaler/dovetail/core/internal/resilience"
)

const (
	// trialEffort is the packer's effort for the few pods of one move. A pass makes hundreds of trials.
	trialEffort = 0.02
	// maxRepacks is how often replacements are enlarged for pods that a rehearsal left out. Each
	// time costs a pack and all the rehearsals.
	maxRepacks = 2
)

// Question asks about the removal of some candidates.
type Question struct {
	Remove []*model.Node
	// Avoid, if set, picks the nodes whose room is not to be counted on.
	Avoid func(*model.Node) bool
	// MaxPrice is the hourly price above which replacements are of no interest.
	MaxPrice float64
	// Rough skips the rehearsals. Such a trial serves to rank moves, and may not be committed.
	Rough bool
	// Unexplained lets a trial that cannot come in under MaxPrice end with an infinite price, and
	// not say by how much it misses or which pod is stuck. That saves four packs in five.
	Unexplained bool
}

// Trial is the answer to a Question.
type Trial struct {
	// Stuck is a pod that would have no place, if there is one.
	Stuck *model.Pod
	// Rival is set if that is because this waiting pod would take the place first.
	Rival *model.Pod
	// Price is what the replacements add to the hourly bill, and Rank the same as offerings are compared.
	// Above Question.MaxPrice, they are only lower bounds and the trial is unfinished.
	Price, Rank float64
	// Risk is what the move would add to the cluster's, going by where kube-scheduler is likely to put its pods.
	// A rough trial with replacements does not know it.
	Risk resilience.Risk

	cluster *Cluster
	// fillsAllotments is set if a replacement in an allotment counts as paid for.
	fillsAllotments bool
	// after is the state without the removed nodes and with the new ones, but no pod moved.
	after *fit.State
	// vacated is the tally without the removed nodes, and before the new ones.
	vacated  cost.Tally
	own      []*model.Pod
	inFlight []int
	bought   *provision.Outcome
	newNodes []*fit.NewNode
	loads    map[*fit.NewNode][]fit.Placement
	seats    []fit.Placement
	landing  []fit.Placement
}

// Try finds replacements for the pods that kube-scheduler would find no other room for.
func (c *Cluster) Try(ctx context.Context, q Question) *Trial {
	t := c.remove(q.Remove)
	without := t.after
	if lo.Sum(t.inFlight) == 0 {
		return t
	}

	// Earlier moves' pods go first, and then the smallest, which leaves the least room for the rest.
	r := c.newRehearsal(without, c.inFlight, q.Avoid)
	r.play(r.queue(smallestFirst), c.seats, false)
	for i := range r.left {
		r.left[i] += t.inFlight[i] - c.inFlight[i]
	}
	r.scheduleAll(r.queue(smallestFirst), false)
	start := &provision.Outcome{State: r.closeOthers(), Left: r.left, Before: &c.risk}

	credit := without.UnusedCommitments()
	if t.fillsAllotments {
		credit += idlePrice(without, c.allotted)
	}
	for repacks := 0; ; repacks++ {
		size := c.sizeLeft(r)
		if bound := c.priceBound.of(size, q.MaxPrice+credit) - credit; bound > q.MaxPrice {
			t.Price, t.Rank = bound, bound
			return t
		}
		bought := start
		if lo.Sum(start.Left) > 0 {
			c.packs++
			if q.Unexplained && !c.priceBound.mayCover(size, q.MaxPrice+credit) {
				t.Price, t.Rank = math.Inf(1), math.Inf(1)
				return t
			}
			bought = lo.Ternary(q.Rough, start.Estimate, start.Complete)(ctx, trialEffort, c.Cache)
		}
		t.Stuck = t.stuck(bought.Left)
		if t.Stuck != nil {
			return t
		}
		t.buy(without, bought)
		if !t.Buys() {
			t.Risk = bought.State.Layout.Risk() - c.risk
		}
		if q.Rough || t.Price > q.MaxPrice {
			return t
		}
		missed := t.rehearse(q.Avoid)
		switch stuck := t.stuck(missed); {
		case stuck == nil:
			t.Stuck, t.Rival = t.contest()
			return t
		case repacks == maxRepacks:
			t.Stuck = stuck
			return t
		}
		// Buy for those pods too, and count on no more of the room that exists.
		for i, n := range missed {
			start.Left[i] = min(start.Left[i]+n, t.inFlight[i])
		}
		for i := range start.State.Nodes {
			start.State.Nodes[i].Closed = true
		}
	}
}

// remove takes the nodes off a fork of the base, with their pods, their domains and what they
// draw on limits and commitments.
func (c *Cluster) remove(nodes []*model.Node) *Trial {
	t := &Trial{cluster: c, after: c.base.Fork(), own: model.MovablePods(nodes), fillsAllotments: c.fillsAllotments(nodes)}
	t.inFlight = c.count(t.own, c.inFlight)
	state := t.after
	for _, node := range nodes {
		i := c.indexOf[node]
		state.RemoveNode(i)
		for _, placed := range c.expected[i] {
			state.Place(placed.Group, i, -placed.Count)
			t.inFlight[placed.Group.Index] += placed.Count
		}
	}
	c.refund(state, nodes)
	t.vacated = c.without(nodes)
	state.Tally = t.vacated
	slices.SortFunc(t.own, model.ComparePods)
	return t
}

// buy adds the outcome's new nodes to the state without the old ones.
func (t *Trial) buy(without *fit.State, bought *provision.Outcome) {
	t.after, t.loads, t.seats, t.Price, t.Rank = without.Fork(), bought.Loads(), nil, 0, 0
	t.bought, t.newNodes = bought, bought.NewNodes()[len(without.Nodes)-len(without.Existing):]
	for _, node := range t.newNodes {
		t.open(node, t.loads[node])
	}
}

// open adds a replacement with its seats, and its price.
func (t *Trial) open(node *fit.NewNode, seats []fit.Placement) {
	// Its alternatives are settled, and are no concern of later trials.
	before := t.after.Tally
	index := t.after.AddNode(&fit.NewNode{Offering: node.Offering, Room: node.Room, Draws: node.Draws})
	price, rank := t.cluster.problem.CoverBetween(before, t.after.Tally)
	if t.fillsAllotments && node.Offering.Allotment != nil {
		price = node.Offering.Price
	}
	t.Price, t.Rank = t.Price+node.Offering.Billed()-price, t.Rank+node.Offering.Rank-rank
	for _, seat := range seats {
		t.seats = append(t.seats, fit.Placement{Constraints: seat.Constraints, NodeIndex: index, Count: seat.Count})
	}
}

// stuck returns a pod of a group that has some left, one of the move's own if it can.
func (t *Trial) stuck(left []int) *model.Pod {
	if pod, found := lo.Find(t.own, func(pod *model.Pod) bool { return left[t.cluster.groupOf[pod].Index] > 0 }); found {
		return pod
	}
	if i := slices.IndexFunc(left, func(n int) bool { return n > 0 }); i >= 0 {
		return t.cluster.problem.Groups[i].Pods[0]
	}
	return nil
}

// rehearse plays the move out in several ways, and returns what the first to fail left out.
func (t *Trial) rehearse(avoid func(*model.Node) bool) (missed []int) {
	c, seats := t.cluster, slices.Concat(t.cluster.seats, t.seats)
	var risks resilience.Risk
	for o := range t.orders() {
		r := c.newRehearsal(t.after, t.inFlight, avoid)
		r.play(r.queue(o), seats, true)
		if lo.Sum(r.left) > 0 {
			return r.left
		}
		t.landing, risks = r.placements, risks+r.state.Layout.Risk()
	}
	t.Risk = risks/resilience.Risk(t.orders()) - c.risk
	r := c.newRehearsal(t.after, t.inFlight, avoid)
	r.provision(seats)
	return r.left
}

// Buys reports whether the trial has replacements.
func (t *Trial) Buys() bool { return len(t.newNodes) > 0 }

// Capacity is the load of the replacements' pods, and what more they could take.
func (t *Trial) Capacity(o outlook.Outlook) (sum float64) {
	for _, node := range t.newNodes {
		requested := model.Resources{}
		for _, placed := range t.loads[node] {
			requested.Add(placed.Group.PodGroup.Requests, placed.Count)
		}
		daemons := t.after.DaemonsOn(node.Offering).Requested
		sum += requested.Load() + o.Usable(func(name corev1.ResourceName) int64 {
			return model.Amount(name, node.Offering.Type.Allocatable[name]) - daemons[name] - requested[name]
		})
	}
	return sum
}

// Nodes describes the replacements. If maxPrice is finite, it is shared out among them as ceilings,
// and ok is false where a ceiling leaves fewer types than a pool's minValues.
func (t *Trial) Nodes(maxPrice float64) (nodes []*nodeclaim.Planned, ok bool) {
	if !t.Buys() {
		return nil, true
	}
	c, restrictions := t.cluster, t.bought.Restrictions()
	pods := lo.GroupBy(t.own, func(pod *model.Pod) *fit.Group { return c.groupOf[pod] })
	standby := lo.Uniq(lo.Map(t.own, func(pod *model.Pod, _ int) string { return pod.Seat }))
	assigned, tally, left := map[*fit.Group]int{}, t.vacated, slices.Clone(t.after.LimitsLeft)
	for _, node := range t.newNodes {
		allowance := nodeclaim.Allowance(c.problem, node, left, len(t.newNodes), len(t.newNodes))
		var n *nodeclaim.Planned
		if math.IsInf(maxPrice, 1) {
			n = nodeclaim.Describe(c.problem, node, t.loads[node], restrictions, allowance)
		} else {
			covered, _ := c.problem.CoverBetween(t.vacated, t.after.Tally)
			n = t.describeUnder(node.Offering.Billed()+(maxPrice-t.Price)*t.shareOf(node), covered != 0, node, restrictions, allowance)
		}
		tally = n.ApplyCommitments(c.problem, node.Offering, tally)
		// Later moves must not count on what this NodeClaim may yet take.
		fit.Spend(t.after.LimitsLeft, node.Draws, -1)
		fit.Spend(t.after.LimitsLeft, n.MaxDraws(c.problem, node.Draws), 1)
		if len(n.Types) == 0 || n.RelaxedMinValues && !c.problem.Policy.RelaxMinValues {
			return nil, false
		}
		for _, placed := range t.loads[node] {
			g := placed.Group
			// A seat may be for a pod that an earlier move sends here.
			from := lo.CoalesceSliceOrEmpty(pods[g], g.Pods)
			for range placed.Count {
				n.Pods = append(n.Pods, fit.Share{Pod: from[assigned[g]%len(from)], Count: 1})
				assigned[g]++
			}
		}
		n.Pods, n.Standby = fit.MergeShares(n.Pods), standby
		nodes = append(nodes, n)
	}
	return nodes, true
}

// shareOf is the node's part of the replacements' price.
func (t *Trial) shareOf(node *fit.NewNode) float64 {
	all := lo.SumBy(t.newNodes, func(n *fit.NewNode) float64 { return n.Offering.Billed() })
	if all == 0 {
		return 1 / float64(len(t.newNodes))
	}
	return node.Offering.Billed() / all
}

// describeUnder keeps the NodeClaim to the planned capacity type, and to the types that are under
// the ceiling in all its zones. It gives up the other zones where that leaves too few. Where the
// move counts on commitments, a type that lacks one of the planned one's is dearer than it looks.
func (t *Trial) describeUnder(ceiling float64, covered bool, node *fit.NewNode, restrictions *nodeclaim.Restrictions, allowance []packer.Draw) (n *nodeclaim.Planned) {
	c, planned := t.cluster, node.Offering
	cheap := new(*restrictions)
	cheap.Confined = offering.Intersect(requirements.Set{}, restrictions.Confined)
	cheap.Offerings = c.problem.Offerings.And(restrictions.Offerings, c.problem.Offerings.Where(func(o *offering.Offering) bool {
		lacks := covered && c.problem.UsageOf(planned).Covers&^c.problem.UsageOf(o).Covers != 0
		return o.Billed() <= ceiling-lo.Ternary(lacks, planned.Price, 0)
	}))
	for _, key := range []string{v1.LabelCapacityType, corev1.LabelTopologyZone} {
		offering.Pin(cheap.Confined, planned, key)
		n = nodeclaim.Describe(c.problem, node, t.loads[node], cheap, allowance)
		if !n.RelaxedMinValues && len(n.Types) >= planned.Traits.MinInstanceTypes {
			break
		}
	}
	n.Ceiling = ceiling
	return n
}

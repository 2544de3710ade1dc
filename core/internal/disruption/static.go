package disruption

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
	"github.com/dovetail-autoscaler/dovetail/core/internal/schedule"
)

// Tally is how a static pool stands against its replicas.
type Tally struct {
	Pool *model.Pool
	// Members are the NodeClaims that count. A replacement does once the node that it replaces is deleting.
	Members []*model.Node
	// Replicas are those of the moment. Fault says why the pool's schedule cannot be read, and there is no Surplus then.
	Replicas int
	Fault    error
	// Short is how many nodes are lacking, and Launch how many of them limits.nodes allows.
	Short, Launch int
	Surplus       int
}

// Tallies counts each static pool that is not being deleted, and whose replicas can be trusted.
func Tallies(snap *model.Snapshot, underway []Underway) []Tally {
	return lo.FilterMap(snap.Pools, func(pool *model.Pool, _ int) (Tally, bool) {
		if pool.Spec.Replicas == nil || *pool.Spec.Replicas < 0 || pool.DeletionTimestamp != nil || v1.Unreadable(pool) != nil {
			return Tally{}, false
		}
		return tallyOf(snap, pool, underway), true
	})
}

func tallyOf(snap *model.Snapshot, pool *model.Pool, underway []Underway) Tally {
	live := lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool {
		return node.Pool == pool.Name && node.Claim != nil && !node.Deleting
	})
	t := Tally{Pool: pool, Members: live}
	for _, m := range underway {
		if slices.ContainsFunc(live, func(node *model.Node) bool { return slices.Contains(m.Remove, node.Claim.Name) }) {
			t.Members = lo.Reject(t.Members, func(node *model.Node, _ int) bool { return slices.Contains(m.Add, node.Claim.Name) })
		}
	}
	replicas, fault := schedule.PoolReplicas(pool.NodePool, snap.Now)
	t.Replicas, t.Fault = int(min(replicas, math.MaxInt32)), fault
	if t.Short = max(t.Replicas-len(t.Members), 0); fault == nil {
		t.Surplus = max(len(t.Members)-t.Replicas, 0)
	}
	used := quota.NewMeter(snap).Pool(pool.NodePool, snap.Nodes).Used
	t.Launch = lo.Clamp(quota.MaxNodes(pool.NodePool)-int(used[v1.ResourceNodes]), 0, t.Short)
	return t
}

// Victims returns the surplus nodes: those that are not launched, then the empty ones, then
// those whose pods cost least for the life that the node has left, and protected ones last.
// Among equals, drifted ones go first, then regional ones, and then those of the fullest zone.
func (t Tally) Victims(snap *model.Snapshot) []*model.Node {
	type ranked struct {
		*model.Node
		tier, soundness, seniority int
		cost                       float64
	}
	nodes := lo.Map(t.Members, func(node *model.Node, _ int) *ranked {
		r := &ranked{Node: node, cost: disturbance(node, tuning.minPodCost), soundness: lo.Count([]bool{node.Initialized, !node.Broken, !node.Drifted()}, true)}
		if life, ends := node.Claim.Spec.ExpireAfter.Duration(); ends && life > 0 {
			r.cost *= lo.Clamp(1-float64(snap.Now.Sub(node.Claim.CreationTimestamp.Time))/float64(life), 0, 1)
		}
		switch {
		case !node.Launched:
		case lifecycle.DoNotDisrupt(node.Object) || hasProtectedPod(node, snap.Now):
			r.tier = 3
		default:
			r.tier = lo.Ternary(evictions(node) == 0, 1, 2)
		}
		return r
	})
	compare := func(a, b *ranked) int {
		return cmp.Or(a.tier-b.tier, cmp.Compare(a.cost, b.cost), a.soundness-b.soundness, b.seniority-a.seniority)
	}
	slices.SortStableFunc(nodes, compare)
	// Seniority counts the nodes of the same zone that would be kept longer.
	kept := map[string]int{}
	for _, r := range slices.Backward(nodes) {
		r.seniority = kept[zoneOf(r.Node)]
		kept[zoneOf(r.Node)]++
		if model.IsRegional(snap.Labels, zoneOf(r.Node)) {
			r.seniority += len(nodes)
		}
	}
	slices.SortStableFunc(nodes, compare)
	return lo.Map(nodes[:t.Surplus], func(r *ranked, _ int) *model.Node { return r.Node })
}

func (r *review) static(node *model.Node) bool {
	pool := r.Snapshot.Pool(node.Pool)
	return pool != nil && pool.Spec.Replicas != nil
}

// staticStay says why a static pool's node cannot be replaced, or nil.
func (r *review) staticStay(node *model.Node, cause Cause) *Stay {
	pool := r.Snapshot.Pool(node.Pool)
	switch {
	case !cause.Rolls():
		return stayf(Policy, "NodePool %s is static, and its nodes are not replaced for pods", pool.Name)
	case !r.StaticCapacity || lifecycle.GateOff(pool.NodePool):
		return stayf(Policy, "NodePool %s is static, and the StaticCapacity feature gate is off", pool.Name)
	case slices.ContainsFunc(r.Underway, func(u Underway) bool { return slices.Contains(u.Remove, node.Claim.Name) }):
		return nil
	}
	count, known := r.statics[pool.Name]
	if !known {
		// Nodes that are draining count, or a roll would run ahead of the limit.
		count.nodes = lo.CountBy(r.Snapshot.Nodes, func(n *model.Node) bool { return n.Pool == pool.Name })
		count.Tally = tallyOf(r.Snapshot, pool, r.Underway)
		r.statics[pool.Name] = count
	}
	switch {
	case count.Surplus > 0:
		return stayf(RollWaits, "NodePool %s is scaled down first", pool.Name)
	case count.nodes+count.Launch >= quota.MaxNodes(pool.NodePool):
		return stayf(NoRoom, "its replacement must start first, and NodePool %s has no room for it under limits.nodes of %d", pool.Name, quota.MaxNodes(pool.NodePool))
	}
	return nil
}

// staticPool is a static pool's tally, and all its nodes with the replacements chosen so far.
type staticPool struct {
	Tally
	nodes int
}

// reserveStatic takes room under the pool's limit for the node's replacement, or says why there is none.
func (r *review) reserveStatic(node *model.Node) *Stay {
	stay := r.staticStay(node, CauseDrifted)
	if s := r.statics[node.Pool]; stay == nil {
		s.nodes++
		r.statics[node.Pool] = s
	}
	return stay
}

// replaceStatic plans one new node for the old one, whatever room there is elsewhere.
func (p *pass) replaceStatic(ctx context.Context, c *candidate) bool {
	if stay := p.staticStay(c.Node, c.cause); stay != nil {
		p.keep(c.Node, c.cause, stay)
		return false
	}
	p.staticTries++
	if p.staticTries > tuning.replacePacks {
		p.keep(c.Node, c.cause, notWeighed)
		return false
	}
	snap := after(p.Snapshot, p.result.Moves).WithDeleting(c.Name)
	node, why, err := provision.Successor(ctx, snap, p.Policy, c.Node)
	if node == nil || err != nil {
		p.keep(c.Node, c.cause, stayf(NoRoom, "NodePool %s can launch no replacement: %s", c.Pool, why.Reason))
		return false
	}
	if pods := lo.Filter(c.Pods, func(pod *model.Pod, _ int) bool { return pod.Movable() && !pod.Placeholder() }); len(pods) > 0 {
		plan, err := provision.Decide(ctx, snap.WithNodeClaims(node.Preview(c.Name+"+")), pods, p.Policy)
		if err != nil {
			return false
		}
		if len(plan.Unplaced) > 0 {
			p.keep(c.Node, c.cause, noRoom(plan.Unplaced[0].Pod))
			return false
		}
	}
	p.reserveStatic(c.Node)
	p.choose([]*candidate{c}, []*nodeclaim.Planned{node}, c.price.Billed-node.Price())
	return true
}

// after returns the snapshot with the moves' old nodes deleting, and their new ones launched.
func after(snap *model.Snapshot, moves []*Move) *model.Snapshot {
	var deleting []string
	var claims []*v1.NodeClaim
	for _, m := range moves {
		for _, node := range m.Remove {
			deleting = append(deleting, node.Name)
		}
		for i, node := range m.Add {
			claims = append(claims, node.Preview(fmt.Sprintf("%s+%d", m.Remove[0].Name, i)))
		}
	}
	return snap.WithDeleting(deleting...).WithNodeClaims(claims...)
}

package disruption

import (
	"context"
	"math/bits"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

// pass is one run of the planner.
type pass struct {
	*review
	prices                *appraiser
	patiences, goingRates map[string]float64
	whatIf                *scheduler.WhatIf
	result                *Result

	// empties, stale and others are the nodes that nothing but budgets, room and price may hold
	// back. Stale nodes are drifted, outgrown or expired.
	empties, stale, others []*candidate
	// doomed nodes will go soon, so that pods sent there would be evicted twice.
	doomed map[*model.Node]bool
	// recent nodes are inside their consolidateAfter, or empty and shielded.
	recent map[*model.Node]bool
	// untried pools have a roll that has worked elsewhere, and now needs their own new nodes.
	untried map[string]bool
	// staticTries counts the static nodes for which a replacement was sought.
	staticTries int
}

// candidate is a node that a move may remove.
type candidate struct {
	*model.Node
	cost
	cause Cause
	// disturbance is in ordinary pods.
	disturbance float64
	// harm is set for a consolidation.
	harm   harm
	chosen bool
}

// Plan decides which nodes to remove or replace. Equal inputs give equal results, and the
// only error is the context's.
func Plan(ctx context.Context, in Input) (*Result, error) {
	r := newReview(in)
	r.seatPlaceholders(ctx)
	p := &pass{
		review: r, result: &Result{Stays: map[string]Stay{}}, doomed: map[*model.Node]bool{}, recent: map[*model.Node]bool{},
		goingRates: map[string]float64{}, patiences: map[string]float64{},
		prices: newAppraiser(r.Snapshot), untried: map[string]bool{},
	}
	outgrown := scheduler.Outgrown(r.Snapshot)
	for _, node := range r.Snapshot.Nodes {
		p.admit(node, lo.HasKey(outgrown, node))
	}
	p.shortlistStale()
	p.shortlistOthers()
	p.chooseMoves(ctx)
	p.result.Close, p.result.ExpiryHeld = p.toClose(ctx), p.heldExpiries()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return p.result, nil
}

func (p *pass) chooseMoves(ctx context.Context) {
	candidates := slices.Concat(p.empties, p.stale, p.others)
	if len(candidates) == 0 {
		return
	}
	p.whatIf = scheduler.NewWhatIf(p.Snapshot, p.Policy, p.waiting, nodesOf(candidates))

	p.others = slices.DeleteFunc(p.others, func(c *candidate) bool {
		// They would be evicted again, and their own move counts on the node.
		if p.whatIf.Expects(c.Node) {
			p.keep(c.Node, c.cause, stayf(AwaitsPods, "pods that are pending or being moved are expected on it"))
		}
		return p.whatIf.Expects(c.Node)
	})

	phases := []func(context.Context){p.removeEmpties, p.replaceStale, p.consolidate}
	if consolidatesFirst(p.Cursor) {
		slices.Reverse(phases[1:])
	}
	for _, phase := range phases {
		phase(ctx)
		p.whatIf.Settle()
	}
	p.spareBuffers(ctx)
}

// consolidatesFirst reports whether consolidation, and not drift, has first call on the budgets that
// they share. The turns go no, yes, yes, no, yes, no, no, yes... (the Thue-Morse sequence). With
// plain alternation, moves that each last an even number of passes would always hand a budget of
// one to the same side.
func consolidatesFirst(cursor uint64) bool { return bits.OnesCount64(cursor)%2 == 1 }

// admit makes the node a candidate for the first cause that nothing forbids, or says why it stays.
func (p *pass) admit(node *model.Node, outgrown bool) {
	var causes []Cause
	if node.Claim != nil && node.Initialized && !node.Departing {
		if Empty(node) && !slices.ContainsFunc(node.Pods, func(pod *model.Pod) bool { return pod.Stays }) {
			causes = append(causes, CauseEmpty)
		}
		if node.Drifted() {
			causes = append(causes, CauseDrifted)
		} else if outgrown {
			causes = append(causes, CauseOutgrown)
		}
		if pool := p.Snapshot.Pool(node.Pool); pool != nil {
			at, ok := ConsolidatableAt(node.Claim, pool.NodePool, p.PodEvents[node.Claim.Name])
			// An empty node goes for nothing once its shield ends, unless pods are moved onto it first.
			p.recent[node] = ok && (at.After(p.now) || Empty(node) && p.Shielded[node.Claim.Name])
		}
	}
	expired := p.isExpired(node) && !node.Departing
	if expired {
		causes = []Cause{CauseExpired}
	}
	if stay := p.exempt(node); stay != nil {
		p.keep(node, lo.LastOrEmpty(causes), stay)
		return
	}
	if !expired && !slices.Contains(causes, CauseEmpty) {
		causes = append(causes, CauseUnderutilized)
	}
	for _, cause := range causes {
		stay := p.unfit(node, cause)
		// A PDB, a shield or a rest only puts a replacement off.
		due := !cause.Saves() && (stay == nil || stay.Code == PDB)
		if stay == nil {
			stay = p.early(node, cause)
		}
		c := &candidate{Node: node, cause: cause}
		if stay == nil && cause.Saves() {
			c.harm = p.harmOf(node)
			stay = p.tooHarmful(c.harm, p.prices.costOf(node).price)
		}
		if (due || stay == nil && cause == CauseEmpty) && (expired || p.allowance(node.Pool, cause).nodes > 0) {
			p.doomed[node] = true
		}
		if stay == nil {
			stay = p.overdrawn([]*model.Node{node}, cause)
		}
		if stay == nil {
			list := lo.Ternary(cause == CauseUnderutilized, &p.others, lo.Ternary(cause == CauseEmpty, &p.empties, &p.stale))
			c.cost, c.disturbance = p.prices.costOf(node), disturbance(node, leastPodCost)
			*list = append(*list, c)
			return
		}
		// A node that only awaits its turn to be replaced is not consolidated in the meantime.
		if p.keep(node, cause, stay); p.doomed[node] && cause != CauseEmpty {
			return
		}
	}
}

// keep records why the node stays. That it cannot be replaced matters more than that it
// cannot be consolidated.
func (p *pass) keep(node *model.Node, cause Cause, stay *Stay) {
	if old := p.result.Stays[node.Name]; cause == CauseUnderutilized && old.Wanted != "" {
		return
	}
	kept := *stay
	if pod := bufferOn(node); pod != nil && (kept.Code == NoSaving || kept.Code == NotWorthIt) {
		kept.Detail = "it holds room for CapacityBuffer " + pod.String() + "; " + kept.Detail
	}
	kept.Wanted = lo.Ternary(cause == CauseUnderutilized, "", cause)
	p.result.Stays[node.Name] = kept
}

// commit adds the move to the result, and has later trials count with it.
func (p *pass) commit(set []*candidate, trial *scheduler.Trial, add []*scheduler.NewNode) {
	p.choose(set, add, p.freed(set).price-trial.Price)
	p.whatIf.Commit(trial)
}

func (p *pass) choose(set []*candidate, add []*scheduler.NewNode, saving float64) {
	move := &Move{Cause: set[0].cause, Remove: nodesOf(set), Add: add, Saving: saving}
	slices.SortFunc(move.Remove, func(a, b *model.Node) int { return strings.Compare(a.Name, b.Name) })
	for _, c := range set {
		c.chosen, move.Evictions = true, move.Evictions+evictions(c.Node)
		delete(p.result.Stays, c.Name)
	}
	p.spend(move.Remove)
	p.result.Moves = append(p.result.Moves, move)
}

func (p *pass) removeEmpties(ctx context.Context) {
	slices.SortStableFunc(p.empties, func(a, b *candidate) int { return descending(a.price, b.price) })
	for _, c := range p.empties {
		set := []*candidate{c}
		if stay := p.overdrawn(nodesOf(set), c.cause); stay != nil {
			p.keep(c.Node, c.cause, stay)
			continue
		}
		trial := p.whatIf.Try(ctx, scheduler.Question{Remove: nodesOf(set), Avoid: p.shunned})
		switch {
		case trial.Stuck == nil && trial.Price == 0 && !trial.Buys():
			p.commit(set, trial, nil)
		case evictions(c.Node) == 0:
			p.keep(c.Node, c.cause, stayf(AwaitsPods, "pods that are pending or being moved need its room"))
		default:
			p.keep(c.Node, c.cause, stayf(NoRoom, "its pods cost nothing to evict, but have no room on other nodes"))
			if c.cause = CauseUnderutilized; c.price > 0 && p.unfit(c.Node, c.cause) == nil {
				p.others = append(p.others, c)
			}
		}
	}
}

// shunned reports whether consolidation must not count on the node's room.
func (p *pass) shunned(node *model.Node) bool { return p.recent[node] || p.doomed[node] }

func nodesOf(set []*candidate) []*model.Node {
	return lo.Map(set, func(c *candidate, _ int) *model.Node { return c.Node })
}

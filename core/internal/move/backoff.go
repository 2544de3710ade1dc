package move

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// maxDoublings takes a back-off of a minute to about half an hour.
	maxDoublings = 5
	// maxUnusedDoublings takes one of two minutes to about a day and a half: each of those attempts evicts pods.
	maxUnusedDoublings = 10
)

// backOff is the wait after failures. It ends early if the pool or its class is edited, since that may be the cure.
type backOff struct {
	delays      wait.Backoff
	until       time.Time
	generations Generations
}

// next returns the wait after one more failure: first, then twice that, and so on.
func (b *backOff) next(first time.Duration, doublings int, generations Generations) time.Duration {
	if b.until.IsZero() || b.generations != generations {
		*b = backOff{delays: wait.Backoff{Duration: first, Factor: 2, Steps: doublings}, generations: generations}
	}
	return b.delays.Step()
}

// ends returns the zero time for a back-off that is over.
func (b backOff) ends(generations Generations, now time.Time) time.Time {
	if b.generations != generations || now.After(b.until) {
		return time.Time{}
	}
	return b.until
}

func generationsOf(pools []string, of func(pool string) Generations) []Generations {
	return lo.Map(pools, func(pool string, _ int) Generations { return of(pool) })
}

// backOff leaves the old nodes of a move that is rolled back alone for a while, and its pools' rolls
// too if the new nodes were at fault.
func (mem *memory) backOff(m *Move, rollBack RollBack, generations func(pool string) Generations, now time.Time) {
	progress := mem.progressOf(m.ID)
	switch begunHere := progress.generations != nil; {
	case rollBack.Blameless():
		return
	case !begunHere && progress.TaintedAt.IsZero():
		// A move that this leader found incomplete may only have been cut short by the restart.
		return
	case begunHere && !slices.Equal(progress.generations, generationsOf(m.Pools, generations)):
		// A failure says nothing of an edit that came after the move began, and that may be the cure.
		return
	}
	mem.mu.Lock()
	defer mem.mu.Unlock()
	for _, node := range m.Old {
		// A node waits longer than its pool, so that the next attempt is made with another.
		b := mem.nodes[node.Claim.Name]
		b.until = now.Add(b.next(2*mem.firstBackOff, maxDoublings, generations(node.Pool)))
		mem.nodes[node.Claim.Name] = b
	}
	if !m.Roll || rollBack.Fault == "" {
		return
	}
	for _, pool := range m.Pools {
		b := mem.rolls[pool].backOff
		delay := b.next(mem.firstBackOff, maxDoublings, generations(pool))
		// Another attempt costs nothing but a launch, unless it takes replicas down again.
		if rollBack.costly() {
			delay <<= maxDoublings
		}
		b.until = now.Add(delay)
		message := fmt.Sprintf("move %s was rolled back: %s; the next attempt is at %s", m.ID, rollBack.Detail, b.until.UTC().Format(time.RFC3339))
		mem.rolls[pool] = roll{backOff: b, fault: rollBack.Fault, message: message}
	}
}

// judgeUse backs off the workloads of a move whose replacement went unused. Their successors are
// not what the planner took them for, and its next move would evict them for nothing again.
func (mem *memory) judgeUse(m *Move, now time.Time) {
	if len(m.New) == 0 {
		return
	}
	mem.mu.Lock()
	defer mem.mu.Unlock()
	unused := m.Unused()
	for _, workload := range m.Watch {
		if !unused {
			delete(mem.unused, workload)
			continue
		}
		b := mem.unused[workload]
		b.until = now.Add(b.next(2*mem.firstBackOff, maxUnusedDoublings, Generations{}))
		mem.unused[workload], mem.unusedUntil = b, lo.Latest(mem.unusedUntil, b.until)
	}
}

// backOffEnds returns the end of the longest back-off of the node and of its pods' workloads, or zero.
func (mem *memory) backOffEnds(node *model.Node, generations func(pool string) Generations, now time.Time) (until time.Time) {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	if b, found := mem.nodes[node.Claim.Name]; found {
		until = b.ends(generations(node.Pool), now)
	}
	if now.After(mem.unusedUntil) || lifecycle.Overdue(node.Claim, now) {
		return until
	}
	for _, pod := range node.Pods {
		if pod.Movable() {
			until = lo.Latest(until, mem.unused[workloadOf(pod)].ends(Generations{}, now))
		}
	}
	return until
}

// restrain tells the planner how far each pool's roll may go, and which nodes are in back-off.
func (d *Driver) restrain(in *disruption.Input, moves []*Move) {
	c, snap := d.config.Cluster, in.Snapshot
	in.Rolls, in.BackOff = d.rolls(snap, moves), map[string]time.Time{}
	generations := c.Generations
	for _, node := range snap.Nodes {
		if _, moving := Of(node.Claim); moving || node.Claim == nil {
			continue
		}
		until := d.memory.backOffEnds(node, generations, snap.Now)
		if roll := in.Rolls[node.Pool]; node.Drifted() && slices.ContainsFunc(node.Pods, (*model.Pod).Movable) {
			until = lo.Latest(until, roll.BackOffUntil)
			if roll.Trying {
				until = lo.Latest(until, snap.Now.Add(d.config.Timing.Poll))
			}
		}
		if !until.IsZero() {
			in.BackOff[node.Claim.Name] = until
		}
	}
}

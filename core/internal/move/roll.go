package move

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// roll is what is known of the replacement of one pool's drifted nodes.
type roll struct {
	backOff backOff
	// proof names a replacement on which pods became ready. It counts until it drifts or goes.
	proof string
	// fault and message tell of the last failure, until a replacement succeeds.
	fault   Fault
	message string
}

// workloadOf is short, since a record lists one for each workload on the old nodes.
func workloadOf(pod *model.Pod) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(pod.Owner.Kind+"/"+pod.Owner.Namespace+"/"+pod.Owner.Name))), 36)
}

// healthyWorkloads leaves out those that are unhealthy already, which would stop a roll for nothing.
func healthyWorkloads(snap *model.Snapshot, old []*model.Node) []string {
	ready, unhealthy := sets.New[string](), sets.New[string]()
	for _, node := range old {
		for _, pod := range node.Pods {
			switch {
			case pod.Owner.Name == "" || pod.Terminating():
			case model.PodReady(pod.Object):
				ready.Insert(workloadOf(pod))
			default:
				unhealthy.Insert(workloadOf(pod))
			}
		}
	}
	for _, pod := range snap.Pending {
		unhealthy.Insert(workloadOf(pod))
	}
	return sets.List(ready.Difference(unhealthy))
}

// isSuccessor reports whether the pod may have taken the place of one that the move evicted.
func isSuccessor(m *Move, pod *model.Pod) bool {
	return !pod.Object.CreationTimestamp.Time.Before(m.Started) && !pod.Terminating() && slices.Contains(m.Watch, workloadOf(pod))
}

// verdict is how the new nodes of a roll's move are doing since the old ones began to drain.
type verdict struct {
	// starting is set while some moved pod is not ready.
	starting bool
	// fault and message are set once that has gone on too long, or a replacement is not ready.
	fault   Fault
	message string
	// void is set if the replacements have gone or drifted themselves, so that they show nothing.
	void bool
}

// verdictOn gives a moved pod that much time to become ready.
func verdictOn(snap *model.Snapshot, m *Move, patience time.Duration) verdict {
	if len(m.New) == 0 && m.Replacements > 0 || slices.ContainsFunc(m.New, lifecycle.Superseded) {
		return verdict{void: true}
	}
	if node, found := lo.Find(m.New, func(node *model.Node) bool { return node.Broken }); found {
		return verdict{starting: true, fault: ReplacementNotReady, message: fmt.Sprintf("node %s, launched by move %s, is not Ready", node.Name, m.ID)}
	}
	starting := func(pod *model.Pod) bool { return !model.PodReady(pod.Object) && isSuccessor(m, pod) }
	overdue := func(pod *model.Pod) bool { return snap.Now.Sub(pod.Object.CreationTimestamp.Time) > patience }
	// A pod that stays pending is no evidence against the new nodes.
	v := verdict{starting: slices.ContainsFunc(snap.Pending, func(pod *model.Pod) bool { return starting(pod) && !overdue(pod) })}
	for _, node := range snap.Nodes {
		if node.Departing || lifecycle.Superseded(node) || !slices.Contains(m.Pools, node.Pool) && !slices.Contains(m.New, node) {
			continue
		}
		for _, pod := range node.Pods {
			if !starting(pod) {
				continue
			}
			v.starting = true
			// The least message is taken, so that the pool's condition does not change with the pods' order.
			message := fmt.Sprintf("pod %s has not become ready on node %s since move %s", pod, node.Name, m.ID)
			if overdue(pod) && (v.message == "" || message < v.message) {
				v.fault, v.message = PodsNotReady, message
			}
		}
	}
	return v
}

// judge ends a move once it has nothing more to show. Until then its record stays on the
// replacements, so a roll that has stopped stays stopped across a restart.
func judge(m *Move, v View) Judge {
	var found verdict
	if m.Roll {
		found = verdictOn(v.Input.Snapshot, m, v.Timing.PodsReady)
	}
	return Judge{Done: drained(v.Input.Snapshot, m) && !found.starting, verdict: found}
}

// drained reports whether the move's old nodes have lost all the pods that they are going to for now.
func drained(snap *model.Snapshot, m *Move) bool {
	return lo.EveryBy(m.Old, func(node *model.Node) bool { return lifecycle.StuckDraining(snap, node) })
}

// judgeRoll stops the rolls of the move's pools for a fault, and proves them once it is done.
func (mem *memory) judgeRoll(snap *model.Snapshot, m *Move, j Judge) {
	mem.watch(m.Record)
	if j.verdict.void {
		return
	}
	mem.mu.Lock()
	defer mem.mu.Unlock()
	for _, pool := range m.Pools {
		switch r := mem.rolls[pool]; {
		case j.verdict.fault != "":
			mem.rolls[pool] = roll{backOff: r.backOff, fault: j.verdict.fault, message: j.verdict.message}
		case j.Done && len(m.New) > 0:
			if node := lifecycle.Proof(pool, snap.Nodes, m.New, func(pod *model.Pod) bool { return pod.Movable() && isSuccessor(m, pod) }); node != nil {
				r.proof = node.Claim.Name
			}
			mem.rolls[pool] = roll{proof: r.proof}
		}
	}
	if j.Done {
		delete(mem.watched, m.ID)
	}
}

func (mem *memory) roll(pool string) roll {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	return mem.rolls[pool]
}

// rollEnded forgets the last failure of a pool that has no drifted node, once its back-off is over.
func (mem *memory) rollEnded(pool string, generations Generations, now time.Time) {
	mem.mu.Lock()
	defer mem.mu.Unlock()
	if r := mem.rolls[pool]; r.backOff.ends(generations, now).IsZero() {
		mem.rolls[pool] = roll{backOff: r.backOff, proof: r.proof}
	}
}

// rolls says, by pool name, how far each roll may go.
func (d *Driver) rolls(snap *model.Snapshot, moves []*Move) map[string]disruption.Roll {
	c, rolls := d.config.Cluster, map[string]disruption.Roll{}
	for _, pool := range snap.Pools {
		r := d.memory.roll(pool.Name)
		proof := c.NodeClaim(r.proof)
		rolls[pool.Name] = disruption.Roll{
			Proven: lifecycle.Proves(proof, pool.Name, snap.Nodes), Elsewhere: proof != nil && proof.Labels[v1.LabelNodePool] != pool.Name,
			BackOffUntil: r.backOff.ends(c.Generations(pool.Name), snap.Now),
		}
	}
	// A move that is trying the new nodes out holds the others up, whatever their cause: a
	// consolidation would put the same new nodes in the place of working ones.
	for _, m := range moves {
		if !m.Roll || len(m.New) == 0 && len(m.Old) > 0 && drained(snap, m) {
			continue
		}
		// Some pod is always starting in a roll, so only one that is slow to start holds a proven roll up.
		var v verdict
		if m.Step == Draining {
			v = verdictOn(snap, m, min(d.config.Timing.Trust, d.config.Timing.PodsReady))
		}
		for _, pool := range m.Pools {
			if roll := rolls[pool]; !v.void && (v.fault != "" || !roll.Proven) {
				roll.Trying = true
				rolls[pool] = roll
			}
		}
	}
	return rolls
}

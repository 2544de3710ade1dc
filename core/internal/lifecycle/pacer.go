package lifecycle

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// DefaultSuccessorTimeout is the default of Pacing.SuccessorTimeout. It is a Deployment's default
// progressDeadlineSeconds, after which Kubernetes too takes a rollout to be stuck.
const DefaultSuccessorTimeout = 10 * time.Minute

// Pacing is the operator's choice of how gently pods are evicted.
type Pacing struct {
	// SuccessorTimeout is how long a drain waits for a workload to gain a ready pod. With 0, only
	// PDBs pace a drain.
	SuccessorTimeout time.Duration
	// SurgeOnlyIfAsked keeps surges to the Deployments that have AnnotationSurge.
	SurgeOnlyIfAsked bool
}

// Pacer says whose turn it is, for one look of one move or drain.
type Pacer struct {
	Pacing
	Cluster Cluster
	PDBs    model.PDBs
	Memory  *Memory
	Now     time.Time
	// MustGoSince, for nodes that have to go, is when their removal began. It is zero for a move
	// that is made for a saving, which excuses no replica.
	MustGoSince time.Time
}

// countKey tells apart the two counts of a workload. A pod that ends anyway takes its turn among
// the others that do, and any other pod does not count on them.
type countKey struct {
	workload   model.Owner
	withEnding bool
}

// baseline is how a workload stood at its last eviction, until it is whole again. The gap before a
// successor is made must not pass for a smaller workload, nor hide how many were missing already.
type baseline struct {
	wanted, excused int
	// unplaced is how many had no place when a drain began. It outlasts a change of the workload's size.
	unplaced int
}

// unplacedOf is unplaced for a workload that now wants that many. A scale-down takes the pods without a node first.
func (b baseline) unplacedOf(wanted int) int { return b.unplaced - max(b.wanted-wanted, 0) }

// Standing returns how the pod's workload stands. It is empty for a pod that serves nothing.
func (p Pacer) Standing(pod *corev1.Pod) Standing {
	if !Serves(pod) {
		return Standing{}
	}
	p.Memory.mu.Lock()
	defer p.Memory.mu.Unlock()
	key := p.keyOf(pod)
	count, known := p.Memory.counts.get(key, p.Now)
	if !known {
		count = p.count(key)
		p.Memory.counts.set(key, count, p.Now, countLife)
	}
	return p.standing(pod, count)
}

// Choose takes the turns that one workload has left, for some of its pods, and assumes those pods
// to be evicted. If it counts on others to go on serving, they are the survivors.
func (p Pacer) Choose(siblings []*corev1.Pod) (chosen, survivors []*corev1.Pod) {
	m := p.Memory
	m.mu.Lock()
	defer m.mu.Unlock()
	siblings = slices.SortedFunc(slices.Values(siblings), func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	var s Standing
	if serving, found := lo.Find(siblings, Serves); found {
		s = p.standing(serving, p.count(p.keyOf(serving)))
	}
	for _, pod := range siblings {
		s.PDB = p.PDBs.Covers(pod)
		if s.TurnOf(pod) == TurnEvict {
			chosen = append(chosen, pod)
			m.evicted.set(pod.UID, struct{}{}, p.Now, assumedLife)
			delete(s.Available, pod.Name)
		}
	}
	name := model.WorkloadOf(siblings[0])
	delete(m.counts.entries, countKey{name, false})
	delete(m.counts.entries, countKey{name, true})
	if !slices.ContainsFunc(chosen, Serves) || s.Wanted == 0 {
		return chosen, nil
	}
	p.setBaseline(name, s, 0)
	return chosen, lo.Values(s.Available)
}

// excuseUnplaced excuses the replicas that the pods' workloads lack for want of room, as in a pool
// at its limit, when a drain first comes to evict. Later ones may be of its own making.
func (p Pacer) excuseUnplaced(d Drain, pods []*corev1.Pod) {
	if len(pods) == 0 {
		return
	}
	p.Memory.mu.Lock()
	defer p.Memory.mu.Unlock()
	_, begun := p.Memory.draining.get(d.Node.UID, p.Now)
	p.Memory.draining.set(d.Node.UID, struct{}{}, p.Now, lookLife)
	if begun {
		return
	}
	for _, pod := range lo.UniqBy(pods, model.WorkloadOf) {
		if unplaced := d.Room.Unplaced(pod); unplaced > 0 {
			p.setBaseline(model.WorkloadOf(pod), p.standing(pod, p.count(p.keyOf(pod))), unplaced)
		}
	}
}

// setBaseline needs the memory's lock. The record outlasts the wait for one successor.
func (p Pacer) setBaseline(name model.Owner, s Standing, unplaced int) {
	before, _ := p.Memory.baselines.get(name, p.Now)
	p.Memory.baselines.set(name, baseline{s.Wanted, s.Excused, max(before.unplacedOf(s.Wanted), unplaced)}, p.Now, 2*p.SuccessorTimeout)
}

// standing needs the memory's lock. It alone says which replicas are excused:
//
//	excused = max(down for a SuccessorTimeout before the removal began, min(the baseline's, down now))
//
// So if a quota leaves 6 of 10 replicas, 4 are excused, and still 4 after an eviction has left 5.
func (p Pacer) standing(pod *corev1.Pod, count Replicas) Standing {
	s := Standing{Replicas: count, PDB: p.PDBs.Covers(pod), Surges: p.surgeObstacle(pod) == nil}
	name := model.WorkloadOf(pod)
	before, _ := p.Memory.baselines.get(name, p.Now)
	if len(s.Available) >= before.wanted {
		delete(p.Memory.baselines.entries, name)
		before = baseline{}
	}
	if lo.FromPtr(p.Cluster.Workload(name)).Replicas == nil {
		s.Wanted = max(s.Wanted, before.wanted)
	}
	if p.MustGoSince.IsZero() {
		return s
	}
	down := s.Wanted - len(s.Available)
	s.Excused = max(count.DownBefore(p.MustGoSince.Add(-p.SuccessorTimeout)), min(before.unplacedOf(s.Wanted), down))
	if s.Wanted == before.wanted {
		s.Excused = max(s.Excused, min(before.excused, down))
	}
	return s
}

func (p Pacer) keyOf(pod *corev1.Pod) countKey {
	_, ending := p.prospect(pod)
	return countKey{model.WorkloadOf(pod), ending}
}

// count needs the memory's lock. It leaves out the pods that cannot be counted on.
func (p Pacer) count(key countKey) Replicas {
	count := CountReplicas(p.Cluster.Workload(key.workload), p.Cluster.PodsOf(key.workload), p.Now)
	maps.DeleteFunc(count.Available, func(_ string, pod *corev1.Pod) bool {
		_, evicted := p.Memory.evicted.get(pod.UID, p.Now)
		dead, ending := p.prospect(pod)
		return evicted || dead || ending && !key.withEnding
	})
	return count
}

// prospect reports whether the pod's machine has stopped or cannot be reached, after which the pod
// shows as ready for a while yet, and whether the pod is about to end anyway.
func (p Pacer) prospect(pod *corev1.Pod) (dead, ending bool) {
	node := p.Cluster.Node(pod.Spec.NodeName)
	if node == nil {
		return true, false
	}
	if node.DeletionTimestamp == nil {
		return !model.NodeReady(node), false
	}
	claim := p.Cluster.ClaimOf(node)
	at, reclaimed := reclaimTime(claim)
	return !model.NodeReady(node) || reclaimed && !p.Now.Before(at), endsAnyway(pod, claim, p.SuccessorTimeout, p.Now)
}

func (p Pacer) surgeObstacle(pod *corev1.Pod) *Reason {
	return p.SurgeObstacle(pod, lo.FromPtr(p.Cluster.Workload(model.WorkloadOf(pod))).Deployment, p.Cluster.VolumeClaim)
}

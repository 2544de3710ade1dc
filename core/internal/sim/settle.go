package sim

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podcheck"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

const (
	// settlePoll outlasts a move and a nomination where nodes and pods start at once, so that each
	// plan finds the last one's moves done.
	settlePoll = 30 * time.Second
	// maxSettle ends a simulation in which moves keep being rolled back. It is 2,880 plans.
	maxSettle = 24 * time.Hour
	// maxBackOffPlans bounds the plans that only wait for a back-off to end. It outlasts a node's first
	// three, of 2, 4 and 8 minutes. A node whose move fails more often than that stays.
	maxBackOffPlans = 30
)

// Settling is a running cluster to be left alone until Dovetail finds no more moves.
type Settling struct {
	// Snapshot's pending pods and PodDisruptionBudgets are left out, as are NodeClaims without a node.
	// A node is managed if it has a NodeClaim, which counts as long since initialized and is otherwise
	// not read. None may be on its way out. A node or pod that reports no readiness is ready.
	Snapshot *model.Snapshot
	Settings view.Settings
	// Exempt is as in disruption.Input, by node name.
	Exempt map[string]disruption.Stay
	// Seed must differ from that of any simulation which made the snapshot, since it names new objects.
	Seed uint64
}

// Settle returns the nodes that remain, and by node name why they do. Nodes never expire or drift,
// no pause holds, and every evicted pod is replaced by a copy that is ready at once.
func Settle(ctx context.Context, in Settling) ([]*model.Node, map[string]disruption.Stay, error) {
	waits := timing.Default()
	waits.Moves.Poll, waits.Moves.Reconsider = settlePoll, 0
	stays, settled, backOffPlans := map[string]disruption.Stay{}, false, 0
	s := newSimulator(kube.New(in.Snapshot.Surroundings(), in.Snapshot.Now, in.Seed), config{
		settings: in.Settings, timing: waits, exempt: in.Exempt,
		planner: func(ctx context.Context, input disruption.Input) (*disruption.Result, error) {
			result, err := disruption.Plan(ctx, input)
			if err != nil {
				return nil, err
			}
			settled = noteStays(stays, input, result)
			backingOff := lo.SomeBy(lo.Values(stays), func(stay disruption.Stay) bool { return stay.Code == disruption.BackOff })
			if settled && backingOff && backOffPlans < maxBackOffPlans {
				backOffPlans++
				settled = false
				clear(stays)
			}
			return result, nil
		},
	})
	s.adopt(in.Snapshot)
	for end := s.kube.Now().Add(maxSettle); !settled && s.kube.Now().Before(end); {
		if err := s.step(ctx); err != nil {
			return nil, nil, err
		}
	}
	return lo.Map(s.snapshot().Nodes, func(node *model.Node, _ int) *model.Node {
		if given := in.Snapshot.Node(node.Name); given != nil {
			node = new(*node)
			node.Daemons = given.Daemons
		}
		return node
	}), stays, nil
}

// noteStays gathers why nodes stay, over the plans since the cluster last changed, and reports
// whether they are done. One plan weighs only some of a large cluster's nodes.
func noteStays(stays map[string]disruption.Stay, in disruption.Input, result *disruption.Result) bool {
	starting := func(pod *model.Pod) bool {
		minReady := lo.FromPtr(lo.FromPtr(in.Snapshot.Workloads[pod.Workload]).Deployment).Spec.MinReadySeconds
		return in.Snapshot.Now.Sub(pod.Object.CreationTimestamp.Time) < time.Duration(minReady)*time.Second+settlePoll/2
	}
	changing := lo.SomeBy(in.Snapshot.Nodes, func(node *model.Node) bool {
		return slices.ContainsFunc(node.Pods, starting) || node.Claim != nil && (node.Departing || node.Held || !node.Initialized || in.Snapshot.Nominated(node.Name))
	})
	if changing || len(result.Moves) > 0 {
		clear(stays)
		return false
	}
	before := len(stays)
	for name, stay := range result.Stays {
		if stay.Code != disruption.NotWeighed {
			stays[name] = stay
		}
	}
	return len(stays) == len(in.Snapshot.Nodes) || len(stays) == before
}

// adopt puts the snapshot's pools, DaemonSets, nodes and bound pods in the cluster.
func (s *simulator) adopt(snap *model.Snapshot) {
	if source := snap.Namespaces[model.PauseNamespace]; source != nil {
		unpaused := *source
		unpaused.Annotations = nil
		s.kube.Put(&unpaused)
	}
	for _, source := range snap.Pools {
		pool := source.DeepCopy()
		pool.Spec.Template.Spec.ExpireAfter = v1.Never
		s.kube.Put(pool)
	}
	nodes := lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool { return node.Object != nil })
	for _, daemon := range snap.Daemons {
		prototype := model.PodFromTemplate(daemon.Owner.Namespace, "", &daemon.Object.Spec.Template)
		// Admission may have added to what the template requests.
		prototype.Spec.InitContainers, prototype.Spec.Overhead, prototype.Spec.Resources = nil, nil, nil
		for i := range prototype.Spec.Containers {
			prototype.Spec.Containers[i].Resources.Requests = lo.Ternary(i == 0, daemon.Group.Requests.List(), nil)
		}
		for _, node := range nodes {
			if doesWithout(node, daemon) {
				keepOff(&prototype.Spec, node.Name)
			}
		}
		s.kube.AddDaemonSet(daemon.Object, prototype)
	}
	for _, record := range nodes {
		node := record.Object.DeepCopy()
		node.Spec.ProviderID, node.Status.Allocatable = node.Name, record.Allocatable.List()
		if !lo.SomeBy(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }) {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue})
		}
		if record.Claim == nil {
			delete(node.Labels, v1.LabelNodePool)
		} else {
			claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{v1.LabelNodePool: record.Pool}}}
			claim.Status = v1.NodeClaimStatus{ProviderID: node.Name, NodeName: node.Name, Conditions: []metav1.Condition{{Type: v1.ConditionInitialized, Status: metav1.ConditionTrue}}}
			s.kube.Create(claim)
		}
		s.kube.Put(node)
		if record.CSINode != nil {
			s.kube.Put(record.CSINode)
		}
		for _, pod := range record.Pods {
			if !pod.Placeholder() {
				// A pod that the caller has moved still names the node that it came from.
				object := new(*readyUnlessSaid(withoutSurge(pod.Object)))
				object.Spec.NodeName = node.Name
				s.kube.Adopt(object)
			}
		}
	}
}

// withoutSurge returns a released pod as it would be back in its ReplicaSet. Otherwise its copies
// would be born released, and each would be given back and copied again, without end.
func withoutSurge(pod *corev1.Pod) *corev1.Pod {
	if !model.Released(pod) {
		return pod
	}
	restored := pod.DeepCopy()
	lifecycle.Restore(restored)
	return restored
}

// readyUnlessSaid returns a pod without a Ready condition as one that has long been ready. Its
// successor will be, and beside that it would count as a replica that is down.
func readyUnlessSaid(pod *corev1.Pod) *corev1.Pod {
	if lo.SomeBy(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }) {
		return pod
	}
	ready := *pod
	ready.Status.Conditions = append(slices.Clip(pod.Status.Conditions), corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	return &ready
}

// doesWithout reports whether the node lacks the daemon's pod, and is to keep no room for it. The
// caller says so by listing the daemon among the node's.
func doesWithout(node *model.Node, daemon *model.Daemon) bool {
	return slices.Contains(node.Daemons, daemon.Owner) && podcheck.Matches(node.Object, daemon.Group) &&
		!slices.ContainsFunc(node.Pods, func(pod *model.Pod) bool { return pod.Owner == daemon.Owner })
}

// keepOff adds to the pod's required node affinity that it does not run on the node.
func keepOff(spec *corev1.PodSpec, node string) {
	elsewhere := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}}
	fit.Require(spec, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{elsewhere}})
}

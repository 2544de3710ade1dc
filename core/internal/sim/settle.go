package sim

import (
	"context"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

const (
	// settlePoll outlasts a move and a nomination where nodes and pods start at once, so that each
	// plan finds the last one's moves done.
	settlePoll = 30 * time.Second
	// maxSettle ends a simulation in which moves keep being rolled back. It is 2,880 plans.
	maxSettle = 24 * time.Hour
)

// Settling is a running cluster to be left alone until Dovetail finds no more moves.
type Settling struct {
	// Snapshot's pending pods and PodDisruptionBudgets are left out. A node is managed if it has a
	// NodeClaim, which counts as long since initialized and is otherwise not read.
	Snapshot *model.Snapshot
	Settings view.Settings
	// Exempt is as in disruption.Input, by node name.
	Exempt map[string]disruption.Stay
	// Seed must differ from that of any simulation which made the snapshot, since it names new objects.
	Seed uint64
}

// Settle returns the nodes that remain, and by node name why they do. Nodes never expire or drift,
// and every evicted pod is replaced by a copy that is ready at once.
func Settle(ctx context.Context, in Settling) ([]*model.Node, map[string]disruption.Stay, error) {
	waits := timing.Default()
	waits.Moves.Poll, waits.Moves.Reconsider = settlePoll, 0
	stays, settled := map[string]disruption.Stay{}, false
	s := newSimulator(kube.New(in.Snapshot.Surroundings(), in.Snapshot.Now, in.Seed), config{
		settings: in.Settings, timing: waits, exempt: in.Exempt,
		planner: func(ctx context.Context, input disruption.Input) (*disruption.Result, error) {
			result, err := disruption.Plan(ctx, input)
			if err == nil {
				settled = noteStays(stays, input, result)
			}
			return result, err
		},
	})
	s.adopt(in.Snapshot)
	for end := s.kube.Now().Add(maxSettle); !settled && s.kube.Now().Before(end); {
		if err := s.step(ctx); err != nil {
			return nil, nil, err
		}
	}
	return s.snapshot().Nodes, stays, nil
}

// noteStays gathers why nodes stay, over the plans since the cluster last changed, and reports
// whether they are done. One plan weighs only some of a large cluster's nodes.
func noteStays(stays map[string]disruption.Stay, in disruption.Input, result *disruption.Result) bool {
	changing := lo.SomeBy(in.Snapshot.Nodes, func(node *model.Node) bool {
		return node.Claim != nil && (node.Departing || node.Held || !node.Initialized || in.Snapshot.Nominated(node.Name))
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
	for _, source := range snap.Pools {
		pool := source.DeepCopy()
		pool.Spec.Template.Spec.ExpireAfter = v1.Never
		s.kube.Put(pool)
	}
	for _, daemon := range snap.Daemons {
		prototype := model.PodFromTemplate(daemon.Owner.Namespace, "", &daemon.Object.Spec.Template)
		// Admission may have added to what the template requests.
		prototype.Spec.InitContainers, prototype.Spec.Overhead, prototype.Spec.Resources = nil, nil, nil
		for i := range prototype.Spec.Containers {
			prototype.Spec.Containers[i].Resources.Requests = lo.Ternary(i == 0, daemon.Group.Requests.List(), nil)
		}
		s.kube.AddDaemonSet(daemon.Object, prototype)
	}
	for _, record := range snap.Nodes {
		node := record.Object.DeepCopy()
		node.Spec.ProviderID, node.Status.Allocatable = node.Name, record.Allocatable.List()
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
				s.kube.Adopt(pod.Object)
			}
		}
	}
}

package lifecycle

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Cluster is what a Pacer looks up. Each method returns nil for what does not exist.
type Cluster interface {
	Node(name string) *corev1.Node
	ClaimOf(*corev1.Node) *v1.NodeClaim
	Pool(name string) *v1.NodePool
	Workload(model.Owner) *model.Workload
	// PodsOf returns the workload's unfinished pods.
	PodsOf(model.Owner) []*corev1.Pod
	VolumeClaim(types.NamespacedName) *corev1.PersistentVolumeClaim
}

// ClusterOf looks things up in a snapshot. It belongs to one goroutine, and its first PodsOf reads every pod.
func ClusterOf(snap *model.Snapshot) Cluster { return &snapshot{snap: snap} }

type snapshot struct {
	snap *model.Snapshot
	pods map[model.Owner][]*corev1.Pod
}

func (s *snapshot) Node(name string) *corev1.Node { return lo.FromPtr(s.snap.Node(name)).Object }

func (s *snapshot) ClaimOf(node *corev1.Node) *v1.NodeClaim {
	return lo.FromPtr(s.snap.Node(node.Name)).Claim
}

func (s *snapshot) Pool(name string) *v1.NodePool { return lo.FromPtr(s.snap.Pool(name)).NodePool }

func (s *snapshot) Workload(name model.Owner) *model.Workload { return s.snap.Workloads[name] }

func (s *snapshot) VolumeClaim(name types.NamespacedName) *corev1.PersistentVolumeClaim {
	return s.snap.VolumeClaims[name]
}

func (s *snapshot) PodsOf(name model.Owner) []*corev1.Pod {
	if s.pods == nil {
		s.pods = map[model.Owner][]*corev1.Pod{}
		s.index(s.snap.Pending)
		for _, node := range s.snap.Nodes {
			s.index(node.Pods)
		}
	}
	return s.pods[name]
}

func (s *snapshot) index(pods []*model.Pod) {
	for _, pod := range pods {
		if pod.Workload != (model.Owner{}) {
			s.pods[pod.Workload] = append(s.pods[pod.Workload], pod.Object)
		}
	}
}

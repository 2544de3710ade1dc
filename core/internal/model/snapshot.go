// Package model is the engine's view of a cluster. A [State] takes objects one at a time,
// from watches or from files, and hands out immutable [Snapshot]s. It has the only predicates on pods
// and nodes, and [Kinds], the table of what Dovetail reads.
//
// Its terms:
//
//   - A pod group is the pods that scheduling cannot tell apart.
//   - A seat is a place on a new node that a plan meant for one of a set of interchangeable pods.
//   - A hold is our cordon on a new node, which lasts until its seats are taken.
//   - A placeholder is the room that a CapacityBuffer keeps for one pod.
//   - A nomination says that pods are expected on a node.
//   - A pause stops removals in a pool or the whole cluster.
//   - A node is Deleting once its Node or its NodeClaim is being deleted, which cannot be undone.
//   - A node is Departing if it is Deleting, or has [DisruptedTaint]. One with only the taint may yet stay.
//   - A node is Broken if it was initialized, and its Node is now gone or not ready.
//
// The caller must change neither an object that it has given to a State, nor anything in a snapshot.
//
// The package is pure: it has no client, clock, logger or I/O.
package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/aims"
	"github.com/dovetail-autoscaler/dovetail/core/internal/trend"
)

// Snapshot is a cluster at one moment. It shares its records and objects with other
// snapshots, so nothing that it reaches may be changed.
type Snapshot struct {
	Now    time.Time
	Labels cloudprovider.Labels

	// Overlays are in order of precedence. The pools' catalogues show them already.
	Overlays    []*Overlay
	Commitments Commitments
	// Limits cap the nodes of all pools together, by capacity, by number and by ResourceCost.
	Limits Resources
	// ResilienceBudget is the cluster's. The pools' aims show it already.
	ResilienceBudget aims.Budget

	// Pools are sorted by descending weight, then by descending name.
	Pools []*Pool
	// Nodes are the nodes and the NodeClaims without one, sorted by name.
	Nodes []*Node
	// Pending are the pods that have no node and could be given one, sorted by namespace
	// and name. Daemon pods and gated pods are left out.
	Pending []*Pod
	// Placeholders have a record for each CapacityBuffer, sorted by namespace and name.
	Placeholders []*Pod
	Bookings     Bookings
	// Daemons are sorted by namespace and name.
	Daemons []*Daemon

	Namespaces     map[string]*corev1.Namespace
	VolumeClaims   map[types.NamespacedName]*corev1.PersistentVolumeClaim
	Volumes        map[string]*corev1.PersistentVolume
	StorageClasses map[string]*storagev1.StorageClass
	Services       map[types.NamespacedName]*corev1.Service
	Devices        Allocatables
	// Gangs are Kubernetes' PodGroups.
	Gangs map[types.NamespacedName]*schedulingv1beta1.PodGroup
	// Selectors are those of ReplicaSets, StatefulSets and ReplicationControllers.
	Selectors map[Owner]*metav1.LabelSelector
	// Workloads are the Deployments, StatefulSets, Jobs and ReplicaSets that are known.
	Workloads map[Owner]*Workload
	PDBs      PDBs
	Pauses    Pauses

	// Nominations holds, by NodeClaim name, the time until which pods are expected on its node.
	Nominations map[string]time.Time
	// PodEvents holds, by node name, when a pod last came or left. Its NodeClaim may not record that yet.
	PodEvents map[string]time.Time
	// Interruptions holds how many instances the cloud has lately taken back from each spot pool.
	// One counts as 1 when it happens, and fades over hours.
	Interruptions map[SpotPool]float64

	// loads are by pool name.
	loads     map[string]trend.Memory
	evictions map[Owner]evictions
}

// Pool is a NodePool with what it can launch.
type Pool struct {
	*v1.NodePool
	// Catalog is nil while the pool must launch nothing.
	Catalog *cloudprovider.Catalog
	// Withheld, if set, takes its place then to price the nodes that run.
	Withheld *cloudprovider.Catalog
	Aims     aims.Aims
}

// Weight is the pool's weight, 0 if it has none.
func (p *Pool) Weight() int32 {
	if p.Spec.Weight == nil {
		return 0
	}
	return *p.Spec.Weight
}

// ConsolidatesUnderutilized reports whether the pool's policy and consolidateAfter let a node that has pods be consolidated.
func ConsolidatesUnderutilized(pool *v1.NodePool) bool {
	return pool.Spec.Disruption.ConsolidationPolicy != v1.ConsolidationPolicyWhenEmpty && pool.Spec.Disruption.ConsolidateAfter != v1.Never
}

// Node returns the node, or the NodeClaim without a node, of that name, or nil.
func (s *Snapshot) Node(name string) *Node {
	i, found := slices.BinarySearchFunc(s.Nodes, name, func(n *Node, name string) int { return cmp.Compare(n.Name, name) })
	if !found {
		return nil
	}
	return s.Nodes[i]
}

// Pool returns the pool of that name, or nil.
func (s *Snapshot) Pool(name string) *Pool {
	for _, pool := range s.Pools {
		if pool.Name == name {
			return pool
		}
	}
	return nil
}

// Waiting returns the pending pods but those for which kube-scheduler is freeing a node by preemption.
func (s *Snapshot) Waiting() []*Pod {
	return lo.Filter(s.Pending, func(pod *Pod, _ int) bool { return pod.Object.Status.NominatedNodeName == "" })
}

package engine

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

// Input is a cluster, real or imagined.
type Input struct {
	// Objects are typed Kubernetes objects, defaulted as the API server would. Other kinds
	// than these are passed over: NodePool, NodeClaim, NodeOverlay, CapacityBuffer,
	// PodTemplate, Node, Pod, DaemonSet, Deployment,
	// ReplicaSet, ReplicationController, StatefulSet, Job, CronJob, Namespace, Service,
	// PriorityClass, RuntimeClass, LimitRange, PersistentVolumeClaim, PersistentVolume,
	// StorageClass, CSINode and PodDisruptionBudget.
	//
	// A workload stands for those of its replicas that are not among the Pods, and every
	// Pod without a node is planned for.
	Objects []runtime.Object
	// Live says that Objects hold all of a running cluster's workloads and pods. A workload that
	// has a UID then stands for no further replicas.
	Live bool
	// Catalogs says what each NodePool can launch, by pool name. A pool without one is not used.
	Catalogs map[string]*cloudprovider.Catalog
	// Labels are the provider's label keys.
	Labels cloudprovider.Labels
	// Now is the time of the snapshot.
	Now time.Time

	// Commitments are paid for already, and are applied to the nodes in this order.
	Commitments []cloudprovider.Commitment
	// ClusterLimits cap the summed capacity of all pools' nodes. The name "nodes" caps their number.
	ClusterLimits corev1.ResourceList
	// CostLimit, if positive, caps the hourly price of all pools' nodes, before commitments.
	CostLimit float64

	// IgnorePreferences plans as if no pod had preferred affinities or ScheduleAnyway spreads.
	IgnorePreferences bool
	// RelaxMinValues lowers a pool's minValues for a pod that could not otherwise be placed.
	RelaxMinValues bool
	// DefaultSpreads apply to pods with no spread of their own, as kube-scheduler's
	// defaultConstraints do.
	DefaultSpreads []corev1.TopologySpreadConstraint
}

// NewInput returns an input in which every NodePool launches from the catalogue. It takes the
// objects of a manifest.Result as they are. Set Labels and Now, and any limits, on what it returns.
func NewInput[T runtime.Object](objects []T, catalog *cloudprovider.Catalog) Input {
	in := Input{Objects: make([]runtime.Object, len(objects)), Catalogs: map[string]*cloudprovider.Catalog{}}
	for i, object := range objects {
		in.Objects[i] = object
		if pool, ok := in.Objects[i].(*v1.NodePool); ok {
			in.Catalogs[pool.Name] = catalog
		}
	}
	return in
}

// Plan is what would be launched. Prices are hourly. A workload is named "namespace/name";
// a Pod goes by its controller's name if that is in the input, and otherwise by its own. A
// CapacityBuffer's placeholders go by its name and [BufferSuffix].
type Plan struct {
	// Nodes are the nodes to launch.
	Nodes []Node `json:"nodes"`
	// Existing are the nodes, and claims in flight, that take pending pods.
	Existing []ExistingNode `json:"existing"`
	Unplaced []Unplaced     `json:"unplaced"`
	// Placements say where each pod goes, in an order in which kube-scheduler accepts each once
	// all the nodes are there. They are left out of JSON.
	Placements []Placement `json:"-"`
	// Cost is the price of Nodes.
	Cost float64 `json:"cost"`
	// Covered is the part of Cost that commitments pay for already. The bill rises by the rest.
	Covered float64 `json:"covered,omitempty"`
	// Bound is a price below which no fleet can hold the pods on Nodes, before commitments.
	Bound float64 `json:"bound"`
	// Warnings name input that was passed over, such as a pool that can launch nothing.
	Warnings []string `json:"warnings,omitempty"`
}

// Node is a node to launch.
type Node struct {
	NodePool     string `json:"nodePool"`
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
	// Price includes the node's disks.
	Price float64 `json:"price"`
	// Covered is the part of Price that commitments pay for already.
	Covered float64 `json:"covered,omitempty"`
	// Pods counts the pods of each workload, without daemon pods.
	Pods map[string]int `json:"pods"`
	// Requested sums the requests of those pods and of daemon pods.
	Requested   corev1.ResourceList `json:"requested"`
	Allocatable corev1.ResourceList `json:"allocatable"`
	Labels      map[string]string   `json:"labels"`
	// Alternatives counts the other instance types that the claim would accept in a shortage.
	Alternatives int `json:"alternatives"`

	planned *nodeclaim.Planned
}

// NodeClaim returns a new NodeClaim that asks for the node. It is what the controller would create,
// but for its name, its finalizer and its pool's hash. It is nil for a node that was decoded from JSON.
func (n Node) NodeClaim() *v1.NodeClaim {
	if n.planned == nil {
		return nil
	}
	return n.planned.Claim()
}

// Placement puts pods on a node. One of Existing and New is set.
type Placement struct {
	// Pod is "namespace/name". Replicas that do not exist yet go by their workload's name, unless
	// each has volumes or an ordinal of its own.
	Pod      string
	Workload string
	// Count is 1 for a pod that exists.
	Count int
	// Existing names a node, or a NodeClaim that has none yet.
	Existing string
	// New points into Plan.Nodes.
	New *Node
}

// ExistingNode is a node or claim that already exists and has room for pending pods.
type ExistingNode struct {
	Name string         `json:"name"`
	Pods map[string]int `json:"pods"`
}

// Unplaced is the pods of a workload that have no place, for one reason.
type Unplaced struct {
	Workload string `json:"workload"`
	Count    int    `json:"count"`
	// Code classifies the reason, as InsufficientResources, UntoleratedTaint and NodePoolLimit do.
	// More may be added. Reason is for people, and its words may change.
	Code   string `json:"code"`
	Reason string `json:"reason"`
}

// Explanation says what becomes of a pod, or of a workload's pods, and why.
type Explanation struct {
	Workload string `json:"workload"`
	// Summary is one sentence: where the pods run or would go, or why they have no place.
	Summary string `json:"summary"`
	// Unplaced counts the pods that have no place.
	Unplaced int                 `json:"unplaced"`
	Requests corev1.ResourceList `json:"requests"`
	// Pools has an entry for every pool, heaviest first.
	Pools []PoolVerdict `json:"pools"`
}

// PoolVerdict says whether one pool can launch a node for a pod.
type PoolVerdict struct {
	NodePool string `json:"nodePool"`
	Fits     bool   `json:"fits"`
	// Steps are the demands that removed instance types, in order, with how many were left.
	Steps []Step `json:"steps"`
	// Code is as in [Unplaced], and empty if the pod fits.
	Code string `json:"code,omitempty"`
	// Reason names the cheapest type that fits, or the demand that removed the last one.
	Reason string `json:"reason"`
	// Fix is the smallest change that would help, if one is known.
	Fix string `json:"fix,omitempty"`
}

// Step is one demand on the instance type.
type Step struct {
	Demand    string `json:"demand"`
	TypesLeft int    `json:"typesLeft"`
}

package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cordon"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

const (
	// TaintKeyDrifted is a PreferNoSchedule taint, which keeps a roll's pods off the nodes that are still to be replaced.
	TaintKeyDrifted = "dovetail.sh/drifted"
	// TaintKeyFading is a PreferNoSchedule taint, which keeps new pods off a node that is meant to empty by itself.
	TaintKeyFading = "dovetail.sh/fading"
)

// These taints are hints for kube-scheduler alone, and no reason to buy a node.
var (
	DriftedTaint = corev1.Taint{Key: TaintKeyDrifted, Effect: corev1.TaintEffectPreferNoSchedule}
	FadingTaint  = corev1.Taint{Key: TaintKeyFading, Effect: corev1.TaintEffectPreferNoSchedule}
)

// IsHint reports whether the taint is one of those.
func IsHint(t corev1.Taint) bool { return t.MatchTaint(&DriftedTaint) || t.MatchTaint(&FadingTaint) }

// Node is a machine that exists or is on its way: a Node, a NodeClaim, or the pair.
// Until it is initialized, its fields say what it is expected to become.
type Node struct {
	// Name is the Node's, or the NodeClaim's while there is no Node.
	Name string
	// Object is nil until the machine has joined.
	Object *corev1.Node
	// Claim is nil for a node that is not managed.
	Claim *v1.NodeClaim
	// CSINode is nil until the kubelet has made one.
	CSINode *storagev1.CSINode
	// Slices are those of its complete pools of devices.
	Slices []*resourcev1.ResourceSlice
	// Pool names the pool whose limits the node counts against, if any.
	Pool string

	// Labels include aliases.
	Labels map[string]string
	// Taints leave out those that initialization waits out, those of our own hold, and our hints.
	Taints      []corev1.Taint
	Capacity    Resources
	Allocatable Resources
	// Devices are the part of Capacity that only kube-scheduler can give to a pod.
	Devices Resources

	// Pods are the unfinished pods bound to the node, in no order. Requested sums them, and Movable
	// those that would need another node.
	Pods               []*Pod
	Requested, Movable Resources
	// Static sums the static pods, and is nil without any.
	Static Resources
	// Groups holds the pod group of each of Pods, so that a pass over them all stays in the cache.
	Groups []*PodGroup
	// Daemons are the DaemonSets that own some of Pods.
	Daemons []Owner
	// AntiAffinityGroups are the pod groups among Pods that have anti-affinity, sorted by key.
	AntiAffinityGroups []*PodGroup
	// Seats counts, by Pod.Seat, the pods that the node was bought for and still awaits.
	// It is empty once the node is initialized and not held.
	Seats map[string]int
	// Forecast is the NodeClaim's, for as long as Seats may have entries.
	Forecast Forecast

	// Launched is false while the cloud has yet to choose the type and zone.
	Launched    bool
	Initialized bool
	// Held is set while we keep the node cordoned to seat its pods.
	Held bool
	// Avoided is set when a hint has kube-scheduler use the node only for pods that fit on no other.
	Avoided bool
	// Deleting is set when the Node or the NodeClaim is being deleted.
	Deleting bool
	// Departing is set when the node is deleting, or has been chosen for disruption.
	Departing bool
	// Broken is set when an initialized node is not ready, or has lost its Node.
	Broken bool
	// Edited is set when some of Pods may differ from their successors.
	Edited bool
	// Surging is set when some of Pods are released from their ReplicaSets.
	Surging bool
}

// IsTransientTaint reports whether the taint is one that a healthy node sheds as it starts.
func IsTransientTaint(taint corev1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, v1.TaintKeyUnregistered, "node.cloudprovider.kubernetes.io/uninitialized":
		return true
	case corev1.TaintNodeUnreachable:
		return taint.Effect == corev1.TaintEffectNoSchedule
	}
	return strings.HasPrefix(taint.Key, "readiness.k8s.io/")
}

func newNode(object *corev1.Node, claim *v1.NodeClaim, pods []*Pod, keys cloudprovider.Labels) *Node {
	n := &Node{
		Object: object, Claim: claim, Pods: pods, Launched: true, Initialized: claim == nil,
		Labels: map[string]string{}, Capacity: Resources{}, Allocatable: Resources{}, Requested: Resources{}, Movable: Resources{},
	}
	if claim != nil {
		n.readClaim(keys)
	}
	if object != nil {
		n.readObject()
	}
	n.Labels = keys.WithAliases(n.Labels)
	n.Departing = n.Deleting || hasTaintKey(n.Taints, DisruptedTaint.Key)
	if claim != nil && (!n.Initialized || n.Held) {
		n.Forecast = ForecastOf(claim)
		n.Seats = maps.Clone(n.Forecast.Seats)
	}
	for _, pod := range pods {
		n.Requested.Add(pod.Group.Requests, pod.Count)
		n.Groups, n.Edited = append(n.Groups, pod.Group), n.Edited || pod.edited()
		n.Surging = n.Surging || Released(pod.Object)
		if pod.Movable() {
			n.Movable.Add(pod.Group.Requests, pod.Count)
		}
		if pod.Static() {
			n.Static = lo.CoalesceMapOrEmpty(n.Static)
			n.Static.Add(pod.Group.Requests, pod.Count)
		}
		if pod.Daemon() {
			n.Daemons = append(n.Daemons, pod.Owner)
		}
		if pod.Group.Affinity.PodAntiAffinity != nil {
			n.AntiAffinityGroups = append(n.AntiAffinityGroups, pod.Group)
		}
		if _, awaited := n.Seats[pod.Seat]; awaited {
			n.Seats[pod.Seat]--
		}
	}
	if object != nil {
		n.readDevices()
	}
	slices.SortFunc(n.AntiAffinityGroups, compareGroups)
	maps.DeleteFunc(n.Seats, func(_ string, count int) bool { return count <= 0 })
	return n
}

func (n *Node) readClaim(keys cloudprovider.Labels) {
	claim := n.Claim
	n.Name, n.Pool = claim.Name, claim.Labels[v1.LabelNodePool]
	n.Launched = claim.Status.ProviderID != ""
	n.Deleting = claim.DeletionTimestamp != nil
	n.Initialized = meta.IsStatusConditionTrue(claim.Status.Conditions, v1.ConditionInitialized) ||
		n.Object != nil && n.Object.Labels[v1.LabelInitialized] == "true"
	n.Broken = n.Initialized && n.Object == nil
	n.Taints = claim.Spec.Taints
	n.Capacity, n.Allocatable = ResourcesOf(claim.Status.Capacity), ResourcesOf(claim.Status.Allocatable)
	if !n.Launched {
		// Only what every choice has in common can be counted on.
		n.Allocatable = ResourcesOf(claim.Spec.Resources.Requests)
		for key, r := range requirements.FromAPI(claim.Spec.Requirements, keys.Canonical) {
			if values, _ := r.Values(); len(values) == 1 {
				n.Labels[key] = values[0]
			}
		}
	}
	if !n.Initialized || n.Object == nil {
		maps.Copy(n.Labels, claim.Labels)
		n.Labels[v1.LabelRegistered], n.Labels[v1.LabelInitialized], n.Labels[corev1.LabelHostname] = "true", "true", claim.Name
	}
}

func (n *Node) readObject() {
	object := n.Object
	n.Name = object.Name
	n.Deleting = n.Deleting || object.DeletionTimestamp != nil
	_, marked := object.Annotations[AnnotationHeldUntil]
	n.Held = marked && object.Spec.Unschedulable && !cordon.ByOthers(object)
	maps.Copy(n.Labels, object.Labels)
	// A node that has yet to register is still counted through its NodeClaim.
	if n.Claim == nil && !hasTaintKey(object.Spec.Taints, v1.TaintKeyUnregistered) {
		n.Pool = object.Labels[v1.LabelNodePool]
	}
	n.Capacity = n.reported(object.Status.Capacity, n.Capacity)
	n.Allocatable = n.reported(object.Status.Allocatable, n.Allocatable)
	if len(object.Status.Allocatable) == 0 && n.Initialized {
		n.Allocatable = n.Capacity
	}
	n.Broken = n.Initialized && slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})

	taints := slices.Clone(object.Spec.Taints)
	if hasTaintKey(taints, v1.TaintKeyUnregistered) {
		taints = append(taints, n.Taints...)
	}
	n.Avoided = slices.ContainsFunc(taints, IsHint)
	// The taint follows the field after a delay, in both directions.
	n.Taints = slices.DeleteFunc(taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeUnschedulable || IsHint(t) || !n.Initialized && n.awaitsRemoval(t)
	})
	if object.Spec.Unschedulable && !n.Held {
		n.Taints = append(n.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
}

func (n *Node) awaitsRemoval(taint corev1.Taint) bool {
	return IsTransientTaint(taint) || HasTaint(n.Claim.Spec.StartupTaints, taint)
}

// reported returns the node's own figures. Until it is initialized, the NodeClaim's stand in
// for those that it lacks.
func (n *Node) reported(list corev1.ResourceList, expected Resources) Resources {
	amounts := ResourcesOf(list)
	if !n.Initialized {
		for name, amount := range expected {
			if amounts[name] == 0 {
				amounts[name] = amount
			}
		}
	}
	return amounts
}

// Drifted reports whether the node's NodeClaim has been found to have drifted.
func (n *Node) Drifted() bool {
	return n.Claim != nil && meta.IsStatusConditionTrue(n.Claim.Status.Conditions, v1.ConditionDrifted)
}

func hasTaintKey(taints []corev1.Taint, key string) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == key })
}

// MovablePods returns the node's pods that would need another node if it went.
func (n *Node) MovablePods() []*Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(pod *Pod) bool { return !pod.Movable() })
}

// MovablePods returns the pods that would need another node if all of the nodes went.
func MovablePods(nodes []*Node) []*Pod {
	return lo.FlatMap(nodes, func(node *Node, _ int) []*Pod { return node.MovablePods() })
}

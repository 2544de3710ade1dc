package observer

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

// These names are restated, so that a mistake in the controller's is not shared.
const (
	poolLabel       = "karpenter.sh/nodepool"
	doNotDisrupt    = "karpenter.sh/do-not-disrupt"
	launchRecord    = "dovetail.sh/launch"
	moveRecord      = "dovetail.sh/move"
	holdMark        = "dovetail.sh/held-until"
	disruptedTaint  = "karpenter.sh/disrupted"
	driftedTaint    = "dovetail.sh/drifted"
	chosenCondition = "DisruptionReason"
)

// Claim is the part of a NodeClaim that the rules read.
type Claim struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            ClaimStatus `json:"status"`
}

// ClaimStatus is a Claim's status.
type ClaimStatus struct {
	ProviderID string             `json:"providerID"`
	Conditions []metav1.Condition `json:"conditions"`
}

// chosen reports whether the claim is being disrupted gracefully.
func (c Claim) chosen() bool { return meta.IsStatusConditionTrue(c.Status.Conditions, chosenCondition) }

// View is the cluster and the account at about one moment.
type View struct {
	At time.Time
	// Instances include those that have ended.
	Instances []awssim.Instance
	Claims    []Claim
	Pools     []metav1.PartialObjectMetadata
	Nodes     []corev1.Node
	Pods      []corev1.Pod
}

// Look lists everything afresh. A watch could be as stale as the controller's.
func Look(ctx context.Context, kube kubernetes.Interface, account *awssim.Simulator) (*View, error) {
	v := &View{At: time.Now(), Instances: account.Instances()}
	claims, claimsErr := list[Claim](ctx, kube, "nodeclaims")
	// After the claims, so that a claim's pool is missing only if it has been deleted.
	pools, poolsErr := list[metav1.PartialObjectMetadata](ctx, kube, "nodepools")
	nodes, nodesErr := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	pods, podsErr := kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err := errors.Join(claimsErr, poolsErr, nodesErr, podsErr); err != nil {
		return nil, err
	}
	v.Claims, v.Pools, v.Nodes, v.Pods = claims, pools, nodes.Items, pods.Items
	return v, nil
}

func list[T Claim | metav1.PartialObjectMetadata](ctx context.Context, kube kubernetes.Interface, resource string) ([]T, error) {
	raw, err := kube.Discovery().RESTClient().Get().AbsPath("/apis/karpenter.sh/v1", resource).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var page struct {
		Items []T `json:"items"`
	}
	err = json.Unmarshal(raw, &page)
	return page.Items, err
}

// disowned reports whether the pool that owned the claim has been deleted.
func (v *View) disowned(claim Claim) bool {
	return lo.SomeBy(claim.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "NodePool" && lo.NoneBy(v.Pools, func(pool metav1.PartialObjectMetadata) bool { return pool.UID == owner.UID })
	})
}

func (v *View) instance(providerID string) (awssim.Instance, bool) {
	return lo.Find(v.Instances, func(i awssim.Instance) bool { return i.ProviderID() == providerID })
}

func (v *View) node(name string) (corev1.Node, bool) {
	return lo.Find(v.Nodes, func(n corev1.Node) bool { return n.Name == name })
}

func (v *View) pod(namespace, name string) (corev1.Pod, bool) {
	return lo.Find(v.Pods, func(p corev1.Pod) bool { return p.Namespace == namespace && p.Name == name })
}

// tenants are the pods that would lose their place with the node.
func (v *View) tenants(node string) []corev1.Pod {
	return lo.Filter(v.Pods, func(p corev1.Pod, _ int) bool { return p.Spec.NodeName == node && active(p) && !isDaemon(p) })
}

func active(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

func isDaemon(pod corev1.Pod) bool {
	return lo.FromPtr(metav1.GetControllerOf(&pod)).Kind == "DaemonSet"
}

func ready(node corev1.Node) bool {
	return lo.ContainsBy(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

package observer

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes"
)

// These names are restated, so that a mistake in the controller's is not shared.
const (
	poolLabel       = "karpenter.sh/nodepool"
	doNotDisrupt    = "karpenter.sh/do-not-disrupt"
	launchRecord    = "dovetail.sh/launch"
	moveRecord      = "dovetail.sh/move"
	holdMark        = "dovetail.sh/held-until"
	closedMark      = "dovetail.sh/closed"
	disruptedTaint  = "karpenter.sh/disrupted"
	driftedTaint    = "dovetail.sh/drifted"
	fadingMark      = "dovetail.sh/fading"
	costMark        = "dovetail.sh/deletion-cost"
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

// Chosen reports whether the claim is being disrupted gracefully.
func (c Claim) Chosen() bool { return meta.IsStatusConditionTrue(c.Status.Conditions, chosenCondition) }

// reason is why the claim was chosen, or empty.
func (c Claim) reason() string {
	if !c.Chosen() {
		return ""
	}
	return meta.FindStatusCondition(c.Status.Conditions, chosenCondition).Reason
}

func (c Claim) expired() bool { return c.reason() == "Expired" }

func (c Claim) drifted() bool { return meta.IsStatusConditionTrue(c.Status.Conditions, "Drifted") }

// move is the ID of the move that the claim is part of, or empty.
func (c Claim) move() string {
	var record struct {
		ID string `json:"id"`
	}
	if json.Unmarshal([]byte(c.Annotations[moveRecord]), &record) != nil {
		return ""
	}
	return record.ID
}

// NodePool is the part of a NodePool that the rules read.
type NodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Instance is a machine as its cloud knows it.
type Instance struct {
	ID, ProviderID, NodeName, Zone string
	Spot                           bool
	VCPUs                          int
	// Price is in dollars an hour.
	Price    float64
	Tags     map[string]string
	Launched time.Time
	// Ended is set once the cloud has taken it, or has been asked to.
	Ended bool
}

// View is the cluster and the account at about one moment.
type View struct {
	At time.Time
	// Instances include those that have ended.
	Instances []Instance
	Claims    []Claim
	Pools     []NodePool
	Nodes     []corev1.Node
	Pods      []corev1.Pod

	Deployments []appsv1.Deployment
	Jobs        []batchv1.Job
}

// Look lists everything afresh. A watch could be as stale as the controller's. The instances are from just before.
func Look(ctx context.Context, kube kubernetes.Interface, instances []Instance) (*View, error) {
	v := &View{At: time.Now(), Instances: instances}
	claims, claimsErr := list[Claim](ctx, kube, "nodeclaims")
	// After the claims, so that a claim's pool is missing only if it has been deleted.
	pools, poolsErr := list[NodePool](ctx, kube, "nodepools")
	nodes, nodesErr := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	pods, podsErr := kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	// After the pods, so that no pod's owner is missing.
	deployments, deploymentsErr := kube.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	jobs, jobsErr := kube.BatchV1().Jobs("").List(ctx, metav1.ListOptions{})
	if err := errors.Join(claimsErr, poolsErr, nodesErr, podsErr, deploymentsErr, jobsErr); err != nil {
		return nil, err
	}
	v.Claims, v.Pools, v.Nodes, v.Pods = claims, pools, nodes.Items, pods.Items
	v.Deployments, v.Jobs = deployments.Items, jobs.Items
	return v, nil
}

func list[T Claim | NodePool](ctx context.Context, kube kubernetes.Interface, resource string) ([]T, error) {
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
		return owner.Kind == "NodePool" && lo.NoneBy(v.Pools, func(pool NodePool) bool { return pool.UID == owner.UID })
	})
}

func (v *View) instance(providerID string) (Instance, bool) {
	return lo.Find(v.Instances, func(i Instance) bool { return i.ProviderID == providerID })
}

func (v *View) node(name string) (corev1.Node, bool) {
	return lo.Find(v.Nodes, func(n corev1.Node) bool { return n.Name == name })
}

func (v *View) pod(namespace, name string) (corev1.Pod, bool) {
	return lo.Find(v.Pods, func(p corev1.Pod) bool { return p.Namespace == namespace && p.Name == name })
}

// deployment goes by the selector, as a Service does, so it finds that of a pod which a surge has released too.
func (v *View) deployment(pod corev1.Pod) (appsv1.Deployment, bool) {
	return lo.Find(v.Deployments, func(d appsv1.Deployment) bool { return d.Namespace == pod.Namespace && matches(d.Spec.Selector, pod) })
}

// host is what a pod runs on. A part that is missing is zero.
type host struct {
	node     corev1.Node
	claim    Claim
	instance Instance
}

func (v *View) host(pod corev1.Pod) host {
	node, joined := v.node(pod.Spec.NodeName)
	if !joined {
		return host{}
	}
	claim, _ := lo.Find(v.Claims, func(c Claim) bool { return c.Status.ProviderID == node.Spec.ProviderID })
	instance, _ := v.instance(node.Spec.ProviderID)
	return host{node, claim, instance}
}

func (h host) live() bool { return h.instance.ID != "" && !h.instance.Ended }

// deleted returns when the Node or its claim was deleted, whichever came first.
func (h host) deleted() (time.Time, bool) {
	times := lo.Compact([]*metav1.Time{h.node.DeletionTimestamp, h.claim.DeletionTimestamp})
	return lo.FromPtr(lo.MinBy(times, (*metav1.Time).Before)).Time, len(times) > 0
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

// readySince returns when the pod became ready, if it is.
func readySince(pod corev1.Pod) (time.Time, bool) {
	condition, found := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return condition.LastTransitionTime.Time, found
}

func ready(node corev1.Node) bool {
	return lo.ContainsBy(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

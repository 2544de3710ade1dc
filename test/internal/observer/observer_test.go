package observer_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

func TestObserver(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Observer")
}

var began = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// sound is a fleet at rest: two nodes in two zones with a pod each, and a foreign instance.
func sound(at time.Time) *observer.View {
	v := &observer.View{At: at, Pools: []observer.NodePool{{ObjectMeta: metav1.ObjectMeta{Name: "general", UID: "pool"}}}}
	for i, zone := range []string{"a", "b"} {
		named := func(kind string) metav1.ObjectMeta {
			name := fmt.Sprint(kind, i)
			return metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(began), Annotations: map[string]string{}, Labels: map[string]string{
				"karpenter.sh/nodepool": "general", corev1.LabelTopologyZone: zone, "app": "web",
			}}
		}
		instance := observer.Instance{ID: fmt.Sprint("i-", i), ProviderID: fmt.Sprint("cloud://i-", i), VCPUs: 4, NodeName: fmt.Sprint("node", i)}
		pod := corev1.Pod{ObjectMeta: named("pod"), Spec: corev1.PodSpec{NodeName: instance.NodeName}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(began)}}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet"}}
		v.Instances, v.Pods = append(v.Instances, instance), append(v.Pods, pod)
		v.Claims = append(v.Claims, observer.Claim{ObjectMeta: named("claim"), Status: observer.ClaimStatus{ProviderID: instance.ProviderID}})
		v.Claims[i].OwnerReferences = []metav1.OwnerReference{{Kind: "NodePool", Name: "general", UID: "pool"}}
		v.Nodes = append(v.Nodes, corev1.Node{
			ObjectMeta: named("node"), Spec: corev1.NodeSpec{ProviderID: instance.ProviderID},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	v.Instances = append(v.Instances, observer.Instance{ID: "i-foreign", ProviderID: "cloud://i-foreign"})
	v.Deployments = []appsv1.Deployment{{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(2)), Selector: web}}}
	return v
}

func watch() (*observer.Observer, *observer.View) {
	first := sound(began)
	o := observer.New(map[string]observer.Pool{"general": {CPUs: 8, Budget: 1}}, first.Instances[2:], observer.Waits{Staleness: 20 * time.Second, Successor: 30 * time.Second})
	o.See(first)
	return o, sound(began.Add(time.Minute))
}

func choose(claim *observer.Claim) { chooseAs("Underutilized", claim) }

func chooseAs(reason string, claim *observer.Claim) {
	claim.Status.Conditions = []metav1.Condition{{Type: "DisruptionReason", Status: metav1.ConditionTrue, Reason: reason}}
}

func drift(claim *observer.Claim) {
	claim.Status.Conditions = []metav1.Condition{{Type: "Drifted", Status: metav1.ConditionTrue}}
}

func closeNode(node *corev1.Node) {
	node.Spec.Unschedulable, node.Annotations["dovetail.sh/closed"] = true, "true"
}

func giveCost(pod *corev1.Pod) {
	pod.Annotations[corev1.PodDeletionCost], pod.Annotations["dovetail.sh/deletion-cost"] = "-5", "-5"
}

func protect(pod *corev1.Pod) { pod.Annotations["karpenter.sh/do-not-disrupt"] = "true" }

var web = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}

// seat binds one more pod beside the first.
func seat(o *observer.Observer, v *observer.View, edit func(*corev1.Pod)) {
	pod := *v.Pods[0].DeepCopy()
	pod.Name = fmt.Sprint("pod", len(v.Pods))
	pod.UID = types.UID(pod.Name)
	edit(&pod)
	v.Pods = append(v.Pods, pod)
	o.Seated(v, "", pod.Name)
}

func spread(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, LabelSelector: web}}
}

type (
	obs  = observer.Observer
	view = observer.View
)

// kept stands for no rule, where none is broken.
const kept observer.Rule = ""

func expectVerdict(broken observer.Rule, happen func(*obs, *view)) {
	o, v := watch()
	happen(o, v)
	o.See(v)
	o.Tally()
	rules := lo.Uniq(lo.Map(o.Violations(), func(v observer.Violation, _ int) observer.Rule { return v.Rule }))
	Expect(rules).To(Equal(lo.Compact([]observer.Rule{broken})))
}

var _ = DescribeTable("The observer", expectVerdict,
	Entry("accepts a fleet at rest", kept, func(*obs, *view) {}),
	Entry("accepts a graceful removal within budget", kept, func(o *obs, v *view) {
		choose(&v.Claims[0])
		o.DeletesClaim(v, "claim0")
		o.Evicts(v, "", "pod0")
	}),
	Entry("accepts the removal of a node that the cloud is taking", kept, func(o *obs, v *view) { o.Taken("i-0", v.At); o.DeletesClaim(v, "claim0") }),
	Entry("accepts the removal of a claim whose pool was deleted and made again", kept, func(o *obs, v *view) {
		v.Pools[0].UID = "another"
		o.DeletesClaim(v, "claim0")
	}),
	Entry("accepts a deleted Node outside the limit, though its claim is not deleted yet", kept, func(_ *obs, v *view) {
		v.Instances[0].VCPUs, v.Nodes[1].DeletionTimestamp = 8, &metav1.Time{Time: v.At}
	}),
	Entry("accepts a seat within the skew", kept, func(o *obs, v *view) { seat(o, v, spread) }),
	Entry("accepts an instance that the cloud took before its claim could name it", kept, func(o *obs, v *view) {
		v.Instances = append(v.Instances, observer.Instance{ID: "i-9", ProviderID: "cloud://i-9", Ended: true})
		o.Taken("i-9", v.At)
	}),
	Entry("accepts the cordon of a closed node", kept, func(_ *obs, v *view) { closeNode(&v.Nodes[0]) }),
	Entry("accepts one expiry beyond the budget", kept, func(_ *obs, v *view) { choose(&v.Claims[0]); chooseAs("Expired", &v.Claims[1]) }),
	Entry("accepts the deletion of an expired claim with a protected pod", kept, func(o *obs, v *view) {
		protect(&v.Pods[0])
		chooseAs("Expired", &v.Claims[0])
		o.DeletesClaim(v, "claim0")
	}),
	Entry("accepts a protected pod's deletion at a notice's last safe moment", kept, func(o *obs, v *view) {
		protect(&v.Pods[0])
		o.Taken("i-0", v.At.Add(40*time.Second))
		o.DeletesPod(v, "", "pod0")
	}),
	Entry("sees a pod deleted earlier in a notice", observer.NoForce, func(o *obs, v *view) {
		o.Taken("i-0", v.At.Add(41*time.Second))
		o.DeletesPod(v, "", "pod0")
	}),
	Entry("sees a protected pod evicted from an expired node", observer.NoProtected, func(o *obs, v *view) {
		protect(&v.Pods[0])
		chooseAs("Expired", &v.Claims[0])
		o.Evicts(v, "", "pod0")
	}),
	Entry("sees two expiries beyond the budget", observer.WithinBudget, func(_ *obs, v *view) {
		v.Claims = append(v.Claims, observer.Claim{ObjectMeta: metav1.ObjectMeta{Name: "claim2", UID: "claim2", Labels: v.Claims[0].Labels}})
		for i := range v.Claims {
			chooseAs("Expired", &v.Claims[i])
		}
	}),
	Entry("sees an instance launched for no claim", observer.NoDuplicate, func(_ *obs, v *view) {
		v.Instances = append(v.Instances, observer.Instance{ID: "i-9", ProviderID: "cloud://i-9"})
	}),
	Entry("sees a claim take another's instance", observer.NoDuplicate, func(_ *obs, v *view) { v.Claims[1].Status = v.Claims[0].Status }),
	Entry("sees a foreign instance end", observer.NoForeign, func(_ *obs, v *view) { v.Instances[2].Ended = true }),
	Entry("sees a foreign instance tagged", observer.NoForeign, func(_ *obs, v *view) { v.Instances[2].Tags = map[string]string{"Name": "ours"} }),
	Entry("sees a try at a foreign instance", observer.NoForeign, func(o *obs, v *view) { o.Terminates(v, "i-foreign") }),
	Entry("sees a cordon that nothing will lift", observer.NoLeftover, func(_ *obs, v *view) { v.Nodes[0].Spec.Unschedulable = true }),
	Entry("accepts the deletion cost of a fading node's pod", kept, func(_ *obs, v *view) { giveCost(&v.Pods[0]) }),
	Entry("sees that in place of a user's", observer.NoOverride, func(_ *obs, v *view) {
		v.Deployments[0].Spec.Template.Annotations = map[string]string{corev1.PodDeletionCost: "7"}
		v.Pods[1].Annotations[corev1.PodDeletionCost] = "7"
		giveCost(&v.Pods[0])
	}),
	Entry("sees a fading node that refuses pods", observer.NoOverride, func(_ *obs, v *view) {
		v.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "dovetail.sh/fading", Effect: corev1.TaintEffectNoSchedule}}
	}),
	Entry("sees a limit exceeded", observer.WithinLimit, func(_ *obs, v *view) { v.Instances[0].VCPUs = 8 }),
	Entry("sees a budget exceeded", observer.WithinBudget, func(_ *obs, v *view) { choose(&v.Claims[0]); choose(&v.Claims[1]) }),
	Entry("sees a healthy node removed outside any budget", observer.NoForce, func(o *obs, v *view) { o.DeletesClaim(v, "claim0") }),
	Entry("sees that done by way of its Node", observer.NoForce, func(o *obs, v *view) { o.DeletesNode(v, "node0") }),
	Entry("sees a running node removed for being NotReady", observer.NoForce, func(o *obs, v *view) {
		v.Nodes[0].Status.Conditions = nil
		o.DeletesClaim(v, "claim0")
	}),
	Entry("sees a pod deleted around its PDB", observer.NoForce, func(o *obs, v *view) { o.DeletesPod(v, "", "pod0") }),
	Entry("sees an instance ended without a drain", observer.NoForce, func(o *obs, v *view) { o.Terminates(v, "i-0") }),
	Entry("sees a protected pod evicted", observer.NoProtected, func(o *obs, v *view) { protect(&v.Pods[0]); o.Evicts(v, "", "pod0") }),
	Entry("sees a protected pod's node disrupted", observer.NoProtected, func(o *obs, v *view) {
		protect(&v.Pods[0])
		choose(&v.Claims[0])
		o.DeletesClaim(v, "claim0")
	}),
	Entry("sees a seat beyond the skew", observer.NoBadSeat, func(o *obs, v *view) { seat(o, v, spread); seat(o, v, spread) }),
	Entry("sees a seat beyond the skew to a zone whose node is new, but registered", observer.NoBadSeat, func(o *obs, v *view) {
		joined := metav1.NewTime(v.At.Add(-10 * time.Second))
		v.Nodes[1].CreationTimestamp = joined
		v.Claims[1].Status.Conditions = []metav1.Condition{{Type: "Registered", Status: metav1.ConditionTrue, LastTransitionTime: joined}}
		seat(o, v, spread)
		seat(o, v, spread)
	}),
	Entry("sees a seat against a selector", observer.NoBadSeat, func(o *obs, v *view) {
		seat(o, v, func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"gpu": "true"} })
	}),
	Entry("sees a seat against a taint", observer.NoBadSeat, func(o *obs, v *view) {
		v.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "example.com/batch"}}
		seat(o, v, func(*corev1.Pod) {})
	}),
	Entry("sees a seat against anti-affinity", observer.NoBadSeat, func(o *obs, v *view) {
		seat(o, v, func(pod *corev1.Pod) {
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: web}},
			}}
		})
	}),
	Entry("sees a seat without room", observer.NoBadSeat, func(o *obs, v *view) {
		seat(o, v, func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfcpu"} })
	}),
)

var _ = DescribeTable("A fleet is not at rest",
	func(complaint string, edit func(*view)) {
		o, v := watch()
		Expect(o.Unrest(v)).To(BeEmpty())
		edit(v)
		Expect(o.Unrest(v)).To(ContainElement(ContainSubstring(complaint)))
	},
	Entry("with a leaked instance", "instance i-0 has no claim", func(v *view) { v.Claims = v.Claims[1:] }),
	Entry("with a claim whose instance has ended", "claim0 has no running node", func(v *view) { v.Instances[0].Ended = true }),
	Entry("with a finalizer that holds", "held by the finalizers", func(v *view) { v.Nodes[0].DeletionTimestamp = &metav1.Time{Time: v.At} }),
	Entry("with a drifted node that could go", "has drifted", func(v *view) { drift(&v.Claims[0]) }),
	Entry("with a drifted node that waits and is open", "takes new ones", func(v *view) { drift(&v.Claims[0]); protect(&v.Pods[0]) }),
	Entry("with a closed node that has not drifted", "is closed", func(v *view) { closeNode(&v.Nodes[0]) }),
	Entry("with a pod that is still starting", "is not ready", func(v *view) { v.Pods[0].Status.Conditions = nil }),
	Entry("with a hold that is never lifted", "still held", func(v *view) {
		v.Nodes[0].Spec.Unschedulable, v.Nodes[0].Annotations = true, map[string]string{"dovetail.sh/held-until": "2026-01-01T00:00:00Z"}
	}),
	Entry("with a taint", "taints", func(v *view) { v.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "karpenter.sh/disrupted"}} }),
	Entry("with a roll's taint", "taints", func(v *view) { v.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "dovetail.sh/drifted"}} }),
	Entry("with a node that fades", "still fades", func(v *view) { v.Nodes[0].Annotations["dovetail.sh/fading"] = "-5" }),
	Entry("with the controller's deletion cost", "deletion cost", func(v *view) { giveCost(&v.Pods[0]) }),
	Entry("with a move's record", "dovetail.sh/move", func(v *view) { v.Claims[0].Annotations["dovetail.sh/move"] = "{}" }),
	Entry("with a pending pod", "does not run", func(v *view) { v.Pods[0].Status.Phase = corev1.PodPending }),
	Entry("with a pod released from its ReplicaSet", "without its owner", func(v *view) { v.Pods[0].OwnerReferences = nil }),
)

var _ = DescribeTable("A fleet is at rest with a drifted node that is closed, and waits",
	func(edit func(*view)) {
		o, v := watch()
		drift(&v.Claims[0])
		closeNode(&v.Nodes[0])
		edit(v)
		Expect(o.Unrest(v)).To(BeEmpty())
	},
	Entry("for a protected pod", func(v *view) { protect(&v.Pods[0]) }),
	Entry("for a bare pod", func(v *view) { bare(&v.Pods[0]) }),
	Entry("for a Job without retries", func(v *view) { job(v, 0) }),
)

var _ = It("A drifted node may wait open while its pool's nodes fail to join, until one has joined", func() {
	o, v := watch()
	drift(&v.Claims[0])
	protect(&v.Pods[0])
	v.Pools[0].Status.Conditions = []metav1.Condition{{Type: "NodeRegistrationHealthy", Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(began)}}
	Expect(o.Unrest(v)).To(BeEmpty())
	v.Claims[1].Status.Conditions = []metav1.Condition{{Type: "Registered", Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(v.At)}}
	Expect(o.Unrest(v)).To(ConsistOf(ContainSubstring("takes new ones")))
})

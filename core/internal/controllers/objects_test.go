package controllers_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func create[T client.Object](object T, edits ...func(T)) T {
	GinkgoHelper()
	for _, edit := range edits {
		edit(object)
	}
	Expect(kube.Create(ctx, object)).To(Succeed())
	return object
}

func fresh[T client.Object](object T) T {
	GinkgoHelper()
	latest := object.DeepCopyObject().(T)
	Expect(kube.Get(ctx, client.ObjectKeyFromObject(object), latest)).To(Succeed())
	return latest
}

func update[T client.Object](object T, edit func(T)) {
	GinkgoHelper()
	Eventually(func() error {
		latest := fresh(object)
		edit(latest)
		return kube.Update(ctx, latest)
	}).Should(Succeed())
}

func updateStatus[T client.Object](object T, edit func(T)) {
	GinkgoHelper()
	Eventually(func() error {
		latest := fresh(object)
		edit(latest)
		return kube.Status().Update(ctx, latest)
	}).Should(Succeed())
}

func remove(objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(kube.Delete(ctx, object, client.GracePeriodSeconds(0))).To(Succeed())
	}
}

func exists(object client.Object) func() bool {
	return func() bool {
		return !apierrors.IsNotFound(kube.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object)))
	}
}

func claims() []*v1.NodeClaim {
	var list v1.NodeClaimList
	Expect(kube.List(ctx, &list)).To(Succeed())
	return lo.ToSlicePtr(list.Items)
}

func nodes() []*corev1.Node {
	var list corev1.NodeList
	Expect(kube.List(ctx, &list)).To(Succeed())
	return lo.ToSlicePtr(list.Items)
}

func pods() []*corev1.Pod {
	var list corev1.PodList
	Expect(kube.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	return lo.ToSlicePtr(list.Items)
}

func held(node *corev1.Node) bool {
	return node.Spec.Unschedulable && metav1.HasAnnotation(node.ObjectMeta, model.AnnotationHeldUntil)
}

func taintsOf(node *corev1.Node) func() []string {
	return func() []string {
		return lo.Map(fresh(node).Spec.Taints, func(t corev1.Taint, _ int) string { return t.Key })
	}
}

func instanceTypes() []string {
	return lo.Map(claims(), func(claim *v1.NodeClaim, _ int) string { return claim.Labels[corev1.LabelInstanceTypeStable] })
}

// condition returns "Status/Reason", or "" for a condition that is absent.
func condition(object client.Object, kind string) func() string {
	return func() string {
		var list []metav1.Condition
		switch latest := fresh(object).(type) {
		case *v1.NodeClaim:
			list = latest.Status.Conditions
		case *v1.NodePool:
			list = latest.Status.Conditions
		}
		if found := meta.FindStatusCondition(list, kind); found != nil {
			return string(found.Status) + "/" + found.Reason
		}
		return ""
	}
}

// eventsOf returns our events about the object as "Reason: message".
func eventsOf(object client.Object) func() []string {
	return func() []string {
		var list corev1.EventList
		Expect(kube.List(ctx, &list, client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "source": "karpenter"})).To(Succeed())
		return lo.FlatMap(list.Items, func(e corev1.Event, _ int) []string {
			return slices.Repeat([]string{e.Reason + ": " + e.Message}, int(e.Count))
		})
	}
}

func classReady(status metav1.ConditionStatus, reason string) []metav1.Condition {
	return []metav1.Condition{{Type: v1.ConditionReady, Status: status, Reason: reason}}
}

func defaultClass() *FakeClass { return &FakeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}} }

var classRef = v1.NodeClassReference{Group: classVersion.Group, Kind: "FakeClass", Name: "default"}

// newPool creates a pool that keeps its empty nodes.
func newPool(name string, edits ...func(*v1.NodePool)) *v1.NodePool {
	GinkgoHelper()
	pool := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pool.Spec.Template.Spec = v1.NodeClaimTemplateSpec{NodeClassRef: classRef, Requirements: []v1.Requirement{}}
	pool.Spec.Disruption = v1.Disruption{ConsolidateAfter: v1.Never, Budgets: []v1.Budget{{Nodes: "100%"}}}
	return create(pool, edits...)
}

func only(types ...string) func(*v1.NodePool) {
	return func(pool *v1.NodePool) {
		pool.Spec.Template.Spec.Requirements = []v1.Requirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: types}}
	}
}

func consolidateAfter(span v1.Span) func(*v1.NodePool) {
	return func(pool *v1.NodePool) { pool.Spec.Disruption.ConsolidateAfter = span }
}

var gateTaint = corev1.Taint{Key: "example.com/starting", Effect: corev1.TaintEffectNoSchedule}

// gated keeps a pool's nodes from initializing until ungate is called.
func gated(pool *v1.NodePool) { pool.Spec.Template.Spec.StartupTaints = []corev1.Taint{gateTaint} }

func ungate(nodes ...*corev1.Node) {
	GinkgoHelper()
	for _, node := range nodes {
		update(node, func(node *corev1.Node) { node.Spec.Taints = lo.Without(node.Spec.Taints, gateTaint) })
	}
}

func podSpec(cpu string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{
		Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
	}}}
}

func newPod(name, cpu string, edits ...func(*corev1.Pod)) *corev1.Pod {
	GinkgoHelper()
	return create(&corev1.Pod{ObjectMeta: named(name), Spec: podSpec(cpu)}, edits...)
}

// newPods creates pods with the label app=name.
func newPods(name string, count int, cpu string, edits ...func(*corev1.Pod)) []*corev1.Pod {
	GinkgoHelper()
	return lo.Times(count, func(i int) *corev1.Pod { return newPod(fmt.Sprint(name, "-", i), cpu, append(edits, ofApp(name))...) })
}

func ofApp(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Labels = map[string]string{"app": name} }
}

func appSelector(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func boundTo(node *corev1.Node) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeName = node.Name }
}

func selecting(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
}

func doNotDisrupt(pod *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1.AnnotationDoNotDisrupt, "true")
}

func newDaemonSet(name, cpu string, edits ...func(*appsv1.DaemonSet)) *appsv1.DaemonSet {
	GinkgoHelper()
	return create(&appsv1.DaemonSet{ObjectMeta: named(name), Spec: appsv1.DaemonSetSpec{
		Selector: appSelector(name),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: appSelector(name).MatchLabels}, Spec: podSpec(cpu)},
	}}, edits...)
}

func newPDB(app string, minAvailable int) *policyv1.PodDisruptionBudget {
	GinkgoHelper()
	pdb := create(&policyv1.PodDisruptionBudget{
		ObjectMeta: named(app), Spec: policyv1.PodDisruptionBudgetSpec{Selector: appSelector(app), MinAvailable: new(intstr.FromInt(minAvailable))},
	})
	Eventually(func() int64 { return fresh(pdb).Status.ObservedGeneration }).Should(BeEquivalentTo(1))
	return pdb
}

func running() []string {
	return lo.FilterMap(pods(), func(pod *corev1.Pod, _ int) (string, bool) {
		return pod.Name, pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	})
}

// awaitUnschedulable waits until kube-scheduler has turned down every pod that has no node,
// so that one plan sees them all.
func awaitUnschedulable() {
	GinkgoHelper()
	Eventually(pods).Should(HaveEach(Satisfy(func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" || (&model.Pod{Object: pod}).Unschedulable()
	})))
}

func awaitClaim() *v1.NodeClaim {
	GinkgoHelper()
	var found []*v1.NodeClaim
	Eventually(func() []*v1.NodeClaim { found = claims(); return found }).Should(HaveLen(1))
	return found[0]
}

func awaitHeld(count int) []*corev1.Node {
	GinkgoHelper()
	Eventually(nodes).Should(And(HaveLen(count), HaveEach(Satisfy(held))))
	return nodes()
}

func awaitReleased() {
	GinkgoHelper()
	Eventually(nodes).Should(HaveEach(And(
		HaveField("Spec.Unschedulable", false), HaveField("Annotations", Not(HaveKey(model.AnnotationHeldUntil))))))
}

// runningNode starts the controller and has it launch one node for a pod named "first".
func runningNode(edits ...func(*v1.NodePool)) (*v1.NodePool, *v1.NodeClaim, *corev1.Node, *corev1.Pod) {
	GinkgoHelper()
	pool, pod := newPool("general", edits...), newPod("first", "1", ofApp("first"))
	start()
	Eventually(running).Should(ContainElement(pod.Name))
	awaitReleased()
	claim := awaitClaim()
	Eventually(condition(claim, v1.ConditionReady)).Should(Equal("True/Ready"))
	return pool, fresh(claim), nodes()[0], pod
}

func awaitNothingLeft() {
	GinkgoHelper()
	Eventually(claims).Should(BeEmpty())
	Eventually(nodes).Should(BeEmpty())
	Expect(cloud.running()).To(BeEmpty())
}

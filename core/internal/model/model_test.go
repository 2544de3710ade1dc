package model_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func TestModel(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Model")
}

func decode[T any](text string) *T {
	var value T
	lo.Must0(yaml.UnmarshalStrict([]byte(text), &value))
	return &value
}

func stateOf(objects ...runtime.Object) *model.State {
	state := model.NewState(cloudprovider.Labels{})
	for _, object := range objects {
		state.Set(object)
	}
	return state
}

func snapshotOf(objects ...runtime.Object) *model.Snapshot {
	return stateOf(objects...).Snapshot(time.Time{})
}

func pod(name, node string) *corev1.Pod {
	return decode[corev1.Pod](`{metadata: {namespace: default, name: ` + name + `, labels: {app: web}},
		spec: {nodeName: "` + node + `", containers: [{resources: {requests: {cpu: 500m}}}]}}`)
}

func startingNode() (*corev1.Node, *v1.NodeClaim) {
	return decode[corev1.Node](`{metadata: {name: node}, status: {allocatable: {cpu: 3, example.com/gpu: 0}},
			spec: {providerID: id, taints: [{key: booting, effect: NoSchedule}, {key: node.kubernetes.io/not-ready, effect: NoSchedule}, {key: batch, effect: NoSchedule}]}}`),
		decode[v1.NodeClaim](`{metadata: {name: claim}, spec: {startupTaints: [{key: booting, effect: NoSchedule}]},
			status: {providerID: id, allocatable: {cpu: 4, example.com/gpu: 1}}}`)
}

var _ = Describe("A snapshot", func() {
	It("does not change with the state, and shares the records that did not change", func() {
		state := stateOf(decode[corev1.Node]("{metadata: {name: a}}"), decode[corev1.Node]("{metadata: {name: b}}"), pod("one", "a"))
		before := state.Snapshot(time.Time{})
		state.Set(pod("two", "a"))
		state.Set(decode[corev1.Namespace]("{metadata: {name: team}}"))
		after := state.Snapshot(time.Time{})

		Expect(before.Node("a").Requested).To(HaveKeyWithValue(corev1.ResourceCPU, BeEquivalentTo(500)))
		Expect(before.Namespaces).To(BeEmpty())
		Expect(after.Node("a").Requested).To(HaveKeyWithValue(corev1.ResourceCPU, BeEquivalentTo(1000)))
		Expect(after.Node("a").Pods[0].Group).To(BeIdenticalTo(after.Node("a").Pods[1].Group))
		Expect(after.Node("b")).To(BeIdenticalTo(before.Node("b")))
	})

	It("follows a pod from pending to bound to finished", func() {
		state := stateOf(decode[corev1.Node]("{metadata: {name: a}}"), pod("one", ""))
		Expect(state.Snapshot(time.Time{}).Pending).To(HaveLen(1))
		state.Set(pod("one", "a"))
		Expect(state.Snapshot(time.Time{})).To(And(HaveField("Pending", BeEmpty()), HaveField("Nodes", ConsistOf(HaveField("Pods", HaveLen(1))))))
		finished := pod("one", "a")
		finished.Status.Phase = corev1.PodSucceeded
		state.Set(finished)
		Expect(state.Snapshot(time.Time{}).Node("a").Pods).To(BeEmpty())
	})

	It("takes a starting node for what it will become", func() {
		nodes := snapshotOf(startingNodeObjects(false)...).Nodes
		Expect(nodes).To(HaveLen(1))
		Expect(nodes[0].Allocatable).To(Equal(model.Resources{"cpu": 3000, "example.com/gpu": 1}))
		Expect(nodes[0].Taints).To(ConsistOf(HaveField("Key", "batch")))
	})

	It("takes an initialized node as it is", func() {
		node := snapshotOf(startingNodeObjects(true)...).Node("node")
		Expect(node.Allocatable).To(Equal(model.Resources{"cpu": 3000, "example.com/gpu": 0}))
		Expect(node.Taints).To(HaveLen(3))
	})

	It("counts down a held node's seats, and forgets them once the hold ends", func() {
		node, claim := startingNode()
		seat := snapshotOf(pod("one", "")).Pending[0].Seat
		claim.Annotations = map[string]string{model.AnnotationForecast: `{"version":1,"seats":{"` + seat + `":3}}`}
		node.Labels, node.Annotations = map[string]string{v1.LabelInitialized: "true"}, map[string]string{model.AnnotationHeldUntil: "2030-01-01T00:00:00Z"}
		Expect(snapshotOf(node, claim, pod("one", "node")).Node("node").Seats).To(BeEmpty())
		node.Spec.Unschedulable = true
		Expect(snapshotOf(node, claim, pod("one", "node")).Node("node").Seats).To(Equal(map[string]int{seat: 2}))
	})

	DescribeTable("sizes a daemon",
		func(generation string, want int) {
			set := decode[appsv1.DaemonSet](`{metadata: {namespace: default, name: agent, annotations: {deprecated.daemonset.template.generation: "2"}},
				spec: {template: {spec: {containers: [{resources: {limits: {cpu: 800m}}}]}}}}`)
			running := pod("agent-1", "a")
			running.Labels["pod-template-generation"] = generation
			running.OwnerReferences = decode[corev1.Pod]("{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent}]}}").OwnerReferences
			Expect(snapshotOf(set, running).Daemons[0].Group.Requests[corev1.ResourceCPU]).To(BeEquivalentTo(want))
		},
		Entry("by its newest pod, which shows what admission did", "2", 500),
		Entry("by its template, limits standing in for requests, if that has grown since", "1", 800),
	)
})

func startingNodeObjects(initialized bool) []runtime.Object {
	node, claim := startingNode()
	if initialized {
		node.Labels = map[string]string{v1.LabelInitialized: "true"}
	}
	return []runtime.Object{node, claim}
}

var _ = It("Amounts stop at a ceiling and never overflow", func() {
	huge := model.ResourcesOf(corev1.ResourceList{"cpu": resource.MustParse("1e30"), "memory": resource.MustParse("-1")})
	huge.Add(huge, 1<<30)
	Expect(huge).To(Equal(model.Resources{"cpu": model.MaxAmount, "memory": 0}))
})

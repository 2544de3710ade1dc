package view_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

func demand(which view.Pending, objects ...runtime.Object) []*model.Pod {
	_, pods := view.Demand(load(input(objects...)).Snapshot, which)
	return pods
}

func refused(name string, ago time.Duration) *corev1.Pod {
	pod := replica(name, "")
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(noon.Add(-ago))}}
	return pod
}

var _ = DescribeTable("A pod that its scheduler has yet to judge",
	func(which view.Pending, scheduler string, sinceRefusal time.Duration, planned int) {
		newcomer := replica("new", "")
		newcomer.Spec.SchedulerName = scheduler
		Expect(demand(which, refused("old", sinceRefusal), newcomer)).To(HaveLen(planned))
	},
	Entry("is planned with one that was just refused", view.Refused, "", time.Second, 2),
	Entry("is not planned because another has never fitted", view.Refused, "", time.Hour, 1),
	Entry("is not planned because another scheduler refuses", view.Refused, "volcano", time.Second, 1),
	Entry("is always planned by a command", view.AllPending, "", time.Hour, 2),
)

var _ = It("A buffer's placeholders need a node", func() {
	w := load(input(object[v1beta1.CapacityBuffer]("spare", "spec: {replicas: 3, podTemplateRef: {name: shape}}"), object[corev1.PodTemplate]("shape", oneCPU)))
	_, pods := view.Demand(w.Snapshot, view.Refused)
	Expect(pods).To(ConsistOf(HaveField("Count", 3)))
	Expect(w.WorkloadOf(pods[0])).To(Equal("default/spare" + view.BufferSuffix))
})

var _ = DescribeTableSubtree("A pod on a deleting node,", func(which view.Pending) {
	var (
		node  *corev1.Node
		claim *v1.NodeClaim
		pod   *corev1.Pod
	)
	BeforeEach(func() {
		node, pod = Bought("a", "default", "m4"), replica("one", "a")
		claim = ClaimOf(node)
		claim.DeletionTimestamp = &metav1.Time{Time: noon}
	})

	It("needs another", func() {
		Expect(demand(which, node, claim, pod)).To(HaveLen(1))
	})
	It("needs none while the node is only tainted", func() {
		claim.DeletionTimestamp, node.Spec.Taints = nil, []corev1.Taint{model.DisruptedTaint}
		Expect(demand(which, node, claim, pod)).To(BeEmpty())
	})
	It("needs none if its PDB will never let it go", func() {
		Expect(demand(which, node, claim, pod, object[policyv1.PodDisruptionBudget]("web", "spec: {maxUnavailable: 0, selector: {}}"))).To(BeEmpty())
	})
	It("needs none while a move is trusted to have found it a place", func() {
		record := move.Record{ID: "1", Remove: []string{"a"}, Step: move.Draining, Deadline: noon.Add(time.Minute)}
		record.Put(claim)
		Expect(demand(which, node, claim, pod)).To(BeEmpty())
		record.Deadline = noon
		record.Put(claim)
		Expect(demand(which, node, claim, pod)).To(HaveLen(1))
	})
	It("needs room for what it had before it was shrunk in place", func() {
		pod.Generation = 2
		web := object[appsv1.Deployment]("web", "metadata: {uid: web}, spec: {"+strings.Replace(oneCPU, "cpu: 1", "cpu: 3", 1)+"}")
		Expect(demand(which, node, claim, pod, web)).To(ConsistOf(HaveField("Group.Requests", HaveKeyWithValue(corev1.ResourceCPU, int64(3000)))))
	})
},
	Entry("for the controller,", view.Refused),
	Entry("for a command,", view.AllPending),
)

package binding_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var _ = Describe("A holder", func() {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var (
		holder  *binding.Holder
		node    *corev1.Node
		claim   *v1.NodeClaim
		others  Cluster
		outcome binding.Outcome
		ours    bool
	)
	snapshot := func(now time.Time) *model.Snapshot {
		return others.Plus(node.DeepCopy(), claim.DeepCopy()).State().Snapshot(now)
	}
	// pass returns the number of bindings and the writes of a pass so many seconds after the start.
	pass := func(second int) (int, binding.Writes) {
		outcome.Now = start.Add(time.Duration(second) * time.Second)
		pass := holder.Begin(snapshot(outcome.Now), func(*corev1.Node) bool { return ours })
		return len(pass.Bindings), holder.End(pass, outcome)
	}
	releases := func(second int) bool {
		_, writes := pass(second)
		return len(writes.Release) > 0
	}

	// The node has a seat for the one pending pod. It registered at the start, and is held and initialized.
	BeforeEach(func() {
		holder = &binding.Holder{Enabled: true, Timing: binding.HoldTiming{
			Hold: 3 * time.Minute, HoldInitialized: 15 * time.Second, HoldDaemons: time.Minute, DaemonStall: time.Minute, FirstBinding: 15 * time.Second,
		}}
		others, ours = Given().And(Web(1, "")), true
		outcome = binding.Outcome{InFlight: func(string) bool { return false }, Moving: func(*model.Node) bool { return false }}
		node = Bought("new", "default", "c4")
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
		binding.Hold(node, start)
		claim = ClaimOf(node)
		forecast := model.Forecast{Seats: map[string]int{others.State().Snapshot(start).Pending[0].Seat: 1}}
		claim.Annotations = map[string]string{model.AnnotationForecast: forecast.Encode()}
		claim.Status.Conditions = append(claim.Status.Conditions, metav1.Condition{Type: v1.ConditionRegistered, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(start)})
	})

	DescribeTable("wants a node held",
		func(want bool, change func()) {
			change()
			Expect(holder.Wants(claim, start, func() *model.Snapshot { return snapshot(start) })).To(Equal(want))
		},
		Entry("for a pending pod with a seat there", true, func() {}),
		Entry("for such a pod on a departing node", true, func() {
			old := Node("old", "a", 4)
			old.Spec.Taints = []corev1.Taint{model.DisruptedTaint}
			others = Given(old).And(Web(1, "").On("old"))
		}),
		Entry("not for other pods", false, func() { others = Given().And(Pods("db", 1, "cpu: 1", "")) }),
		Entry("not if it has no seats", false, func() { claim.Annotations = nil }),
		Entry("not with seating off", false, func() { holder.Enabled = false }),
	)

	It("takes one snapshot a second for the nodes that register", func() {
		snapshots := 0
		for _, after := range []time.Duration{0, time.Second, 2 * time.Second} {
			holder.Wants(claim, start.Add(after), func() *model.Snapshot { snapshots++; return snapshot(start.Add(after)) })
		}
		Expect(snapshots).To(Equal(2))
	})

	It("binds the pod, and releases the node only once the watch has shown that", func() {
		bound, writes := pass(0)
		Expect(bound).To(Equal(1))
		Expect(writes.Release).To(BeEmpty())
		others, outcome.InFlight = Given().And(Web(1, "").On("new")), func(string) bool { return true }
		Expect(releases(1)).To(BeFalse())
		outcome.InFlight = func(string) bool { return false }
		Expect(releases(2)).To(BeTrue())
	})

	It("releases the node at once if its binding is denied", func() {
		outcome.Denied = true
		Expect(releases(0)).To(BeTrue())
	})

	DescribeTable("binds to a node whose cordon kube-controller-manager has not answered",
		func(second, want int) {
			node.Spec.Taints = nil
			bound, writes := pass(second)
			Expect(bound).To(Equal(want))
			Expect(writes.Release).To(BeEmpty())
		},
		Entry("nothing at first, since it would delete the pod", 14, 0),
		Entry("in the end", 15, 1),
	)

	It("says that the node awaits daemons until a pass finds their pods on it", func() {
		others = Given(DaemonSet("agent", "cpu: 1", ""))
		Expect(releases(0)).To(BeFalse())
		Expect(holder.AwaitsDaemons(snapshot(start).Node("new"))).To(BeTrue())
		others = others.And(Pods("agent", 1, "cpu: 1", "").On("new").With(func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent"}}
		}))
		Expect(releases(1)).To(BeTrue())
		Expect(holder.AwaitsDaemons(snapshot(start).Node("new"))).To(BeFalse())
	})

	It("keeps the node for its move, and renews the lease shortly before it ends", func() {
		others, outcome.Moving = Given(), func(*model.Node) bool { return true }
		_, writes := pass(25)
		Expect(writes).To(Equal(binding.Writes{Lease: 30 * time.Second}))
		_, writes = pass(26)
		Expect(writes.Renew).To(HaveLen(1))
		binding.Renew(node, outcome.Now.Add(writes.Lease))
		_, writes = pass(27)
		Expect(writes.Renew).To(BeEmpty())
	})

	notReady := func() {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	}
	DescribeTable("binds nothing, and",
		func(second int, released bool, change func()) {
			change()
			bound, writes := pass(second)
			Expect(bound).To(BeZero())
			Expect(writes.Renew).To(BeEmpty())
			Expect(writes.Release).To(HaveLen(lo.Ternary(released, 1, 0)))
		},
		Entry("releases the node with seating off", 0, true, func() { holder.Enabled = false }),
		Entry("releases one that someone has uncordoned", 0, true, func() { node.Spec.Unschedulable = false }),
		Entry("releases one that someone else has cordoned", 0, true, func() { node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}} }),
		Entry("releases one with a deadline that it would not write", 0, true, func() { binding.Renew(node, start.Add(time.Hour)) }),
		Entry("keeps one that is not ready until its deadline", 29, false, notReady),
		Entry("releases it then", 30, true, notReady),
		Entry("keeps one whose NodeClaim is being deleted", 60, false, func() { claim.DeletionTimestamp = &metav1.Time{Time: start} }),
		Entry("releases it once it is tainted", 0, true, func() {
			node.DeletionTimestamp, node.Spec.Taints = &metav1.Time{Time: start}, []corev1.Taint{model.DisruptedTaint}
		}),
		Entry("leaves alone another provider's node", 60, false, func() { ours = false }),
		Entry("leaves alone a node that has been released", 60, false, func() { binding.Release(node) }),
	)

	It("does not mark a released node again by renewing it", func() {
		binding.Release(node)
		binding.Renew(node, start)
		Expect(binding.Marked(node)).To(BeFalse())
		Expect(node.Spec.Unschedulable).To(BeFalse())
	})
})

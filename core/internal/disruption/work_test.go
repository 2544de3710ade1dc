package disruption_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

func bare(p *corev1.Pod) { p.OwnerReferences = nil }

// safeWorld has the controller's default settings.
func safeWorld() *world {
	w := newWorld(1, catalogOf(m5))
	w.in.SuccessorTimeout, w.in.OutageCost = lifecycle.DefaultSuccessorTimeout, disruption.DefaultOutageCost
	return w
}

// deploy returns a Deployment's app, with pods that are ready and ask for that much CPU.
func (w *world) deploy(name string, replicas int32, milliCPU int64, edits ...func(*appsv1.Deployment)) *app {
	a := newApp(name, milliCPU, 256, podtest.OfDeployment(name), podtest.Ready)
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	deployment.Spec.Replicas, deployment.Spec.Template.Spec = &replicas, *a.template.Spec.DeepCopy()
	for _, edit := range edits {
		edit(deployment)
	}
	w.state.Set(deployment)
	return a
}

func (w *world) editPod(r *replica, edits ...edit) {
	r.pod = r.pod.DeepCopy()
	for _, edit := range edits {
		edit(r.pod)
	}
	w.state.Set(r.pod)
}

var _ = Describe("A saving", func() {
	// An m5.large would save $0.096 of the m5.xlarge's $0.192 an hour.
	DescribeTable("and a pod that has work to lose",
		func(job *batchv1.Job, want OmegaMatcher, edits ...edit) {
			w := safeWorld()
			w.state.Set(job)
			m := w.add("m5.xlarge", cpus(1000, edits...))
			Expect(w.stay(m)).To(want)
		},
		Entry("spares a bare pod", podtest.Job(6), because(disruption.LosesWork, "no controller"), bare),
		Entry("evicts one that is safe to evict", podtest.Job(6), BeZero(), bare, podtest.Annotated(lifecycle.AnnotationSafeToEvict, "true")),
		Entry("spares a bare pod that claims to cost nothing", podtest.Job(6), because(disruption.LosesWork, "no controller"), bare, podtest.Annotated(corev1.PodDeletionCost, "-2147483647")),
		Entry("spares a Job that would fail", podtest.Job(0), because(disruption.LosesWork, "backoffLimit"), podtest.OfJob(time.Second)),
		Entry("evicts a Job's pod that has only begun", podtest.Job(6), BeZero(), podtest.OfJob(time.Minute)),
		Entry("spares one whose work is worth more", podtest.Job(6), because(disruption.LosesWork, "30m0s of work"), podtest.OfJob(30*time.Minute)),
		Entry("spares one whose work is worth more than the node", podtest.Job(6), because(disruption.LosesWork, "2h0m0s of work"), podtest.OfJob(2*time.Hour)),
	)

	It("is called off for work that has been done while the replacement started", func() {
		w := safeWorld()
		w.state.Set(podtest.Job(6))
		w.add("m5.xlarge", cpus(1000, podtest.OfJob(24*time.Minute)))
		id := w.begin(w.plan().Moves[0]).ID
		w.in.Underway[0].Saving = 0.096
		w.join(w.machines[1])
		Expect(disruption.Confirm(context.Background(), w.input(), id)).To(BeNil())
		w.now = w.now.Add(9 * time.Minute)
		Expect(disruption.Confirm(context.Background(), w.input(), id)).To(HaveField("Code", disruption.LosesWork))
	})

	It("evicts them all in a pool that opts out", func() {
		w := safeWorld()
		w.pool.Annotations = map[string]string{lifecycle.AnnotationProtectWork: "false"}
		w.add("m5.xlarge", append(cpus(500, bare), cpus(600, podtest.OfJob(2*time.Hour))...))
		Expect(told(w.plan())).To(ConsistOf("Underutilized: m5.xlarge > m5.large"))
	})

	DescribeTable("and a single replica",
		func(typeName string, want OmegaMatcher, edits ...func(*appsv1.Deployment)) {
			w := safeWorld()
			Expect(w.stay(w.add(typeName, times(1, w.deploy("db", 1, 1000, edits...))))).To(want)
		},
		Entry("moves one that can surge", "m5.xlarge", BeZero()),
		Entry("spares one that cannot", "m5.xlarge", because(disruption.SingleReplica, "Recreate"), recreated),
		Entry("takes it down for more than a dollar an hour", "m5.8xlarge", BeZero(), recreated),
	)

	It("does not take a single replica down on the strength of another node's saving", func() {
		w := safeWorld()
		m := w.add("m5.xlarge", times(1, w.deploy("db", 1, 1000, recreated)))
		w.add("m5.8xlarge", times(2, w.deploy("web", 2, 1500)))
		result := w.plan()
		Expect(result.Moves).To(HaveLen(1))
		Expect(result.Stays).To(HaveKey(m.claim.Name))
	})

	It("waits for a workload that is short of replicas, where drift goes on", func() {
		w := safeWorld()
		a := w.deploy("web", 3, 300)
		m := w.add("m5.xlarge", times(3, a))
		w.editPod(w.replicas[a][0], podtest.Readiness(corev1.ConditionFalse, time.Hour), func(p *corev1.Pod) { p.CreationTimestamp.Time = now.Add(-time.Hour) })
		Expect(w.stay(m)).To(because(disruption.ShortOfReplicas, "Deployment shop/web has 2 of its 3 replicas available"))
		w.drift(m)
		Expect(told(w.plan())).To(ConsistOf("Drifted: m5.xlarge > m5.large"))
	})

	DescribeTable("is planned for a pod's successor",
		func(generation int64, moves int) {
			w := safeWorld()
			a := w.deploy("web", 1, 6000)
			w.add("m5.2xlarge", times(1, a))
			w.editPod(w.replicas[a][0], func(p *corev1.Pod) {
				p.Generation, p.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = generation, resource.MustParse("1")
			})
			Expect(w.plan().Moves).To(HaveLen(moves))
		},
		Entry("which is as large as its template if it was shrunk in place", int64(2), 0),
		Entry("which is as small as it is if admission made it so", int64(1), 1),
	)
})

var _ = Describe("A drifted node that waits for a pod to finish", func() {
	waiting := func(edits ...edit) (*world, *machine) {
		w := safeWorld()
		m := w.add("m5.xlarge", cpus(1000, edits...))
		w.drift(m)
		return w, m
	}
	cordon := func(w *world, m *machine) {
		w.editNode(m, func(n *corev1.Node) {
			n.Spec.Unschedulable, n.Annotations = true, map[string]string{model.AnnotationClosed: "true"}
		})
	}

	DescribeTable("takes no new pods",
		func(e edit) {
			w, m := waiting(e)
			Expect(w.plan()).To(And(HaveField("Moves", BeEmpty()), HaveField("Close", HaveKey(m.claim.Name))))
		},
		Entry("for a bare pod", bare),
		Entry("for do-not-disrupt", podtest.Protected("true")),
	)

	DescribeTable("is open",
		func(c change) {
			w, m := waiting(bare)
			cordon(w, m)
			Expect(w.plan().Close).To(HaveLen(1))
			c(w, m)
			Expect(w.plan().Close).To(BeEmpty())
		},
		Entry("in a pool that opts out", func(w *world, _ *machine) {
			w.pool.Annotations = map[string]string{disruption.AnnotationCloseDrifted: "false"}
		}),
		Entry("in a pause", func(w *world, _ *machine) { w.pause() }),
		Entry("while the budget is closed", func(w *world, _ *machine) { w.budget("0") }),
		Entry("while new nodes are broken", func(w *world, _ *machine) { w.breakNewNodes() }),
		Entry("if it is itself not to be disrupted", func(w *world, m *machine) { w.annotate(m, v1.AnnotationDoNotDisrupt, "true") }),
		Entry("once it is no longer drifted", func(w *world, m *machine) {
			w.editClaim(m, func(c *v1.NodeClaim) { c.Status.Conditions = c.Status.Conditions[:1] })
		}),
		Entry("for a pod that a limit keeps from a new node", func(w *world, _ *machine) {
			w.pool.Spec.Limits = map[corev1.ResourceName]resource.Quantity{corev1.ResourceCPU: resource.MustParse("4")}
			w.run(newApp("late", 500, 256, unschedulable), nil)
		}),
		Entry("for a pod that has long waited for one", func(w *world, _ *machine) {
			w.run(newApp("late", 500, 256, unschedulable), nil)
			w.now = w.now.Add(6 * time.Minute)
		}),
	)

	It("stays closed to a pod that will get a new node, and once its pod has finished", func() {
		w, m := waiting(bare)
		cordon(w, m)
		w.run(newApp("late", 500, 256, unschedulable), nil)
		w.remove(w.on(m)[0])
		w.in.BackOff = map[string]time.Time{m.claim.Name: now.Add(time.Minute)}
		Expect(w.plan().Close).To(HaveKey(m.claim.Name))
	})

	It("is replaced, and not closed, if a grace period bounds the wait", func() {
		w, m := waiting(bare)
		w.giveGracePeriod(m)
		result := lo.Must(disruption.Plan(context.Background(), w.input()))
		Expect(result.Moves).To(ConsistOf(HaveField("Add", BeEmpty())), "the pod has until the deadline, and needs no room")
		Expect(result.Close).To(BeEmpty())
	})
})

func unschedulable(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
}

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
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func bare(p *corev1.Pod) { p.OwnerReferences = nil }

func ofJob(age time.Duration) edit {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "report"}}
		p.Status.StartTime = new(metav1.NewTime(now.Add(-age)))
	}
}

func onEviction(action batchv1.PodFailurePolicyAction) batchv1.PodFailurePolicyRule {
	return batchv1.PodFailurePolicyRule{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}}}
}

func onExit(action batchv1.PodFailurePolicyAction, operator batchv1.PodFailurePolicyOnExitCodesOperator, codes ...int32) batchv1.PodFailurePolicyRule {
	return batchv1.PodFailurePolicyRule{Action: action, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: codes}}
}

func jobWith(backoffLimit int32, rules ...batchv1.PodFailurePolicyRule) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "report"},
		Spec:       batchv1.JobSpec{BackoffLimit: &backoffLimit, PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: rules}},
	}
}

var _ = DescribeTable("A pod's work is lost for good",
	func(p *corev1.Pod, job *batchv1.Job, want string) {
		why := disruption.Irreplaceable(p, job, nil, now)
		Expect(why).To(lo.Ternary(want == "", BeEmpty(), HaveSuffix(want)))
	},
	Entry("if it has no owner", pod("shell"), nil, "no controller to make it again"),
	Entry("not if it is a replica", web(0), nil, ""),
	Entry("not if it was released by a surge", web(0, released), nil, ""),
	Entry("not if it is another project's daemon", pod("agent", ownedBy("apps.kruise.io/v1alpha1", "DaemonSet")), nil, ""),
	Entry("if another controller runs it to completion",
		pod("step", ownedBy("argoproj.io/v1alpha1", "Workflow"), func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }), nil, "run it again"),
	Entry("if its Job is not known", pod("p", ofJob(0)), nil, "run it again"),
	Entry("not if its Job has retries left", pod("p", ofJob(0)), &batchv1.Job{Status: batchv1.JobStatus{Failed: 5}}, ""),
	Entry("if it has used them up", pod("p", ofJob(0)), &batchv1.Job{Status: batchv1.JobStatus{Failed: 6}}, "backoffLimit"),
	Entry("if it runs more pods than it has retries", pod("p", ofJob(0)), &batchv1.Job{Status: batchv1.JobStatus{Active: 7}}, "backoffLimit"),
	Entry("if it allows none", pod("p", ofJob(0)), jobWith(0), "backoffLimit"),
	Entry("not if it ignores evictions", pod("p", ofJob(0)), jobWith(0, onEviction(batchv1.PodFailurePolicyActionIgnore)), ""),
	Entry("if it fails on one", pod("p", ofJob(0)), jobWith(6, onEviction(batchv1.PodFailurePolicyActionFailJob)), "podFailurePolicy"),
	Entry("if it fails on the exit code first", pod("p", ofJob(0)), jobWith(6,
		onExit(batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyOnExitCodesOpNotIn, 42), onEviction(batchv1.PodFailurePolicyActionIgnore)), "podFailurePolicy"),
	Entry("not if it fails on another code", pod("p", ofJob(0)), jobWith(6, onExit(batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyOnExitCodesOpIn, 42)), ""),
	Entry("if its index has no retry left", pod("p", ofJob(0), annotated(batchv1.JobIndexFailureCountAnnotation, "1")),
		&batchv1.Job{Spec: batchv1.JobSpec{BackoffLimitPerIndex: new(int32(1))}}, "backoffLimitPerIndex"),
	Entry("not if its index has one", pod("p", ofJob(0)),
		&batchv1.Job{Spec: batchv1.JobSpec{BackoffLimitPerIndex: new(int32(1))}, Status: batchv1.JobStatus{Active: 50}}, ""),
	Entry("if a second attempt would pass its deadline", pod("p", ofJob(31*time.Minute)), &batchv1.Job{
		Spec: batchv1.JobSpec{ActiveDeadlineSeconds: new(int64(3600))}, Status: batchv1.JobStatus{StartTime: new(metav1.NewTime(now.Add(-31 * time.Minute)))},
	}, "activeDeadlineSeconds"),
)

// safeWorld has the controller's default settings.
func safeWorld() *world {
	w := newWorld(1, catalogOf(m5))
	w.in.Settings, w.in.AllWorkloads = lo.Must(disruption.Choices{}.Settings(fit.Policy{})), true
	return w
}

// deploy returns a Deployment's app, with pods that are ready and ask for that much CPU.
func (w *world) deploy(name string, replicas int32, milliCPU int64, edits ...func(*appsv1.Deployment)) *app {
	a := newApp(name, milliCPU, 256, ofDeployment(name), ready)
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
		Entry("spares a bare pod", jobWith(6), because(disruption.LosesWork, "no controller"), bare),
		Entry("evicts one that is safe to evict", jobWith(6), BeZero(), bare, annotated(disruption.AnnotationSafeToEvict, "true")),
		Entry("spares a bare pod that claims to cost nothing", jobWith(6), because(disruption.LosesWork, "no controller"), bare, annotated(corev1.PodDeletionCost, "-2147483647")),
		Entry("spares a Job that would fail", jobWith(0), because(disruption.LosesWork, "backoffLimit"), ofJob(time.Second)),
		Entry("evicts a Job's pod that has only begun", jobWith(6), BeZero(), ofJob(time.Minute)),
		Entry("spares one whose work is worth more", jobWith(6), because(disruption.LosesWork, "30m0s of work"), ofJob(30*time.Minute)),
		Entry("spares one whose work is worth more than the node", jobWith(6), because(disruption.LosesWork, "2h0m0s of work"), ofJob(2*time.Hour)),
	)

	It("is called off for work that has been done while the replacement started", func() {
		w := safeWorld()
		w.state.Set(jobWith(6))
		w.add("m5.xlarge", cpus(1000, ofJob(24*time.Minute)))
		id := w.begin(w.plan().Moves[0]).ID
		w.in.Underway[0].Saving = 0.096
		w.join(w.machines[1])
		Expect(disruption.Confirm(context.Background(), w.input(), id)).To(BeNil())
		w.now = w.now.Add(9 * time.Minute)
		Expect(disruption.Confirm(context.Background(), w.input(), id)).To(HaveField("Code", disruption.LosesWork))
	})

	It("evicts them all in a pool that opts out", func() {
		w := safeWorld()
		w.pool.Annotations = map[string]string{disruption.AnnotationProtectWork: "false"}
		w.add("m5.xlarge", append(cpus(500, bare), cpus(600, ofJob(2*time.Hour))...))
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
		w.editPod(w.replicas[a][0], readiness(corev1.ConditionFalse, time.Hour), func(p *corev1.Pod) { p.CreationTimestamp.Time = now.Add(-time.Hour) })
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
		Entry("for do-not-disrupt", protected("true")),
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
		Entry("in a pause", func(w *world, _ *machine) { w.in.Paused = map[string]bool{w.pool.Name: true} }),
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
		w.in.Resting = map[string]time.Time{m.claim.Name: now.Add(time.Minute)}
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

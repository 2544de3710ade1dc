package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

func onEviction(action batchv1.PodFailurePolicyAction) batchv1.PodFailurePolicyRule {
	return batchv1.PodFailurePolicyRule{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}}}
}

func onExit(action batchv1.PodFailurePolicyAction, operator batchv1.PodFailurePolicyOnExitCodesOperator, codes ...int32) batchv1.PodFailurePolicyRule {
	return batchv1.PodFailurePolicyRule{Action: action, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: codes}}
}

var _ = DescribeTable("A pod's work is lost for good",
	func(p *corev1.Pod, job *batchv1.Job, want string) {
		record := &model.Pod{Object: p, Workload: model.WorkloadOf(p)}
		snap, node := &model.Snapshot{Now: now, Workloads: map[model.Owner]*model.Workload{record.Workload: {Job: job}}}, &model.Node{Pods: []*model.Pod{record}}
		Expect(lifecycle.LosesWork(snap, node)).To(Equal(want != ""))
		Expect(lifecycle.IrreplaceableOn(snap, node, record).String()).To(lo.Ternary(want == "", BeEmpty(), HaveSuffix(want)))
	},
	Entry("if it has no owner", pod("shell"), nil, "no controller to make it again"),
	Entry("not if it is a replica", web(0), nil, ""),
	Entry("not if it was released by a surge", web(0, released), nil, ""),
	Entry("not if it is another project's daemon", pod("agent", ownedBy("apps.kruise.io/v1alpha1", "DaemonSet")), nil, ""),
	Entry("if another controller runs it to completion",
		pod("step", ownedBy("argoproj.io/v1alpha1", "Workflow"), func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever }), nil, "run it again"),
	Entry("if its Job is not known", pod("p", podtest.OfJob(0)), nil, "run it again"),
	Entry("not if its Job has retries left", pod("p", podtest.OfJob(0)), &batchv1.Job{Status: batchv1.JobStatus{Failed: 5}}, ""),
	Entry("if it has used them up", pod("p", podtest.OfJob(0)), &batchv1.Job{Status: batchv1.JobStatus{Failed: 6}}, "backoffLimit"),
	Entry("if it runs more pods than it has retries", pod("p", podtest.OfJob(0)), &batchv1.Job{Status: batchv1.JobStatus{Active: 7}}, "backoffLimit"),
	Entry("if it allows none", pod("p", podtest.OfJob(0)), podtest.Job(0), "backoffLimit"),
	Entry("not if it ignores evictions", pod("p", podtest.OfJob(0)), podtest.Job(0, onEviction(batchv1.PodFailurePolicyActionIgnore)), ""),
	Entry("if it fails on one", pod("p", podtest.OfJob(0)), podtest.Job(6, onEviction(batchv1.PodFailurePolicyActionFailJob)), "podFailurePolicy"),
	Entry("if it fails on the exit code first", pod("p", podtest.OfJob(0)), podtest.Job(6,
		onExit(batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyOnExitCodesOpNotIn, 42), onEviction(batchv1.PodFailurePolicyActionIgnore)), "podFailurePolicy"),
	Entry("not if it fails on another code", pod("p", podtest.OfJob(0)), podtest.Job(6, onExit(batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyOnExitCodesOpIn, 42)), ""),
	Entry("if its index has no retry left", pod("p", podtest.OfJob(0), podtest.Annotated(batchv1.JobIndexFailureCountAnnotation, "1")),
		&batchv1.Job{Spec: batchv1.JobSpec{BackoffLimitPerIndex: new(int32(1))}}, "backoffLimitPerIndex"),
	Entry("not if its index has one", pod("p", podtest.OfJob(0)),
		&batchv1.Job{Spec: batchv1.JobSpec{BackoffLimitPerIndex: new(int32(1))}, Status: batchv1.JobStatus{Active: 50}}, ""),
	Entry("if a second attempt would pass its deadline", pod("p", podtest.OfJob(31*time.Minute)), &batchv1.Job{
		Spec: batchv1.JobSpec{ActiveDeadlineSeconds: new(int64(3600))}, Status: batchv1.JobStatus{StartTime: new(metav1.NewTime(now.Add(-31 * time.Minute)))},
	}, "activeDeadlineSeconds"),
)

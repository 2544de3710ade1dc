package lifecycle

import (
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// AnnotationProtectWork, if "false" on a NodePool, has its bare pods and Jobs' pods evicted like any others.
const AnnotationProtectWork = "dovetail.sh/protect-work"

// AnnotationSafeToEvict is Cluster Autoscaler's. "true" on a pod says that it has no work to lose,
// and "false" blocks consolidation.
const AnnotationSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// defaultBackoffLimit is what the API server gives a Job that sets none.
const defaultBackoffLimit = 6

// evictionExitCodes are those of a container that SIGKILL or SIGTERM has ended.
var evictionExitCodes = []int32{137, 143}

// irreplaceable says, as a clause about the pod, why nothing would take up its work after an
// eviction. job is the pod's, or nil if that is not known. The pool may be nil.
func irreplaceable(pod *corev1.Pod, job *batchv1.Job, pool *v1.NodePool, now time.Time) *Reason {
	switch workload := model.WorkloadOf(pod); {
	case !MindsWork(pod, pool):
	case workload == model.Owner{}:
		if len(pod.OwnerReferences) == 0 {
			return &Reason{NoController, "has no controller to make it again"}
		}
	case !model.RunsToCompletion(pod, workload):
	case job == nil:
		return reasonf(UnknownJob, "runs to completion, and %s is not known to run it again", workload)
	default:
		if field, fails := failsBy(job, pod, now); fails {
			return reasonf(FailsJob, "would fail %s by its %s", workload, field)
		}
	}
	return nil
}

// MindsWork reports whether what the pod has done counts against its eviction.
func MindsWork(pod *corev1.Pod, pool *v1.NodePool) bool {
	return pod.DeletionTimestamp == nil && pod.Annotations[AnnotationSafeToEvict] != "true" && (pool == nil || pool.Annotations[AnnotationProtectWork] != "false")
}

// drainSparesWork reports whether the drain of the NodeClaim, which may be nil, leaves irreplaceable
// pods until its deadline, as it does those with do-not-disrupt. A move's does, if it has a deadline.
func drainSparesWork(claim *v1.NodeClaim) bool {
	return claim != nil && isTrue(claim, v1.ConditionDisruptionReason) && !Deadline(claim).IsZero()
}

// failsBy names the field by which the Job could fail if the pod were evicted, if there is one.
func failsBy(job *batchv1.Job, pod *corev1.Pod, now time.Time) (field string, fails bool) {
	spec := &job.Spec
	if spec.ActiveDeadlineSeconds != nil && job.Status.StartTime != nil {
		// The next attempt takes at least as long as this one has.
		if needed := now.Sub(job.Status.StartTime.Time) + WorkDone(pod, now); needed.Seconds() >= float64(*spec.ActiveDeadlineSeconds) {
			return "activeDeadlineSeconds", true
		}
	}
	switch actionOnEviction(spec.PodFailurePolicy) {
	case batchv1.PodFailurePolicyActionIgnore:
		return "", false
	case batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionFailIndex:
		return "podFailurePolicy", true
	}
	if spec.BackoffLimitPerIndex != nil {
		if failures, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation]); failures >= int(*spec.BackoffLimitPerIndex) {
			return "backoffLimitPerIndex", true
		}
		if spec.BackoffLimit == nil {
			return "", false
		}
	}
	// One move, or several at once, may evict all the pods that it runs.
	if int64(job.Status.Failed)+int64(max(job.Status.Active, 1)) > int64(lo.FromPtrOr(spec.BackoffLimit, defaultBackoffLimit)) {
		return "backoffLimit", true
	}
	return "", false
}

// actionOnEviction returns the action of the first rule that an evicted pod meets. A container may
// exit with any code, so a rule on exit codes is believed only if it fails the Job.
func actionOnEviction(policy *batchv1.PodFailurePolicy) batchv1.PodFailurePolicyAction {
	for _, rule := range lo.FromPtr(policy).Rules {
		if slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
			return c.Type == corev1.DisruptionTarget && (c.Status == "" || c.Status == corev1.ConditionTrue)
		}) {
			return rule.Action
		}
		fails := rule.Action == batchv1.PodFailurePolicyActionFailJob || rule.Action == batchv1.PodFailurePolicyActionFailIndex
		if codes := rule.OnExitCodes; fails && codes != nil && slices.ContainsFunc(evictionExitCodes, func(code int32) bool {
			return slices.Contains(codes.Values, code) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
		}) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

// WorkDone is how long the pod has run.
func WorkDone(pod *corev1.Pod, now time.Time) time.Duration {
	if pod.Status.StartTime == nil {
		return 0
	}
	return max(now.Sub(pod.Status.StartTime.Time), 0)
}

// LosesWork reports whether a pod on the node would lose its work for good if the node went.
func LosesWork(snap *model.Snapshot, node *model.Node) bool {
	return slices.ContainsFunc(node.Pods, func(pod *model.Pod) bool { return IrreplaceableOn(snap, node, pod) != nil })
}

// IrreplaceableOn says why nothing would take up the work of a pod on the node after an eviction.
func IrreplaceableOn(snap *model.Snapshot, node *model.Node, pod *model.Pod) *Reason {
	if pod.Workload != (model.Owner{}) && !model.RunsToCompletion(pod.Object, pod.Workload) || pod.Daemon() || pod.Placeholder() {
		return nil
	}
	return irreplaceable(pod.Object, lo.FromPtr(snap.Workloads[pod.Workload]).Job, lo.FromPtr(snap.Pool(node.Pool)).NodePool, snap.Now)
}

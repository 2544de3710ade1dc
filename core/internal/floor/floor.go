// Package floor keeps some of a workload's replicas on on-demand nodes, and lets the rest run on spot.
//
//   - A floor is the least number of a workload's replicas that are to be on demand.
//   - A pinned pod was given, as it was created, a node affinity for capacity that is not interruptible.
//   - A pod's rank says when its ReplicaSet removes it: the highest goes first.
//
// kube-scheduler and the planners then keep the floor with no rule of their own. The package is pure.
package floor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

const (
	// Annotation, on a Deployment or StatefulSet or on its pod template, is how many of its replicas stay on on-demand nodes: a count, or a share such as "30%".
	Annotation = "dovetail.sh/on-demand"
	// LabelPinned is on a pod that is kept on on-demand nodes for its workload's floor.
	LabelPinned = "dovetail.sh/pinned"
	// AnnotationWaived, on a NodePool that had no on-demand node for a pinned pod, is the time until which no pod is pinned on its account.
	AnnotationWaived = "dovetail.sh/floor-waived-until"
)

// Floor is a count of replicas, or a share of them.
type Floor struct {
	amount  int
	percent bool
}

// Of reads the annotation. The zero Floor, which pins nothing, is for one that is absent or at fault.
func Of(annotations map[string]string) (Floor, error) {
	text, set := annotations[Annotation]
	if !set {
		return Floor{}, nil
	}
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	amount, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 31)
	if err != nil || percent && amount > 100 {
		return Floor{}, fmt.Errorf(`annotation %s: %.40q is neither a whole number nor a whole percentage up to 100, such as "30%%"`, Annotation, text)
	}
	return Floor{int(amount), percent}, nil
}

// HandDown copies a workload's annotation to its pod template, where it is read. It changes nothing if that is at fault.
func HandDown(workload metav1.Object, template *corev1.PodTemplateSpec) error {
	if _, err := Of(workload.GetAnnotations()); err != nil {
		return err
	}
	template.Annotations = lo.Assign(template.Annotations, lo.PickByKeys(workload.GetAnnotations(), []string{Annotation}))
	_, err := Of(template.Annotations)
	return err
}

// At returns how many of the replicas are to be on demand. A share is rounded up: 30% of 11 is 4.
func (f Floor) At(replicas int) int {
	if f.percent {
		return (f.amount*replicas + 99) / 100
	}
	return min(f.amount, replicas)
}

// pinsRank reports whether the pod of that rank is pinned, so that the first n ranks hold At(n) pinned
// pods for every n. At 30% those are the ranks 0, 3, 6, 10 and so on.
func (f Floor) pinsRank(rank int) bool { return f.At(rank+1) > f.At(rank) }

// Pins reports whether a new pod is to be pinned. A StatefulSet's goes by its ordinal, less the first.
// A Deployment's is while its revision has fewer pinned pods than the floor of all the wanted replicas,
// so a rollout starts with those.
func (f Floor) Pins(pod *corev1.Pod, firstOrdinal, replicas, pinned int) bool {
	if ordinal, err := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel]); err == nil && model.WorkloadOf(pod).Kind == model.KindStatefulSet {
		return f.pinsRank(ordinal - firstOrdinal)
	}
	return pinned < f.At(replicas)
}

// Supports reports whether workloads of the kind can have a floor.
func Supports(kind string) bool { return kind == model.KindDeployment || kind == model.KindStatefulSet }

// Pinned reports whether Pin has been applied.
func Pinned(pod metav1.Object) bool { return lo.HasKey(pod.GetLabels(), LabelPinned) }

// Counts reports whether the pod is one of its ReplicaSet's pinned replicas.
func Counts(pod *corev1.Pod) bool {
	return Pinned(pod) && pod.DeletionTimestamp == nil && !model.Finished(pod) && !model.Released(pod)
}

// steady returns the capacity types that the cloud does not take back.
func steady(keys cloudprovider.Labels) []string {
	return lo.Reject(keys.Sold(), func(capacityType string, _ int) bool { return keys.Traits(capacityType).Interruptible })
}

// Pin edits a pod that is being created, so that it requires one of the steady capacity types.
func Pin(pod *corev1.Pod, keys cloudprovider.Labels) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, LabelPinned, "true")
	onDemand := corev1.NodeSelectorRequirement{Key: v1.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: steady(keys)}
	fit.Require(&pod.Spec, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{onDemand}})
}

// PinnedCopy is Pin for a pod that is shared.
func PinnedCopy(pod *corev1.Pod, keys cloudprovider.Labels) *corev1.Pod {
	pinned := pod.DeepCopy()
	Pin(pinned, keys)
	return pinned
}

// UnpinnedCopy returns a pinned pod as it was before.
func UnpinnedCopy(pod *corev1.Pod) *corev1.Pod {
	free := pod.DeepCopy()
	delete(free.Labels, LabelPinned)
	affinity := lo.FromPtr(free.Spec.Affinity).NodeAffinity
	terms := lo.FromPtr(lo.FromPtr(affinity).RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
	for i := range terms {
		terms[i].MatchExpressions = lo.DropRight(terms[i].MatchExpressions, 1)
	}
	if len(terms) == 1 && len(terms[0].MatchExpressions)+len(terms[0].MatchFields) == 0 {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
	return free
}

// open reports whether the pool may have nodes, and has not just failed a pinned pod.
func open(pool *v1.NodePool, now time.Time) bool {
	waived, _ := time.Parse(time.RFC3339, pool.Annotations[AnnotationWaived])
	shut := lo.SomeBy([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, v1.ResourceNodes}, func(name corev1.ResourceName) bool {
		limit, set := pool.Spec.Limits[name]
		return set && limit.IsZero()
	})
	return !shut && pool.DeletionTimestamp == nil && lo.FromPtrOr(pool.Spec.Replicas, 1) > 0 && !now.Before(waived)
}

// Possible reports whether the pod has [Hosts]. Without any, a pin would keep it pending.
func Possible(pod *corev1.Pod, pools []*v1.NodePool, keys cloudprovider.Labels, now time.Time) bool {
	return len(Hosts(pod, pools, keys, now)) > 0
}

// Hosts returns the pools that, going by requirements and taints, could launch an on-demand node for the pod.
func Hosts(pod *corev1.Pod, pools []*v1.NodePool, keys cloudprovider.Labels, now time.Time) []*v1.NodePool {
	group := model.PodGroupOf(PinnedCopy(pod, keys))
	return lo.Filter(pools, func(pool *v1.NodePool, _ int) bool {
		offered := model.PoolRequirements(pool, keys)
		offered.Add(v1.LabelNodePool, requirements.New(corev1.NodeSelectorOpIn, pool.Name))
		_, barred := fit.Untolerated(pool.Spec.Template.Spec.Taints, group.Tolerations, fit.BlockingEffects)
		return !barred && open(pool, now) && slices.ContainsFunc(fit.RequiredLabels(group, keys), func(wanted requirements.Set) bool {
			return lo.EveryBy(lo.Keys(wanted), func(key string) bool {
				if !lo.HasKey(offered, key) && !keys.IsWellKnown(key) {
					return wanted[key].AllowsAbsence()
				}
				return wanted[key].Intersect(offered[key]).Satisfiable()
			})
		})
	})
}

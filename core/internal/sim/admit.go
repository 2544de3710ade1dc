package sim

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fade"
	"github.com/dovetail-autoscaler/dovetail/core/internal/floor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// admit does to a Deployment's new pod what the webhook of on-demand floors would.
func (s *simulator) admit(pod *corev1.Pod) *corev1.Pod {
	least, _ := floor.Of(pod.Annotations)
	if least == (floor.Floor{}) {
		return pod
	}
	workload, snap := model.WorkloadOf(pod), s.snapshot()
	pinned := lo.CountBy(s.kube.State.PodsOf(workload), func(sibling *corev1.Pod) bool {
		return floor.Counts(sibling) && sibling.GenerateName == pod.GenerateName
	})
	pools := lo.Map(snap.Pools, func(pool *model.Pool, _ int) *v1.NodePool { return pool.NodePool })
	if !least.Pins(pod, 0, int(*snap.Workloads[workload].Replicas), pinned) || !floor.Possible(pod, pools, snap.Labels, snap.Now) {
		return pod
	}
	pod = floor.PinnedCopy(pod, snap.Labels)
	fade.SetCost(pod, floor.LastToGo)
	return pod
}

package monitor

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// progress is how far a pod has come that was seen Pending and has not been ready yet.
type progress struct {
	// refused is when it was seen to be unschedulable, and placed when a plan first found it a place.
	refused, placed time.Time
	decided         bool
}

// trueSince returns when the pod's condition became True, if it is.
func trueSince(pod *corev1.Pod, kind corev1.PodConditionType) (time.Time, bool) {
	if pod == nil {
		return time.Time{}, false
	}
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
	if i < 0 {
		return time.Time{}, false
	}
	return pod.Status.Conditions[i].LastTransitionTime.Time, true
}

// seconds is never negative, though the two times come from different clocks.
func seconds(from, to time.Time) float64 { return max(to.Sub(from).Seconds(), 0) }

func (m *Monitor) podChanged(before, pod *corev1.Pod, live bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if pod == nil || model.Finished(pod) {
		delete(m.starting, lo.CoalesceOrEmpty(pod, before).UID)
		return
	}
	now, so := time.Now(), m.starting[pod.UID]
	if so == nil {
		if pod.Status.Phase != corev1.PodPending {
			return
		}
		so = &progress{}
		m.starting[pod.UID] = so
	}
	if so.refused.IsZero() && model.WaitsForNode(pod) {
		so.refused = now
	}
	counts := live && m.config.Detail
	_, wasBound := trueSince(before, corev1.PodScheduled)
	if at, bound := trueSince(pod, corev1.PodScheduled); bound && !wasBound && counts {
		metrics.PodBound.WithLabelValues().Observe(seconds(pod.CreationTimestamp.Time, at))
		if !so.placed.IsZero() {
			metrics.PlannedPodBound.WithLabelValues().Observe(seconds(so.placed, now))
		}
	}
	if at, ready := trueSince(pod, corev1.PodReady); ready {
		delete(m.starting, pod.UID)
		if counts {
			metrics.PodStartup.WithLabelValues().Observe(seconds(pod.CreationTimestamp.Time, at))
		}
		if counts && !so.placed.IsZero() {
			metrics.PlannedPodStartup.WithLabelValues().Observe(seconds(so.placed, now))
		}
	}
}

// decide notes a plan's answer for a pod. It needs m.mu.
func (m *Monitor) decide(pod *model.Pod, placed bool, now time.Time) {
	so := m.starting[pod.Object.UID]
	if so == nil || pod.Object.Spec.NodeName != "" {
		return
	}
	if !so.decided {
		// A pod that is queued behind others is planned before it is refused.
		metrics.PodDecision.WithLabelValues().Observe(seconds(lo.CoalesceOrEmpty(so.refused, pod.Object.CreationTimestamp.Time), now))
	}
	so.decided = true
	switch {
	case !placed:
		so.placed = time.Time{}
	case so.placed.IsZero():
		so.placed = now
	}
}

func (m *Monitor) putPod(p *page, snap *model.Snapshot, pod *corev1.Pod) {
	var of map[string]string
	node := snap.Node(pod.Spec.NodeName)
	if node != nil {
		of = node.Labels
	}
	_, ready := trueSince(pod, corev1.PodReady)
	bound := pod.Spec.NodeName != ""
	p.put(metrics.PodState, 1, pod.Name, pod.Namespace, ownerPath(pod), pod.Spec.NodeName, strconv.FormatBool(bound),
		of[v1.LabelNodePool], of[corev1.LabelTopologyZone], of[corev1.LabelArchStable], of[v1.LabelCapacityType], of[corev1.LabelInstanceTypeStable],
		string(pod.Status.Phase), strconv.FormatBool(ready), strconv.FormatBool(node != nil && node.Claim != nil))

	m.mu.Lock()
	so, starting := lo.FromPtr(m.starting[pod.UID]), m.starting[pod.UID] != nil
	m.mu.Unlock()
	if !starting {
		return
	}
	since := func(family *metrics.Family, from time.Time, applies bool) {
		if applies && !from.IsZero() {
			p.put(family, seconds(from, snap.Now), pod.Name, pod.Namespace)
		}
	}
	since(metrics.PodUnstarted, pod.CreationTimestamp.Time, true)
	since(metrics.PodUnbound, pod.CreationTimestamp.Time, !bound)
	since(metrics.PlannedPodUnstarted, so.placed, true)
	since(metrics.PlannedPodUnbound, so.placed, !bound)
	since(metrics.PodUndecided, so.refused, !bound && !so.decided)
}

func ownerPath(pod *corev1.Pod) string {
	if len(pod.OwnerReferences) == 0 {
		return ""
	}
	owner := pod.OwnerReferences[0]
	return "/apis/" + owner.APIVersion + "/namespaces/" + pod.Namespace + "/" + strings.ToLower(owner.Kind) + "s/" + owner.Name
}

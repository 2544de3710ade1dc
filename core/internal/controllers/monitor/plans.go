package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

const provisioner = "provisioner"

// pass is the provisioner's running pass, if began is set, and what its last one left over.
type pass struct {
	began                  time.Time
	depth                  int
	unschedulable, ignored int
}

// Planning notes that the provisioner has begun to place that many pods. With none, the pass is over at once.
func (m *Monitor) Planning(pods int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pass.began, m.pass.depth = time.Now(), pods
	if pods == 0 {
		m.pass = pass{}
	}
}

// Planned ends the pass that Planning began. The plan is nil if the pass failed.
func (m *Monitor) Planned(plan *provision.Plan) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	metrics.SchedulingDuration.WithLabelValues(provisioner).Observe(seconds(m.pass.began, now))
	m.pass = pass{}
	if plan == nil {
		return
	}
	metrics.PlannedCost.WithLabelValues().Add(max(plan.Cost, 0))
	metrics.PlannedBound.WithLabelValues().Add(max(plan.Bound, 0))
	for _, placement := range plan.Order {
		if !placement.Pod.Placeholder() {
			m.decide(placement.Pod, true, now)
		}
	}
	for _, unplaced := range plan.Unplaced {
		if unplaced.Pod.Placeholder() {
			continue
		}
		m.decide(unplaced.Pod, false, now)
		if unplaced.Code == explain.OutsideNodePools {
			m.pass.ignored += unplaced.Count
		} else {
			m.pass.unschedulable += unplaced.Count
		}
	}
}

func (m *Monitor) putPass(p *page, snap *model.Snapshot, last pass) {
	p.put(metrics.QueueDepth, float64(last.depth), provisioner, m.id)
	p.put(metrics.UnfinishedWork, seconds(lo.CoalesceOrEmpty(last.began, snap.Now), snap.Now), provisioner, m.id)
	p.put(metrics.UnschedulablePods, float64(last.unschedulable), provisioner)
	p.put(metrics.IgnoredPods, float64(last.ignored))

	counts := map[string]int{"flexible": 0}
	if waiting := lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool { return pod.Unschedulable() }); len(waiting) > 0 {
		zones := zonesOf(snap)
		for _, alike := range lo.GroupBy(waiting, func(pod *model.Pod) string { return pod.Seat }) {
			counts[effectiveZone(snap, alike[0], zones)] += len(alike)
		}
	}
	for zone, count := range counts {
		p.put(metrics.PendingByZone, float64(count), provisioner, zone)
	}
}

// zonesOf returns the zones in which some pool's class has an offering.
func zonesOf(snap *model.Snapshot) []string {
	zones := map[string]bool{}
	for _, pool := range lo.UniqBy(snap.Pools, func(pool *model.Pool) string { return pool.Spec.Template.Spec.NodeClassRef.Name }) {
		for _, t := range lo.FromPtr(pool.Catalog).InstanceTypes {
			for i := range t.Offerings {
				zones[t.Offerings[i].Zone] = true
			}
		}
	}
	return slices.Collect(maps.Keys(zones))
}

// effectiveZone returns the one zone that the pod can run in, "flexible" or "none".
func effectiveZone(snap *model.Snapshot, pod *model.Pod, zones []string) string {
	selectors := []*corev1.NodeSelector{fit.SelectorOfLabels(pod.Group.NodeSelector), fit.RequiredNodeAffinity(pod.Group)}
	for _, name := range pod.VolumeClaims {
		if pvc := snap.VolumeClaims[fit.PVCKey(pod, name)]; pvc != nil && snap.Volumes[pvc.Spec.VolumeName] != nil {
			selectors = append(selectors, lo.FromPtr(snap.Volumes[pvc.Spec.VolumeName].Spec.NodeAffinity).Required)
		}
	}
	allowed := zones
	for _, selector := range lo.Compact(selectors) {
		terms := fit.TermsOf(selector, snap.Labels)
		allowed = lo.Filter(allowed, func(zone string, _ int) bool {
			return slices.ContainsFunc(terms, func(term requirements.Set) bool { return term[corev1.LabelTopologyZone].Allows(zone) })
		})
	}
	switch len(allowed) {
	case 0:
		return "none"
	case 1:
		return allowed[0]
	}
	return "flexible"
}

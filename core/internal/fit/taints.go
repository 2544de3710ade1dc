package fit

import (
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
)

var BlockingEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute}

func Untolerated(taints []corev1.Taint, tolerations []corev1.Toleration, effects []corev1.TaintEffect) (corev1.Taint, bool) {
	if len(taints) == 0 {
		return corev1.Taint{}, false
	}
	// The API server admits the numeric operators only where the scheduler honours them.
	return corehelpers.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations,
		func(t *corev1.Taint) bool { return slices.Contains(effects, t.Effect) }, true)
}

// tolerating returns the nodes with no taint of those effects that is not tolerated.
func (s *NodeSets) tolerating(tolerations []corev1.Toleration, effects ...corev1.TaintEffect) *NodeSet {
	key := []byte("t" + effects[0])
	for _, t := range tolerations {
		for _, text := range []string{t.Key, string(t.Operator), t.Value, string(t.Effect)} {
			key = strconv.AppendQuote(key, text)
		}
	}
	if known, ok := s.byKey[string(key)]; ok {
		return known
	}
	tolerated := func(taints []corev1.Taint) bool {
		_, found := Untolerated(taints, tolerations, effects)
		return !found
	}
	pools := lo.Map(s.pools, func(p *offering.Pool, _ int) bool { return tolerated(p.Spec.Template.Spec.Taints) })
	result := s.add(
		s.offerings.Where(func(o *offering.Offering) bool { return pools[o.Pool.Index] }),
		s.nodesWhere(func(view nodeView) bool { return tolerated(view.taints) }), nil)
	s.byKey[string(key)] = result
	return result
}

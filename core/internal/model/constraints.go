package model

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// withParsedConstraints reads a new group's hard constraints as kube-scheduler does, which
// is stricter than the API server. A node that was launched for a constraint which it cannot parse
// would stand idle.
func withParsedConstraints(group *PodGroup) *PodGroup {
	const required = ".requiredDuringSchedulingIgnoredDuringExecution"
	check := func(selector *metav1.LabelSelector, format string, i int) {
		if _, err := metav1.LabelSelectorAsSelector(selector); err != nil && group.Fault == "" {
			group.Fault = fmt.Sprintf(format+": %.200s", i, err)
		}
	}
	for kind, terms := range [][]corev1.PodAffinityTerm{
		lo.FromPtr(group.Affinity.PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution,
		lo.FromPtr(group.Affinity.PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution,
	} {
		at := []string{"spec.affinity.podAffinity", "spec.affinity.podAntiAffinity"}[kind] + required
		for i, term := range terms {
			check(term.LabelSelector, at+"[%d].labelSelector", i)
			check(term.NamespaceSelector, at+"[%d].namespaceSelector", i)
		}
	}
	for i, spread := range group.Spreads {
		if spread.WhenUnsatisfiable != corev1.ScheduleAnyway {
			check(spread.LabelSelector, "spec.topologySpreadConstraints[%d].labelSelector", i)
		}
	}

	selector := lo.FromPtr(group.Affinity.NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	if selector == nil {
		return group
	}
	_, err := nodeaffinity.NewNodeSelector(selector)
	if err == nil {
		return group
	}
	// A term that cannot be parsed matches no node, and the others stand.
	group.Affinity = group.Affinity.DeepCopy()
	terms := &group.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if *terms = slices.DeleteFunc(*terms, func(term corev1.NodeSelectorTerm) bool {
		_, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
		return err != nil
	}); len(*terms) == 0 {
		group.Fault = fmt.Sprintf("spec.affinity.nodeAffinity%s.%.300s", required, err)
	}
	return group
}

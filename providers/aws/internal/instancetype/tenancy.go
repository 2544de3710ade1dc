package instancetype

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/requirements"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// Dedicated offerings slow every plan, so a catalogue lists them only while a pool, pod or NodeClaim asks.

// wantDedicated reports whether one of the class's pools asks for dedicated tenancy.
func wantDedicated(class *awsv1.EC2NodeClass, pools []*v1.NodePool) bool {
	return slices.ContainsFunc(pools, func(pool *v1.NodePool) bool {
		template := &pool.Spec.Template
		return template.Spec.NodeClassRef.Name == class.Name && (template.Metadata.Labels[awsv1.LabelInstanceTenancy] == tenancyDedicated ||
			slices.ContainsFunc(template.Spec.Requirements, func(r v1.Requirement) bool { return allowsTenancy(r, tenancyDedicated) }))
	})
}

// PodWantsDedicated reports whether the pod requires or prefers dedicated tenancy.
func PodWantsDedicated(pod *corev1.PodSpec) bool {
	affinity := lo.FromPtr(lo.FromPtr(pod.Affinity).NodeAffinity)
	asks := func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return onlyDedicated(v1.Requirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
		})
	}
	return pod.NodeSelector[awsv1.LabelInstanceTenancy] == tenancyDedicated ||
		slices.ContainsFunc(lo.FromPtr(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms, asks) ||
		slices.ContainsFunc(affinity.PreferredDuringSchedulingIgnoredDuringExecution, func(t corev1.PreferredSchedulingTerm) bool { return asks(t.Preference) })
}

// ClaimWantsDedicated reports whether the NodeClaim requires dedicated tenancy.
func ClaimWantsDedicated(claim *v1.NodeClaim) bool {
	return slices.ContainsFunc(claim.Spec.Requirements, onlyDedicated)
}

func onlyDedicated(r v1.Requirement) bool {
	return allowsTenancy(r, tenancyDedicated) && !allowsTenancy(r, tenancyDefault)
}

// allowsTenancy is false for a requirement on another key.
func allowsTenancy(r v1.Requirement, tenancy string) bool {
	return r.Key == awsv1.LabelInstanceTenancy && requirements.FromAPI([]v1.Requirement{r}, nil).Allows(r.Key, tenancy)
}

package lifecycle

import (
	"encoding/json"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// HashVersion names the scheme of Hash. It must change whenever Hash does, or every node
// drifts, and must never be one of Karpenter's.
const HashVersion = "dovetail-1"

// Reasons of the Drifted condition.
const (
	ReasonNodePoolDrifted      = "NodePoolDrifted"
	ReasonRequirementsDrifted  = "RequirementsDrifted"
	ReasonInstanceTypeNotFound = "InstanceTypeNotFound"
	ReasonExpiring             = "Expiring"
	// ReasonNodeClassDrift is what a provider answers when a claim's hash differs from its class's.
	ReasonNodeClassDrift = "NodeClassDrift"
)

// Edited reports whether a reason of drift rests on a hash, and so proves an edit. Another
// controller can work the other reasons out for itself.
func Edited(reason string) bool {
	return reason == ReasonNodePoolDrifted || reason == ReasonNodeClassDrift
}

// catalogGrace spares a young claim from a catalogue that is briefly incomplete.
const catalogGrace = time.Hour

// Hash fingerprints the parts of a pool's template that a running node cannot follow.
// The order of lists and the spelling of durations do not change it.
func Hash(pool *v1.NodePool) string {
	template := &pool.Spec.Template
	ref := template.Spec.NodeClassRef
	digest := fnv.New64a()
	_, _ = digest.Write(lo.Must(json.Marshal([][]string{
		pairs(template.Metadata.Labels),
		pairs(template.Metadata.Annotations),
		taints(template.Spec.Taints),
		taints(template.Spec.StartupTaints),
		{ref.Group, ref.Kind, ref.Name},
		{span(template.Spec.ExpireAfter), span(template.Spec.TerminationGracePeriod)},
	})))
	return strconv.FormatUint(digest.Sum64(), 10)
}

func pairs(values map[string]string) []string {
	texts := lo.MapToSlice(values, func(key, value string) string { return key + "=" + value })
	slices.Sort(texts)
	return texts
}

func taints(list []corev1.Taint) []string {
	texts := lo.Map(list, func(t corev1.Taint, _ int) string { return t.Key + "=" + t.Value + ":" + string(t.Effect) })
	slices.Sort(texts)
	return texts
}

func span(s v1.Span) string {
	if length, ok := s.Duration(); ok {
		return strconv.FormatInt(int64(length/time.Second), 10)
	}
	return ""
}

// Stamp returns the annotations that record the pool's present template.
func Stamp(pool *v1.NodePool) map[string]string {
	return map[string]string{v1.AnnotationNodePoolHash: Hash(pool), v1.AnnotationNodePoolHashVersion: HashVersion}
}

// Restamp returns the annotations that bring a claim of another hash version under ours,
// while the pool still carries its old ones. A claim whose template had been edited keeps its
// hash, and so stays drifted; no other starts to. Other drift ends when its cause does.
func Restamp(claim *v1.NodeClaim, pool *v1.NodePool) map[string]string {
	hash, poolHash := claim.Annotations[v1.AnnotationNodePoolHash], pool.Annotations[v1.AnnotationNodePoolHash]
	sameScheme := hash != "" && poolHash != "" &&
		claim.Annotations[v1.AnnotationNodePoolHashVersion] == pool.Annotations[v1.AnnotationNodePoolHashVersion]
	stamp := Stamp(pool)
	if sameScheme && hash != poolHash || !sameScheme && hash != "" && meta.IsStatusConditionTrue(claim.Status.Conditions, v1.ConditionDrifted) {
		stamp[v1.AnnotationNodePoolHash] = hash
	}
	return stamp
}

// PoolDrift returns why a launched claim no longer matches its pool, or "".
func PoolDrift(claim *v1.NodeClaim, pool *v1.NodePool, labels cloudprovider.Labels) string {
	hash := claim.Annotations[v1.AnnotationNodePoolHash]
	if hash != "" && claim.Annotations[v1.AnnotationNodePoolHashVersion] == HashVersion && hash != Hash(pool) {
		return ReasonNodePoolDrifted
	}
	canonical := lo.MapKeys(claim.Labels, func(_, key string) string { return labels.Canonical(key) })
	if !requirements.FromAPI(pool.Spec.Template.Spec.Requirements, labels.Canonical).Matches(canonical) {
		return ReasonRequirementsDrifted
	}
	return ""
}

// LeftCatalog reports whether the claim's offering is no longer sold. One that is out of
// stock still is, and an empty catalogue proves nothing.
func LeftCatalog(claim *v1.NodeClaim, catalog *cloudprovider.Catalog, labels cloudprovider.Labels, now time.Time) bool {
	if now.Sub(claim.CreationTimestamp.Time) < catalogGrace || len(catalog.InstanceTypes) == 0 {
		return false
	}
	capacityType := claim.Labels[v1.LabelCapacityType]
	return !slices.ContainsFunc(catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool {
		return t.Name == claim.Labels[corev1.LabelInstanceTypeStable] && slices.ContainsFunc(t.Offerings, func(o cloudprovider.Offering) bool {
			// An instance outlives its reservation, and runs on at the ordinary price.
			return o.Zone == claim.Labels[corev1.LabelTopologyZone] &&
				(o.CapacityType == capacityType || labels.Traits(capacityType).Prepaid && !labels.Traits(o.CapacityType).Interruptible)
		})
	})
}

// Expiring reports whether the claim has drifted only by its age.
func Expiring(claim *v1.NodeClaim) bool {
	return conditionOf(claim, v1.ConditionDrifted).Reason == ReasonExpiring
}

// DriftedSince returns when the node's claim was found to have drifted, or zero.
func DriftedSince(node *model.Node) time.Time {
	return conditionOf(node.Claim, v1.ConditionDrifted).LastTransitionTime.Time
}

package lifecycle

import (
	"encoding/json"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// HashVersion names the scheme of hashOf. It must change whenever that does, or every node
// drifts, and must never be one of Karpenter's.
const HashVersion = "dovetail-1"

// hashOf fingerprints the parts of a pool's template that a running node cannot follow.
// The order of lists and the spelling of durations do not change it.
func hashOf(pool *v1.NodePool) string {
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
	return map[string]string{v1.AnnotationNodePoolHash: hashOf(pool), v1.AnnotationNodePoolHashVersion: HashVersion}
}

// Restamp returns the annotations that bring a NodeClaim of another hash version under ours,
// while the pool still carries its old ones. A NodeClaim whose template had been edited keeps its
// hash, and so stays drifted; no other starts to. Other drift ends when its cause does.
func Restamp(claim *v1.NodeClaim, pool *v1.NodePool) map[string]string {
	hash, poolHash := claim.Annotations[v1.AnnotationNodePoolHash], pool.Annotations[v1.AnnotationNodePoolHash]
	sameScheme := hash != "" && poolHash != "" &&
		claim.Annotations[v1.AnnotationNodePoolHashVersion] == pool.Annotations[v1.AnnotationNodePoolHashVersion]
	stamp := Stamp(pool)
	if sameScheme && hash != poolHash || !sameScheme && hash != "" && isTrue(claim, v1.ConditionDrifted) {
		stamp[v1.AnnotationNodePoolHash] = hash
	}
	return stamp
}

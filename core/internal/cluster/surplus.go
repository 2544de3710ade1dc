package cluster

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// surpluses hold the least memory that any node has reported under each prediction. Providers
// estimate memory low, since they cannot know what a kernel will keep.
type surpluses map[prediction]witness

type witness struct {
	claim  string
	actual int64
	seen   time.Time
}

// note reports whether the figure to plan with has changed.
func (s surpluses) note(claim *v1.NodeClaim, node *corev1.Node, now time.Time) bool {
	const memory = corev1.ResourceMemory
	key := prediction{claim.Spec.NodeClassRef.Name, claim.Labels[corev1.LabelInstanceTypeStable], memory, model.Amount(memory, claim.Status.Allocatable[memory])}
	actual := model.Amount(memory, node.Status.Allocatable[memory])
	known, ok := s[key]
	switch {
	case meta.IsStatusConditionTrue(claim.Status.Conditions, v1.ConditionDrifted):
		// Its class may now build smaller nodes.
		if known.claim == claim.Name {
			delete(s, key)
		}
	case actual > 0 && key.amount > 0 && (!ok || actual <= known.actual):
		s[key] = witness{claim.Name, actual, now}
	}
	return max(s[key].actual, key.amount) != max(known.actual, key.amount)
}

// apply returns the catalogue itself if no surplus concerns it.
func (s surpluses) apply(class string, catalog *cloudprovider.Catalog) *cloudprovider.Catalog {
	const memory = corev1.ResourceMemory
	corrected := *catalog
	corrected.InstanceTypes = slices.Clone(catalog.InstanceTypes)
	digest, changed := fnv.New64a(), false
	for i, given := range catalog.InstanceTypes {
		key := prediction{class, given.Name, memory, model.Amount(memory, given.Allocatable[memory])}
		extra := s[key].actual - key.amount
		if extra <= 0 {
			continue
		}
		raise := func(list corev1.ResourceList) corev1.ResourceList {
			raised := corev1.ResourceList{}
			maps.Copy(raised, list)
			raised[memory] = model.Quantity(memory, model.Amount(memory, list[memory])+extra)
			return raised
		}
		instanceType := *given
		instanceType.Capacity, instanceType.Allocatable = raise(given.Capacity), raise(given.Allocatable)
		corrected.InstanceTypes[i], changed = &instanceType, true
		_, _ = fmt.Fprint(digest, key, extra)
	}
	if !changed {
		return catalog
	}
	corrected.Version = fmt.Sprintf("%s^%x", catalog.Version, digest.Sum64())
	return &corrected
}

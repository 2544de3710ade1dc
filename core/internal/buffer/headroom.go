package buffer

import (
	"fmt"
	"math"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/aims"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// AnnotationHeadroom, on a NodePool, keeps room for that share more than its pods request, such as "10%".
const AnnotationHeadroom = "dovetail.sh/headroom"

// HeadroomOf returns the pool's share, which is 0 without the annotation or with an error.
func HeadroomOf(pool *v1.NodePool) (float64, error) {
	text, set := pool.Annotations[AnnotationHeadroom]
	if !set {
		return 0, nil
	}
	if pool.Spec.Replicas != nil {
		return 0, fmt.Errorf("annotation %s: a static pool's size is its replicas", AnnotationHeadroom)
	}
	share, ok := aims.ParseShare(text, 1)
	if !ok {
		return 0, fmt.Errorf(`annotation %s: %.40q is not a percentage from 0%% to 100%%, such as "10%%"`, AnnotationHeadroom, text)
	}
	return share, nil
}

// Headroom returns the placeholders of the pools that keep some. Each has about the requests of the
// pool's mean pod, so the room is in pieces that real pods can use. A pool without pods keeps none.
func Headroom(snap *model.Snapshot) []*model.Pod {
	return lo.FilterMap(snap.Pools, func(pool *model.Pool, _ int) (*model.Pod, bool) {
		share, _ := HeadroomOf(pool.NodePool)
		if share == 0 {
			return nil, false
		}
		requested := model.Resources{}
		for _, node := range snap.Nodes {
			if node.Pool == pool.Name {
				requested.Add(node.Movable, 1)
			}
		}
		if requested[corev1.ResourcePods] == 0 {
			return nil, false
		}
		shape, count := piecesOf(requested, share)
		placeholder := model.NewHeadroom(pool.NodePool, shape)
		placeholder.Count = min(count, maxPlaceholders)
		return placeholder, true
	})
}

// piecesOf cuts the share of the requests into equal pieces. A piece has the mean pod's requests, rounded
// down to three binary digits, so that it keeps its shape as pods come and go: 1,100m is 1,024m. A device
// that fewer than half of the pods request is left out.
func piecesOf(requested model.Resources, share float64) (shape model.Resources, count int) {
	shape = model.Resources{}
	pods := float64(requested[corev1.ResourcePods])
	pieces := share * pods
	for name, total := range requested {
		if mean := math.Round(float64(total) / pods); name != corev1.ResourcePods && mean >= 1 {
			unit := math.Exp2(max(math.Floor(math.Log2(mean))-2, 0))
			shape[name] = int64(math.Floor(mean/unit) * unit)
			pieces = max(pieces, share*float64(total)/float64(shape[name]))
		}
	}
	return shape, int(math.Ceil(pieces - 1e-9))
}

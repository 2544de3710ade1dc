package model_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var _ = It("lists the pending pods in order, whatever came, went or was bound between snapshots", func() {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The input must be repeatable.
	state, pending := model.NewState(cloudprovider.Labels{}), map[string]bool{}
	var snaps []*model.Snapshot
	var wants [][]string
	for range 200 {
		for range random.IntN(12) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", random.IntN(30))}}
			delete(pending, pod.Name)
			switch random.IntN(4) {
			case 0:
				state.Delete(pod)
			case 1:
				pod.Spec.NodeName = "node"
				state.Set(pod)
			default:
				pending[pod.Name] = true
				state.Set(pod)
			}
		}
		snaps, wants = append(snaps, state.Snapshot(time.Time{})), append(wants, slices.Sorted(maps.Keys(pending)))
	}
	for i, snap := range snaps {
		Expect(lo.Map(snap.Pending, func(pod *model.Pod, _ int) string { return pod.Object.Name })).To(HaveExactElements(wants[i]))
	}
})

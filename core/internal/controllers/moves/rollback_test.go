package moves

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
)

var _ = DescribeTable("Of two moves that take a pool one node past its limit",
	func(gap time.Duration, step move.Step, firstOverdraws bool) {
		began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		first := move.Record{ID: "a", Started: began, Step: move.Waiting, Remove: []string{"old-a"}, Replacements: 1}
		second := move.Record{ID: "b", Started: began.Add(gap), Step: step, Remove: []string{"old-b"}, Replacements: 1}
		snap := &model.Snapshot{Pools: []*model.Pool{{NodePool: &v1.NodePool{
			ObjectMeta: metav1.ObjectMeta{Name: "general"},
			Spec:       v1.NodePoolSpec{Limits: corev1.ResourceList{v1.ResourceNodes: resource.MustParse("3")}},
		}}}}
		for name, record := range map[string]move.Record{"old-a": first, "new-a": first, "old-b": second, "new-b": second} {
			claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
			record.Put(claim)
			snap.Nodes = append(snap.Nodes, &model.Node{Pool: "general", Claim: claim})
		}
		Expect(overdraws(snap, &move.Move{Record: first}, "general")).To(Equal(firstOverdraws))
		Expect(overdraws(snap, &move.Move{Record: second}, "general")).To(BeTrue())
	},
	Entry("the later answers for it", time.Minute, move.Waiting, false),
	Entry("only one does, though they began together", time.Duration(0), move.Waiting, false),
	Entry("the earlier does too, once the later can no longer be rolled back", time.Minute, move.Draining, true),
)

package move

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var _ = DescribeTable("Of two moves that take a pool one node past its limit",
	func(gap time.Duration, step Step, firstExceeds bool) {
		first := Record{ID: "a", Started: began, Step: Waiting, Remove: []string{"old-a"}, Replacements: 1}
		second := Record{ID: "b", Started: began.Add(gap), Step: step, Remove: []string{"old-b"}, Replacements: 1}
		snap := &model.Snapshot{Pools: []*model.Pool{{NodePool: &v1.NodePool{
			ObjectMeta: metav1.ObjectMeta{Name: "general"},
			Spec:       v1.NodePoolSpec{Limits: plantest.List("{nodes: 3}")},
		}}}}
		for name, record := range map[string]Record{"old-a": first, "new-a": first, "old-b": second, "new-b": second} {
			claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
			record.Put(claim)
			snap.Nodes = append(snap.Nodes, &model.Node{Pool: "general", Launched: true, Claim: claim})
		}
		Expect(exceedsLimits(snap, &Move{Record: first}, "general")).To(Equal(firstExceeds))
		Expect(exceedsLimits(snap, &Move{Record: second}, "general")).To(BeTrue())
	},
	Entry("the later answers for it", time.Minute, Waiting, false),
	Entry("only one does, though they began together", time.Duration(0), Waiting, false),
	Entry("the earlier does too, once the later can no longer be rolled back", time.Minute, Draining, true),
)

package move

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var _ = DescribeTable("A back-off of a minute lasts",
	func(want time.Duration, poolGenerations ...int) {
		var b backOff
		for _, generation := range poolGenerations {
			b.until = began.Add(b.next(time.Minute, maxDoublings, Generations{Pool: int64(generation)}))
		}
		Expect(b.until.Sub(began)).To(Equal(want))
	},
	Entry("twice as long after each failure", 4*time.Minute, 1, 1, 1),
	Entry("about half an hour at most", 32*time.Minute, 1, 1, 1, 1, 1, 1, 1, 1),
	Entry("a minute again after an edit", time.Minute, 1, 1, 2),
)

var _ = Describe("After a move's drain, its workloads are in back-off", func() {
	pod := &model.Pod{Object: &corev1.Pod{}, Owner: model.Owner{Kind: "ReplicaSet", Name: "web"}}
	used, empty := &model.Node{Pods: []*model.Pod{pod}}, &model.Node{}
	backOffAfter := func(pod *model.Pod, cause disruption.Cause, replacements ...[]*model.Node) time.Duration {
		mem := newMemory(time.Minute)
		for _, nodes := range replacements {
			mem.judgeUse(&Move{Record: Record{Cause: cause, Evictions: 1, Watch: []string{workloadOf(pod)}}, New: nodes}, began)
		}
		return max(mem.backOffEnds(&model.Node{Claim: &v1.NodeClaim{}, Pods: []*model.Pod{pod}}, nil, began).Sub(began), 0)
	}

	It("but not its daemons, which every node runs", func() {
		daemon := &model.Pod{Object: &corev1.Pod{}, Owner: model.Owner{Kind: "DaemonSet", Name: "agent"}}
		Expect(backOffAfter(daemon, saving, []*model.Node{empty})).To(BeZero())
	})

	DescribeTable("for",
		func(want time.Duration, cause disruption.Cause, replacements ...[]*model.Node) {
			Expect(backOffAfter(pod, cause, replacements...)).To(Equal(want))
		},
		Entry("no time if its replacement is in use", time.Duration(0), disruption.CauseUnderutilized, []*model.Node{used}),
		Entry("two minutes if one is empty", 2*time.Minute, disruption.CauseUnderutilized, []*model.Node{used, empty}),
		Entry("twice as long each time", 8*time.Minute, disruption.CauseUnderutilized, []*model.Node{empty}, []*model.Node{empty}, []*model.Node{empty}),
		Entry("no time once a move has worked", time.Duration(0), disruption.CauseUnderutilized, []*model.Node{empty}, []*model.Node{used}),
		Entry("no time if drift has used one of them", time.Duration(0), disruption.CauseDrifted, []*model.Node{used, empty}),
		Entry("two minutes if it has used none", 2*time.Minute, disruption.CauseDrifted, []*model.Node{empty}),
	)
})

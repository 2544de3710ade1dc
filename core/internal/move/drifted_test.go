package move

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const large, little = 2000, 100

// podsOf returns pods that ask for that much CPU, which is also the name of their seat.
func podsOf(milliCPU ...int64) []*model.Pod {
	return lo.Map(milliCPU, func(cpu int64, i int) *model.Pod {
		return &model.Pod{
			Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(cpu, "-", i))}}, Count: 1, Seat: fmt.Sprint(cpu),
			Group: &model.PodGroup{Needs: &model.Needs{Requests: model.Resources{corev1.ResourceCPU: cpu}, Affinity: &corev1.Affinity{}}},
		}
	})
}

// rolling has a move's old node, its held replacement with seats for two large pods and a little one,
// and another drifted node with room for the little one.
func rolling(step Step, onOld, pending []*model.Pod) (*model.Snapshot, *Move) {
	member := func(name string) *model.Node {
		claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		Record{ID: "m", Cause: disruption.CauseDrifted, Remove: []string{"old"}, Step: step, Deadline: began.Add(time.Minute)}.Put(claim)
		return &model.Node{Name: name, Claim: claim, Requested: model.Resources{}}
	}
	old, replacement := member("old"), member("replacement")
	old.Pods, replacement.Held, replacement.Seats = onOld, true, map[string]int{"2000": 2, "100": 1}
	drifted := &model.Node{
		Object: &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{model.DriftedTaint}}}, Allocatable: model.Resources{corev1.ResourceCPU: 500},
	}
	snap := &model.Snapshot{Now: began, Nodes: []*model.Node{drifted, old, replacement}, Pending: pending}
	return snap, Gather(snap.Nodes)[0]
}

var _ = DescribeTable("A replacement awaits",
	func(step Step, onOld []*model.Pod, late time.Duration, want bool) {
		snap, m := rolling(step, onOld, nil)
		snap.Now = began.Add(late)
		Expect(Awaits(snap, []*Move{m}, m.New[0])).To(Equal(want))
	},
	Entry("a pod that has a seat on it", Draining, podsOf(large), time.Duration(0), true),
	Entry("no other", Draining, podsOf(3000), time.Duration(0), false),
	Entry("none past the move's deadline", Evicting, podsOf(large), time.Minute, false),
	Entry("not one that the drain keeps back until the hold ends", Draining, podsOf(little), time.Duration(0), false),
)

var _ = DescribeTable("A pod that would land on a drifted node is deferred",
	func(onOld, pending []*model.Pod, next int, want bool) {
		snap, m := rolling(Evicting, onOld, pending)
		Expect(deferredPods(snap, m).UnsortedList()).To(ConsistOf(onOld[0].Object.UID))
		Expect(!seated(snap, m, lo.Map(onOld[:next], func(pod *model.Pod, _ int) *corev1.Pod { return pod.Object }))).To(Equal(want))
	},
	Entry("while a larger one awaits its turn", podsOf(little, large), nil, 2, true),
	Entry("while a larger one's successor is pending", podsOf(little), podsOf(large), 1, true),
	Entry("but not for one that is left to the drain, which would never come", podsOf(little, large), nil, 1, false),
)

var _ = It("A pod is not deferred for a drifted node whose taint it does not tolerate", func() {
	snap, m := rolling(Evicting, podsOf(little), nil)
	taints := &snap.Nodes[0].Object.Spec.Taints
	*taints = append(*taints, corev1.Taint{Key: "example.com/dedicated", Effect: corev1.TaintEffectNoSchedule})
	Expect(deferredPods(snap, m)).To(BeEmpty())
})

var _ = DescribeTable("Provisioning sees a replacement's room as taken",
	func(step Step, onOld, pending []*model.Pod, milliCPU int, seats map[string]int) {
		snap, m := rolling(step, onOld, pending)
		shown := AssumeSeated(snap).Nodes[2]
		Expect(shown.Requested[corev1.ResourceCPU]).To(BeEquivalentTo(milliCPU))
		Expect(shown.Seats).To(Equal(seats))
		Expect(m.New[0].Pods).To(BeEmpty(), "the snapshot itself is left as it is")
	},
	Entry("by the pods that await their turn", Evicting, podsOf(large, large, large), nil, 4000, map[string]int{"100": 1}),
	Entry("but for the seats of pending successors", Evicting, podsOf(large, large), podsOf(large), 2000, map[string]int{"2000": 1, "100": 1}),
	Entry("not while the move can still give it up for nothing", Waiting, podsOf(large), nil, 0, map[string]int{"2000": 2, "100": 1}),
)

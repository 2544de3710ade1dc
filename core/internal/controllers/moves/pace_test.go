package moves

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func TestMoves(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Moves")
}

func nodeChange(edit func(*corev1.Node)) []cluster.Change {
	before := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
	after := before.DeepCopy()
	edit(after)
	return []cluster.Change{{Old: before, New: after}}
}

var _ = DescribeTable("The rest after a plan that took 100 ms",
	func(nodes int, fruitless bool, changes []cluster.Change, want time.Duration) {
		var p pace
		ended := time.Now()
		p.planning()
		for _, change := range changes {
			p.notice(change)
		}
		p.planned(&model.Snapshot{Now: ended.Add(-100 * time.Millisecond), Nodes: make([]*model.Node, nodes)}, ended, 5*time.Second, fruitless)
		Expect(p.planDue(ended.Add(want - time.Millisecond))).To(BeFalse())
		Expect(p.planDue(ended.Add(want))).To(BeTrue())
	},
	Entry("is long on a large cluster where nothing changes", 1000, true, nil, 20*time.Second),
	Entry("is short on a small one", 10, true, nil, 5*time.Second),
	Entry("is short if the plan had moves", 1000, false, nil, 5*time.Second),
	Entry("is short if a pod has gone, even during the plan", 1000, true, []cluster.Change{{Old: &corev1.Pod{}}}, 5*time.Second),
	Entry("is short if a node is cordoned", 1000, true, nodeChange(func(n *corev1.Node) { n.Spec.Unschedulable = true }), 5*time.Second),
	Entry("is not cut short by a heartbeat", 1000, true, nodeChange(func(n *corev1.Node) { n.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }), 20*time.Second),
)

var _ = It("A large cluster that keeps changing and has no move is planned every second poll", func() {
	var p pace
	snap := &model.Snapshot{Now: time.Now(), Nodes: make([]*model.Node, 2000)}
	p.ticked(snap, 5*time.Second)
	p.planned(snap, snap.Now, 5*time.Second, true)
	p.notice(cluster.Change{New: &corev1.Pod{}})
	Expect(p.planDue(snap.Now.Add(9 * time.Second))).To(BeFalse())
	Expect(p.planDue(snap.Now.Add(10 * time.Second))).To(BeTrue())
})

var _ = DescribeTable("The rest after a tick that found no move",
	func(nodes int, then func(*pace), want time.Duration) {
		now := time.Now()
		p := pace{nextPlan: now.Add(time.Hour)}
		p.ticked(&model.Snapshot{Now: now, Nodes: make([]*model.Node, nodes)}, 5*time.Second)
		then(&p)
		Expect(want > 0 && p.tickDue(now.Add(want-time.Millisecond))).To(BeFalse())
		Expect(p.tickDue(now.Add(want))).To(BeTrue())
	},
	Entry("is one poll on a small cluster", 10, func(*pace) {}, 5*time.Second),
	Entry("is longer on a large one", 1000, func(*pace) {}, 18*time.Second),
	Entry("is at most half a minute", 5000, func(*pace) {}, 30*time.Second),
	Entry("is cut short by a change", 1000, func(p *pace) { p.notice(cluster.Change{New: &corev1.Pod{}}) }, 3*time.Second),
	Entry("ends when a move starts", 1000, (*pace).moving, time.Duration(0)),
)

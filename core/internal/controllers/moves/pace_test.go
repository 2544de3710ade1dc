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

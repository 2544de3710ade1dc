package scaleup_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scaleup"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

var noon = time.Date(2026, time.July, 20, 12, 0, 0, 0, time.UTC)

const replan = time.Minute

var (
	provisioner *scaleup.Provisioner
	nominations []scaleup.Nomination
	claims      map[string]*v1.NodeClaim
)

var _ = BeforeEach(func() {
	nominations, claims = nil, map[string]*v1.NodeClaim{}
	provisioner = scaleup.New(scaleup.Config{
		Settings: view.Defaults(), Replan: replan, MinNomination: time.Second,
		NodeClaim: func(name string) *v1.NodeClaim { return claims[name] },
		Nominate:  func(n scaleup.Nomination) { nominations = append(nominations, n) },
	})
})

const (
	refused  = "status: {conditions: [{type: PodScheduled, reason: Unschedulable}]}"
	deleting = "metadata: {deletionTimestamp: '2026-07-20T12:00:00Z'}"
)

func pod(fields string) *corev1.Pod     { return Decode[corev1.Pod]("{" + fields + "}") }
func claim(fields string) *v1.NodeClaim { return Decode[v1.NodeClaim]("{" + fields + "}") }

func nextPass(now time.Time) time.Duration {
	next, _ := provisioner.Due(now)
	return next.Sub(now)
}

var _ = DescribeTable("The next pass comes",
	func(before, after model.Object, want time.Duration) {
		Expect(provisioner.Notice(before, after, noon)).To(Equal(want != replan))
		Expect(nextPass(noon)).To(Equal(want))
	},
	Entry("after the batch for a pod that is refused", pod(""), pod(refused), time.Second),
	Entry("after the batch for a refused pod in the place of its namesake", pod(refused), pod("metadata: {uid: new}, "+refused), time.Second),
	Entry("no sooner for one that is refused again", pod(refused), pod(refused), replan),
	Entry("no sooner for one that is bound", pod(""), pod("spec: {nodeName: a}"), replan),
	Entry("no sooner for one that has gone", pod(refused), nil, replan),
	Entry("almost at once for a NodeClaim that was given up", claim(""), nil, 250*time.Millisecond),
	Entry("almost at once for a node that is interrupted", claim(""), claim(deleting+", status: {nodeName: a}"), 250*time.Millisecond),
	Entry("after the batch for a node that we chose to remove",
		claim(""), claim(deleting+", status: {nodeName: a, conditions: [{type: DisruptionReason, status: 'True'}]}"), time.Second),
	Entry("no sooner when a deleting NodeClaim has gone", claim(deleting), nil, replan),
	Entry("after the batch for a Node that goes", &corev1.Node{}, nil, time.Second),
	Entry("after the batch for a new pool", nil, AnyPool(), time.Second),
	Entry("no sooner for a pool's status", AnyPool(), AnyPool(), replan),
)

var _ = It("Without a batch, a pass comes Replan after the end of the last", func() {
	Expect(nextPass(noon)).To(Equal(replan))
	_, due := provisioner.Due(noon.Add(replan))
	Expect(due).To(BeTrue())
	Expect(nextPass(noon.Add(replan + 5*time.Second))).To(Equal(replan))
})

var _ = It("A nudge opens a batch, which Replan does not cut short", func() {
	Expect(nextPass(noon)).To(Equal(replan))
	provisioner.Nudge(noon.Add(replan))
	Expect(nextPass(noon.Add(replan))).To(Equal(time.Second))
})

// pass plans for the state. If buying is set, each new node gets a NodeClaim named "new".
func pass(state *model.State, buying bool) {
	p := provisioner.Begin(state.Snapshot(noon))
	plan := lo.Must(provision.Provision(context.Background(), p.Snapshot, p.Pods, fit.Policy{}))
	p.Planned(plan, noon)
	for _, node := range plan.Nodes {
		if buying {
			claims["new"] = node.Preview("new")
			p.Created(node, claims["new"], noon)
		}
	}
	p.Finish()
}

var _ = Describe("With a buffer,", func() {
	BeforeEach(func() {
		state := Given(AnyPool()).State()
		state.SetPlaceholders([]*model.Pod{model.NewPlaceholder("default", "spare", &corev1.PodTemplateSpec{})})
		pass(state, true)
	})
	It("a node that is bought for it is not nominated", func() {
		Expect(claims).To(HaveLen(1))
		Expect(nominations).To(BeEmpty())
	})
	It("pods that bind call for a pass, but not all the time", func() {
		Expect(provisioner.Notice(pod(""), pod("spec: {nodeName: a}"), noon)).To(BeTrue())
		_, due := provisioner.Due(noon.Add(time.Second))
		Expect(due).To(BeTrue())
		Expect(provisioner.Notice(pod(""), pod("spec: {nodeName: a}"), noon.Add(time.Second))).To(BeFalse())
	})
})

var _ = Describe("A pod on a deleting node", func() {
	var (
		leaving Cluster
		tenant  *corev1.Pod
	)
	BeforeEach(func() {
		node := Node("old", "a", 4)
		node.DeletionTimestamp = &metav1.Time{Time: noon}
		tenant = Pods("web", 1, "cpu: 1", "").On("old")[0]
		tenant.UID = "web"
		leaving = Given(node, tenant)
	})

	It("awaits room until it has been planned for", func() {
		Expect(provisioner.AwaitsRoom(tenant)).To(BeTrue())
	})
	It("has room at once on a node that runs", func() {
		pass(leaving.Plus(Node("other", "a", 4)).State(), true)
		Expect(provisioner.AwaitsRoom(tenant)).To(BeFalse())
		Expect(nominations).To(ConsistOf(HaveField("Node.Name", "other")))
	})
	It("awaits a new node, which is nominated for two of the longest batches, until that is initialized", func() {
		pass(leaving.Plus(AnyPool()).State(), true)
		Expect(nominations).To(ConsistOf(And(HaveField("NodeClaim.Name", "new"), HaveField("Until", noon.Add(20*time.Second)))))
		Expect(provisioner.AwaitsRoom(tenant)).To(BeTrue())
		pass(leaving.Plus(AnyPool(), claims["new"]).State(), false)
		Expect(provisioner.AwaitsRoom(tenant)).To(BeTrue(), "the next pass finds the same node")
		claims["new"] = claim("status: {conditions: [{type: Initialized, status: 'True'}]}")
		Expect(provisioner.AwaitsRoom(tenant)).To(BeFalse())
	})
	It("goes on waiting if its NodeClaim could not be created", func() {
		pass(leaving.Plus(AnyPool()).State(), false)
		Expect(provisioner.AwaitsRoom(tenant)).To(BeTrue())
	})
	It("is stranded, and awaits nothing, if it can have no room at all", func() {
		pass(leaving.Plus(pod(refused)).State(), true)
		Expect(provisioner.Stranded(tenant)).To(BeTrue())
		Expect(provisioner.AwaitsRoom(tenant)).To(BeFalse())
		Expect(provisioner.Unplaced(pod(""))).To(Equal(1))
	})
})

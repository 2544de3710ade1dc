package sim_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

func settling(c Cluster) sim.Settling {
	in := sim.Settling{Snapshot: c.State().Snapshot(start), Settings: view.Defaults(), Seed: 1}
	in.Settings.OutageCost = 0
	return in
}

func settle(in sim.Settling) ([]*model.Node, map[string]disruption.Stay) {
	GinkgoHelper()
	nodes, stays, err := sim.Settle(GinkgoT().Context(), in)
	Expect(err).NotTo(HaveOccurred())
	Expect(lo.Keys(stays)).To(ConsistOf(labelsOf(nodes, HostKey)))
	return nodes, stays
}

var _ = Describe("Settling", func() {
	two := func() Replicas { return replicas("web", 2, "400m", "") }
	unreported := func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{} }
	slow := Deployment("web", 2, "cpu: 400m", "")
	slow.Spec.MinReadySeconds = 120
	agentOn := func(requests string) Replicas {
		return Pods("agent", 1, requests, "").With(func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent"}}
		})
	}

	DescribeTable("keeps every pod", func(c Cluster, key string, want ...string) {
		in := settling(c)
		movable := func(node *model.Node) int { return len(node.MovablePods()) }
		pods := lo.SumBy(in.Snapshot.Nodes, movable)
		nodes, _ := settle(in)
		Expect(labelsOf(nodes, key)).To(ConsistOf(want))
		Expect(lo.SumBy(nodes, movable)).To(Equal(pods))
		Expect(lo.SumBy(in.Snapshot.Nodes, movable)).To(Equal(pods), "the input is left as it was")
	},
		Entry("and merges two nodes, one at a time under a budget",
			fleet(pool("budgets: [{nodes: 10%}]", onlyM), machine("1", "m4", two()), machine("2", "m4", two())), InstanceTypeKey, "m2"),
		Entry("and makes three nodes two, where no pod fits beside another of its node's",
			fleet(pool("consolidateAfter: 0s", Is(InstanceTypeKey, "In", "m4", "r4")),
				machine("1", "r4", replicas("a", 1, "2900m", "")), machine("2", "r4", replicas("b", 1, "2900m", "")), machine("3", "r4", replicas("c", 2, "1", ""))),
			InstanceTypeKey, "m4", "m4"),
		Entry("and keeps them apart and spread as they ask",
			fleet(pool("", onlyM),
				machine("1", "m2", replicas("apart", 1, "100m", "", podtest.OnePerHost), replicas("web", 1, "100m", ByZone)),
				machine("2", "m2", replicas("apart", 1, "100m", "", podtest.OnePerHost)),
				machine("3", "m2 b", replicas("web", 1, "100m", ByZone)), machine("4", "m2 c", replicas("web", 1, "100m", ByZone))),
			ZoneKey, "a", "b", "c"),
		Entry("and leaves room for a daemon on the new node",
			fleet(pool("", onlyM), machine("1", "m16", two(), agentOn("cpu: 1500m"))).Plus(DaemonSet("agent", "cpu: 1500m", "")), InstanceTypeKey, "m4"),
		Entry("and uses a node that it does not manage, which it never removes",
			fleet(pool("", onlyM), machine("1", "m4", two())).Plus(Bought("other", "default", "m8"), Bought("idle", "", "m2")), HostKey, "other", "idle"),
		Entry("and buys nothing for a pending pod, nor heeds a PDB",
			fleet(pool("", onlyM), machine("1", "m8", two())).And(replicas("pending", 1, "30", "")).Plus(PDB("web", "maxUnavailable: 0")), InstanceTypeKey, "m2"),
		Entry("and takes pods that report no readiness to be ready",
			fleet(pool("budgets: [{nodes: '1'}]", onlyM), machine("1", "m8", two().With(unreported)), machine("2", "m8", two().With(unreported))), InstanceTypeKey, "m2"),
		Entry("and waits for their successors to become available",
			fleet(pool("budgets: [{nodes: '1'}]", onlyM),
				machine("1", "m8", replicas("web", 1, "400m", "", podtest.OfDeployment("web"))), machine("2", "m8", replicas("web", 1, "400m", "", podtest.OfDeployment("web"))),
			).Plus(slow), InstanceTypeKey, "m2"),
		Entry("and goes on in a pause",
			fleet(pool("", onlyM), machine("1", "m8", two())).Plus(&corev1.Namespace{
				ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace, Annotations: map[string]string{model.PauseKey("default"): ""}},
			}), InstanceTypeKey, "m2"),
		Entry("and lets no node expire",
			fleet(Pool("default", "", "expireAfter: 1s, "+Requiring(onlyM)), machine("1", "m2", two())), HostKey, "1"),
	)

	It("makes no copies of a pod that is in the middle of a surge", func(ctx context.Context) {
		web := func() Replicas { return replicas("web", 1, "400m", "", podtest.OfDeployment("web")) }
		released := func(pod *corev1.Pod) { lifecycle.Release(pod, start.Add(time.Minute)) }
		in := settling(fleet(pool("", onlyM), machine("1", "m8", web().With(released)), machine("2", "m8", web())).Plus(Deployment("web", 1, "cpu: 400m", "")))

		nodes, _, err := sim.Settle(ctx, in)

		Expect(err).NotTo(HaveOccurred())
		Expect(lo.FlatMap(nodes, func(node *model.Node, _ int) []*model.Pod { return node.MovablePods() })).To(HaveLen(2))
		Expect(labelsOf(nodes, InstanceTypeKey)).To(ConsistOf("m2"))
		Expect(model.Released(in.Snapshot.Node("1").Pods[0].Object)).To(BeTrue(), "the input is left as it was")
	}, SpecTimeout(20*time.Second))

	It("leaves out a NodeClaim that has no node yet", func() {
		nodes, _ := settle(settling(fleet(pool("", onlyM), machine("1", "m2", two())).Plus(Unlaunched("booting", "default", "m2"))))
		Expect(labelsOf(nodes, HostKey)).To(ConsistOf("1"))
	})

	It("surges a single replica whose Deployment is only assumed", func() {
		single := func(name string) Replicas { return replicas(name, 1, "400m", "", podtest.OfDeployment(name)) }
		state := fleet(pool("", onlyM), machine("1", "m4", single("web")), machine("2", "m4", single("mail"))).State()
		state.AssumeDeployments()
		nodes, _ := settle(sim.Settling{Snapshot: state.Snapshot(start), Settings: view.Defaults(), Seed: 1})
		Expect(labelsOf(nodes, InstanceTypeKey)).To(ConsistOf("m2"))
	})

	It("says why each node stays", func() {
		in := settling(fleet(pool("", onlyM),
			machine("exempt", "m2"), machine("stuck", "m8", replicas("rack", 1, "2", "nodeSelector: {rack: '7'}"))))
		in.Exempt = map[string]disruption.Stay{"exempt": {Code: disruption.DoNotDisrupt}}
		_, stays := settle(in)
		Expect(lo.MapValues(stays, func(stay disruption.Stay, _ string) disruption.Code { return stay.Code })).To(Equal(map[string]disruption.Code{
			"exempt": disruption.DoNotDisrupt, "stuck": disruption.NoRoom,
		}))
	})

	It("keeps no room for a daemon on a node that is said to have it, though it has no such pod", func() {
		inZone := func(zone string) string { return "nodeSelector: {" + ZoneKey + ": " + zone + "}" }
		in := settling(fleet(pool("", onlyM),
			machine("full", "m2", replicas("big", 1, "2", inZone("a"))), machine("idle", "m16 b", replicas("web", 2, "600m", inZone("b"))),
		).Plus(DaemonSet("agent", "cpu: 1", "")))
		for _, node := range in.Snapshot.Nodes {
			node.Daemons = []model.Owner{in.Snapshot.Daemons[0].Owner}
		}
		nodes, _ := settle(in)
		Expect(nodes).To(HaveEach(HaveField("Daemons", HaveLen(1))))
		Expect(labelsOf(nodes, InstanceTypeKey)).To(ConsistOf("m2", "m4"))
		Expect(labelsOf(nodes, HostKey)).To(ContainElement("full"))
	})

	It("keeps no room for that daemon where its affinity rules it out, though one of the terms is empty", func() {
		onlyInA := Affinity("nodeAffinity: {" + Required + ": {nodeSelectorTerms: [{}, {matchExpressions: [" + Is(ZoneKey, "In", "a") + "]}]}}")
		in := settling(fleet(pool("", onlyM),
			machine("full", "m2", replicas("big", 1, "2", "nodeSelector: {"+ZoneKey+": a}")),
			machine("idle", "m16 b", replicas("web", 2, "600m", "nodeSelector: {"+ZoneKey+": b}")),
		).Plus(DaemonSet("agent", "cpu: 1", onlyInA)))
		in.Snapshot.Node("full").Daemons = []model.Owner{in.Snapshot.Daemons[0].Owner}
		nodes, _ := settle(in)
		Expect(labelsOf(nodes, InstanceTypeKey)).To(ConsistOf("m2", "m2"), "with the daemon, zone b would need an m4")
	})

	It("can go on from its own result, and then changes nothing", func() {
		in := settling(fleet(pool("", onlyM), machine("1", "m8", two()), machine("2", "m8", two())))
		in.Snapshot.Nodes, _ = settle(in)
		in.Seed++
		nodes, _ := settle(in)
		Expect(labelsOf(nodes, HostKey)).To(Equal(labelsOf(in.Snapshot.Nodes, HostKey)))
	})

	It("stops when it is cancelled", func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		Expect(sim.Settle(ctx, settling(fleet(pool(""), machine("1", "m8"))))).Error().To(MatchError(context.Canceled))
	})
})

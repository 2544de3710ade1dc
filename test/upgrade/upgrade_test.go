package upgrade_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// upgradeCharts runs the commands of "Upgrading" in docs/install.md.
func upgradeCharts(ctx context.Context) {
	By("upgrading the charts")
	Expect(cluster.Helm(ctx, "upgrade", local.CRDRelease, "charts/dovetail-crd")).Error().NotTo(HaveOccurred())
	Expect(cluster.Helm(ctx, "upgrade", local.Release, "charts/dovetail", "--reset-then-reuse-values", "--set=controller.image.tag=today")).Error().NotTo(HaveOccurred())
	Expect(cluster.UseRelease(ctx, local.Release)).To(Succeed())
}

var _ = Describe("An upgrade from the last release", Label("long"), Ordered, ContinueOnFailure, func() {
	var (
		old     legacy
		drifts  *driftLog
		metrics metricsPort
	)

	BeforeAll(func(ctx context.Context) {
		old = runLastRelease(ctx, buildLastRelease(ctx))
		drifts = watchDrift()
		upgradeCharts(ctx)

		By("making sure that everything is still in flight")
		Expect(launching.claims(ctx)).To(And(HaveLen(heldLaunches), HaveEach(And(HaveField("Launching", true), HaveField("ProviderID", "")))))
		Expect(consolidating.claims(ctx)).To(beMoving("Underutilized", "Waiting"))
		Expect(rolling.claims(ctx)).To(beMoving("Drifted", "Waiting"))
		Expect(surging.claims(ctx)).To(beMoving("Drifted", "Surging"))
		Expect(surging.pods()).To(ContainElement(HaveField("Released", true)))
		Expect(nodesTainted(disruptedTaint)).To(HaveLen(3))

		By("starting today's controller")
		metrics = freeMetricsPort()
		Expect(cluster.StartController(metrics.flags()...)).To(Succeed())
		Eventually(metrics.read).WithContext(ctx).WithArguments("karpenter_cluster_state_synced").Should(BeEquivalentTo(1))
		liftStartupTaints(ctx, 2)
	})

	// A crash or a missing permission is the likely cause of whatever else went wrong.
	JustAfterEach(func() {
		if cluster != nil {
			Expect(cluster.Err()).To(Succeed())
			Expect(cluster.Denials()).To(BeEmpty(), "the chart's roles lack a permission")
		}
	})

	It("finishes the launch, with one instance for each NodeClaim", func(ctx context.Context) {
		launching.awaitReady(heldLaunches)

		now := launching.claims(ctx)
		Expect(names(now)).To(ConsistOf(names(launching.among(old.claims))))
		Expect(providerIDs(now)).To(ConsistOf(launching.launched()))
		Expect(now).To(HaveEach(HaveField("Launching", false)))
	})

	DescribeTable("finishes a move, with the replacement that was launched for it", func(ctx context.Context, a app, replicas int) {
		members := a.among(old.claims)
		replacement, _ := lo.Find(members, func(c claim) bool { return c.ProviderID == a.launched()[1] })

		ofThisMove := HaveKeyWithValue("id", replacement.Move.ID)
		Eventually(history).WithContext(ctx).WithPolling(time.Second).Should(ContainElement(ofThisMove))
		Expect(history(ctx)).To(ContainElement(And(ofThisMove, removalIn(a))))
		Eventually(a.claims).WithContext(ctx).Should(ConsistOf(And(HaveField("Name", replacement.Name), HaveField("Move", BeZero()))))
		a.awaitReady(replicas)
		Expect(a.pods()).To(HaveEach(And(HaveField("Node", a.claims(ctx)[0].Node), HaveField("Released", false))))
	},
		Entry("for a saving", consolidating, 2),
		Entry("for drift", rolling, rolling.replicas),
		Entry("that is in the middle of a surge", surging, 1),
	)

	It("rolls no node", func(ctx context.Context) {
		checkForDrift(ctx, metrics)

		edited := lo.Filter(old.claims, func(c claim, _ int) bool { return c.Drift != "" })
		Expect(edited).To(ConsistOf(HaveField("Pool", rolling.name), HaveField("Pool", surging.name)))
		Expect(lo.OmitByKeys(drifts.byClaim(), names(edited))).To(BeEmpty(), "NodeClaims have drifted")
		atRest := lo.Filter(old.claims, func(c claim, _ int) bool { return c.Move.ID == "" && !c.Launching })
		Expect(claims(ctx)).To(ContainElements(atRest))
		Expect(launched()).To(ConsistOf(old.instances), "today's controller launched an instance")
	})

	It("keeps the hashes of pools and classes", func(ctx context.Context) {
		Expect(readHashes(ctx)).To(Equal(old.hashes))
		for _, c := range claims(ctx) {
			Expect(c.PoolHash).To(And(Not(BeEmpty()), Equal(old.hashes.Pools[c.Pool])), "the pool's hash on %s", c.Name)
			Expect(c.ClassHash).To(And(Not(BeEmpty()), Equal(old.hashes.Classes[c.Class])), "the class's hash on %s", c.Name)
		}
	})

	It("lists the old history whole, and adds to it", func(ctx context.Context) {
		Expect(old.history).NotTo(BeEmpty())
		shrinking.scale(ctx, 1)

		Eventually(func() []historyEntry { return lo.Drop(history(ctx), len(old.history)) }).WithPolling(time.Second).Should(ContainElement(removalIn(shrinking)))
		Expect(history(ctx)[:len(old.history)]).To(Equal(old.history))
	})

	// By now today's controller has removed a node that was emptied much later than the paused one.
	It("keeps a pause until it is lifted", func(ctx context.Context) {
		Expect(paused.claims(ctx)).To(ConsistOf(paused.among(old.claims)))
		Expect(cluster.Dovetail(ctx, "status")).To(ContainSubstring(pauseReason))

		Expect(cluster.Dovetail(ctx, "resume", paused.name)).Error().NotTo(HaveOccurred())
		Eventually(paused.claims).WithContext(ctx).Should(HaveLen(paused.replicas - 1))
	})

	It("reads the old commitments file", func(ctx context.Context) {
		for series, want := range map[string]float64{
			`dovetail_commitments_stale`:                                 0,
			`dovetail_commitment_used_ratio{commitment="zonal"}`:         0.5,
			`dovetail_commitment_hourly_cost{commitment="regional"}`:     1.92,
			`dovetail_commitment_hourly_cost{commitment="savings-plan"}`: 3,
		} {
			Expect(metrics.read(ctx, series)).To(BeNumerically("~", want), series)
		}
	})

	Describe("opens an old snapshot", func() {
		It("in plan", func(ctx context.Context) {
			planned := parse[plan](cluster.Command(ctx, "", "plan", "-f", old.snapshot, "-o", "json"))
			Expect(planned.Existing).To(HaveLen(heldLaunches), "the pending pods go to the launch in flight")
			Expect(planned.Nodes).To(BeEmpty())
		})

		It("in explain node", func(ctx context.Context) {
			node := plain.among(old.claims)[0].Node
			Expect(cluster.Command(ctx, "", "explain", "node", node, "-f", old.snapshot)).To(HavePrefix(node + ": It stays: its pods do not all fit on other nodes"))
		})

		It("in report", func(ctx context.Context) {
			Expect(old.report.CurrentCost).To(BeNumerically(">", 0))
			Expect(parse[report](cluster.Command(ctx, "", "report", "-f", old.snapshot, "-o", "json"))).To(And(
				HaveField("CurrentNodes", old.report.CurrentNodes), HaveField("Pods", old.report.Pods),
				HaveField("CurrentCost", BeNumerically("~", old.report.CurrentCost, 1e-6)),
			))
		}, NodeTimeout(time.Minute))
	})

	It("leaves no instance, node, taint or cordon over", func(ctx context.Context) {
		Eventually(func(g Gomega) {
			all := claims(ctx)
			g.Expect(live()).To(ConsistOf(providerIDs(all)))
			g.Expect(cluster.Nodes()).To(HaveLen(len(all)))
			g.Expect(nodesTainted(disruptedTaint)).To(BeEmpty())
			g.Expect(slices.ContainsFunc(cluster.Nodes(), func(node *corev1.Node) bool { return node.Spec.Unschedulable })).To(BeFalse(), "a node is cordoned")
		}).Should(Succeed())
	})

	It("rolls no move back, and takes no workload down", func(ctx context.Context) {
		Expect(history(ctx)).To(HaveEach(HaveKeyWithValue("outcome", "Removed")))
		Expect(cluster.Outages()).To(BeEmpty())
	})

	// Otherwise the old nodes might have stayed only because today's controller cannot judge them.
	It("still sees an edit as drift of the old nodes", func(ctx context.Context) {
		plain.editPool(ctx)
		Expect(cluster.Merge(ctx, local.Class(tuned.class, tunedClass), `{"spec": {"tags": {"team": "search"}}}`)).To(Succeed())

		Eventually(drifts.byClaim).Should(And(
			HaveKeyWithValue(plain.among(old.claims)[0].Name, "NodePoolDrifted"),
			HaveKeyWithValue(tuned.among(old.claims)[0].Name, "NodeClassDrift"),
		))
	})
})

package e2e_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const zoneA, zoneB, zoneC = "us-east-1a", "us-east-1b", "us-east-1c"

// addClass makes a class, named as the story is, from lines of its spec that choose at least an image.
func (s story) addClass(ctx context.Context, spec string) string {
	GinkgoHelper()
	Expect(cluster.Create(ctx, local.Class(string(s), spec))).To(Succeed())
	return string(s)
}

// protect gives the app a PodDisruptionBudget.
func (s story) protect(ctx context.Context, app string, maxUnavailable int) {
	GinkgoHelper()
	create(ctx, fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s, namespace: %[2]s},
  spec: {maxUnavailable: %[3]d, selector: {matchLabels: {app: %[1]s}}}}`, app, s, maxUnavailable))
}

var _ = Describe("A shortage", func() {
	// The controller would hold these shortages against later stories.
	forgetLater := func() { DeferCleanup(func() error { return cluster.StartController() }) }

	It("of spot everywhere is met with on-demand", func(ctx context.Context) {
		s, scrape := begin(ctx, "no-spot"), scraping(ctx)
		DeferCleanup(cluster.AWS.SellOut(awssim.Offering{CapacityType: "spot"}))
		s.addPool(ctx, pool{capacity: "spot, on-demand"})
		before, began := cluster.AWS.Errors()["InsufficientInstanceCapacity"], time.Now()
		s.deploy(ctx, "app", 3, "1", "1Gi", onePerNode)

		Eventually(s.running).Should(HaveLen(3))
		Expect(s.launched()).To(And(HaveLen(3), HaveEach(HaveField("CapacityType", "on-demand"))))
		Expect(cluster.AWS.Errors()["InsufficientInstanceCapacity"]).To(BeNumerically(">", before), "spot was never tried")
		AddReportEntry("From the Deployment to the last launch", s.launched()[2].Launched.Sub(began))
		expectDocumented(expectMetrics(scrape, afterShortage))
	})

	It("of capacity in one zone and of addresses in another strands no pod that may run in the third", func(ctx context.Context) {
		s := begin(ctx, "zones")
		forgetLater()
		DeferCleanup(cluster.AWS.SellOut(awssim.Offering{Zone: zoneA}))
		cluster.AWS.SetFreeAddresses(zoneB, 0)
		DeferCleanup(cluster.AWS.SetFreeAddresses, zoneB, 60000)
		s.addPool(ctx, pool{})
		// The free pods are small enough to be planned beside those that are tied to a zone.
		s.deploy(ctx, "in-a", 1, "1", "1Gi", selecting(corev1.LabelTopologyZone, zoneA))
		s.deploy(ctx, "in-b", 1, "1", "1Gi", selecting(corev1.LabelTopologyZone, zoneB))
		s.deploy(ctx, "free", 4, "200m", "256Mi", onePerNode)
		began := time.Now()

		Eventually(s.running).Should(And(HaveLen(4), HaveEach(And(HaveField("App", "free"), HaveField("Zone", zoneC)))))
		Expect(cluster.AWS.Errors()).To(HaveKey("InsufficientFreeAddressesInSubnet"))
		AddReportEntry("From the Deployment to the last launch", lo.LastOrEmpty(s.launched()).Launched.Sub(began))
	})

	It("that cuts a shared fleet short is made up, with no duplicate, though the controller is killed and EC2 lags", Label("long"), func(ctx context.Context) {
		s := begin(ctx, "partial")
		DeferCleanup(cluster.AWS.Ration(awssim.Offering{Type: "r5ad.large"}, 2))
		cluster.AWS.SetLag(8 * time.Second)
		DeferCleanup(cluster.AWS.SetLag, time.Second)
		s.addPool(ctx, pool{name: "heavy", weight: "50", requirements: types("r5ad.large")})
		s.addPool(ctx, pool{name: "light"})
		hold := cluster.AWS.HoldReplies("CreateFleet")
		DeferCleanup(hold.Release)
		s.deploy(ctx, "app", 6, "1", "1Gi", onePerNode, selecting(corev1.LabelTopologyZone, zoneA))
		Eventually(s.launched).Should(HaveLen(2))
		cluster.KillController()
		hold.Release()
		Expect(cluster.StartController()).To(Succeed())

		Eventually(s.running).Should(HaveLen(6))
		Expect(s.launched()).To(HaveLen(6))
		Eventually(func() ([]string, error) { return claims(ctx, s) }).Should(ConsistOf(s.live()))
	})

	It("in a reservation is met with on-demand once it and a block are full", func(ctx context.Context) {
		s, tags := begin(ctx, "reserved"), awssim.Tags{"story": "reserved"}
		plain := cluster.AWS.Reserve(awssim.Reservation{Type: "m6i.large", Zone: zoneA, Count: 2, Tags: tags})
		block := cluster.AWS.Reserve(awssim.Reservation{Type: "m6i.large", Zone: zoneB, Count: 1, Tags: tags, Market: "capacity-block", End: time.Now().Add(24 * time.Hour)})
		class := s.addClass(ctx, "amiSelectorTerms: [{alias: al2023@latest}]\n  capacityReservationSelectorTerms: [{tags: {story: reserved}}]")
		s.addPool(ctx, pool{class: class, capacity: "reserved, on-demand"})
		s.deploy(ctx, "app", 4, "1", "1Gi", onePerNode)

		Eventually(s.running).Should(HaveLen(4))
		Expect(lo.Map(s.launched(), func(i awssim.Instance, _ int) string { return i.ReservationID })).To(ConsistOf(plain, plain, block, ""))
	})

	It("is assumed in a zone that the cluster is shifted away from", func(ctx context.Context) {
		s := begin(ctx, "shifted")
		cluster.AWS.ShiftAwayFrom(zoneA)
		restartWith("--enable-zonal-shift")
		Eventually(cluster.AWS.Calls).Should(HaveKey("GetManagedResource"))
		s.addPool(ctx, pool{})
		s.deploy(ctx, "app", 3, "1", "1Gi", onePerNode)

		Eventually(s.running).Should(And(HaveLen(3), HaveEach(HaveField("Zone", Not(Equal(zoneA))))))
	})
})

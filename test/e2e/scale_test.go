package e2e_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

// alone keeps every pod of the story on a node of its own, at little cost to kube-scheduler.
func alone(_ string, spec *corev1.PodSpec) {
	spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
}

var _ = It("A large fleet of mixed shapes is launched with no duplicate or leak", Label("scale"), func(ctx context.Context) {
	const patience = 20 * time.Minute
	nodes, _ := strconv.Atoi(os.Getenv("DOVETAIL_NODES"))
	if nodes <= 0 {
		Skip("run `make scale`")
	}
	DeferCleanup(func() { Eventually(cluster.Fleet, patience, time.Second).Should(HaveField("Nodes", BeEmpty())) })
	s := begin(ctx, "scale")
	s.addPool(ctx, pool{capacity: "spot, on-demand"})
	shapes := [][2]string{{"1", "2Gi"}, {"1", "12Gi"}, {"3", "4Gi"}, {"3", "12Gi"}, {"3", "26Gi"}, {"7", "10Gi"}, {"7", "26Gi"}, {"6", "50Gi"}, {"14", "24Gi"}, {"28", "100Gi"}}
	calls, bound, began := cluster.AWS.Calls(), seated(), time.Now()
	// Each shape is wanted in each zone, both as spot and on demand.
	const workloads = 60
	for i := range workloads {
		s.deploy(ctx, "app-"+strconv.Itoa(i), int32((nodes+workloads-1-i)/workloads), shapes[i/6][0], shapes[i/6][1], alone,
			selecting(corev1.LabelTopologyZone, []string{zoneA, zoneB, zoneC}[i%3]), selecting("karpenter.sh/capacity-type", []string{"spot", "on-demand"}[i%2]))
	}
	launched := func() int { return len(s.launched()) }
	if os.Getenv("DOVETAIL_FAULTS") == "true" {
		for _, percent := range []int{10, 35, 60} {
			cluster.AWS.LoseReplies("CreateFleet", 5)
			Eventually(launched, patience).Should(BeNumerically(">=", nodes*percent/100))
			Expect(cluster.StartController()).To(Succeed())
		}
	}
	Eventually(launched, patience).Should(BeNumerically(">=", nodes))
	all := s.launched()
	AddReportEntry("Launches", fmt.Sprintf("%d instances of %d types, %.1f s after the first Deployment and %.1f s after the first launch; "+
		"%d CreateFleet and %d CreateLaunchTemplate calls, %d calls throttled",
		nodes, len(lo.Uniq(s.launchedTypes())), all[nodes-1].Launched.Sub(began).Seconds(), all[nodes-1].Launched.Sub(all[0].Launched).Seconds(),
		cluster.AWS.Calls()["CreateFleet"]-calls["CreateFleet"], cluster.AWS.Calls()["CreateLaunchTemplate"]-calls["CreateLaunchTemplate"],
		cluster.AWS.Errors()["RequestLimitExceeded"]))

	Eventually(func() int { return len(s.running()) }, patience, time.Second).Should(Equal(nodes))
	AddReportEntry("Pods", fmt.Sprintf("all run %.0f s after the first Deployment, and Dovetail seated %d", time.Since(began).Seconds(), seated()-bound))
	Eventually(s.nodes(closed), patience, time.Second).Should(BeEmpty())
	Expect(launched()).To(Equal(nodes))
	named, err := claims(ctx, s)
	Expect(err).NotTo(HaveOccurred())
	Expect(named).To(HaveLen(nodes))
	Expect(lo.Without(s.live(), named...)).To(BeEmpty(), "instances that no claim names")
	Expect(lo.UniqBy(all, func(i awssim.Instance) string { return i.Zone })).To(HaveLen(min(nodes, 3)))
	By("deleting the fleet, since every claim has one instance and every instance one claim")
})

package e2e_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const rolledNodes, rolledPods = 2, 4

// rolling starts a fleet whose budget is one node, and whose PDB allows one pod to be down.
func rolling(ctx context.Context, name, imageTerm, capacity string) story {
	GinkgoHelper()
	s := begin(ctx, name)
	class := s.addClass(ctx, "amiFamily: AL2023\n  amiSelectorTerms: [{"+imageTerm+"}]")
	s.addPool(ctx, pool{class: class, capacity: capacity, requirements: types("m6a.large", "m6i.large"), budget: "1"})
	s.deploy(ctx, "app", rolledPods, "800m", "1Gi")
	s.protect(ctx, "app", 1)
	// Otherwise its batch could close in the middle of the next story's pods.
	s.settled()
	return s
}

func (s story) settled() []string {
	GinkgoHelper()
	Eventually(s.running).Should(HaveLen(rolledPods))
	Expect(s.live()).To(HaveLen(rolledNodes))
	return s.live()
}

func (s story) images() []string {
	return lo.Uniq(lo.FilterMap(s.launched(), func(i awssim.Instance, _ int) (string, bool) { return i.ImageID, i.Live() }))
}

// expectRolls watches each story's budget and PDB until its old instances have gone.
func expectRolls(old map[story][]string) {
	GinkgoHelper()
	Eventually(func() (left []string) {
		for s, ids := range old {
			leaving := lo.CountBy(cluster.Fleet().Machines, func(m local.Machine) bool {
				return lo.Contains(ids, m.ProviderID()) && m.Node != nil &&
					lo.ContainsBy(m.Node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1.TaintKeyDisrupted })
			})
			Expect(leaving).To(BeNumerically("<=", 1), "nodes of %s disrupted at once", s)
			Expect(len(s.running())).To(BeNumerically(">=", rolledPods-1), "pods of %s running", s)
			left = append(left, lo.Intersect(s.live(), ids)...)
		}
		return left
	}, 4*time.Minute).Should(BeEmpty())
	for s := range old {
		s.settled()
	}
}

// Images are resolved again only every minute, so these stories restart the controller instead of waiting.
var _ = Describe("A fleet is rolled within its budget and PDB", Label("long"), func() {
	It("for a new recommended AMI, a changed custom AMI or a rebalance recommendation, and not under a pinned alias", func(ctx context.Context) {
		cluster.AWS.AddImage("custom-1", "2026-07-01")
		latest := rolling(ctx, "recommended", "alias: al2023@latest", "on-demand")
		custom := rolling(ctx, "custom", "name: custom-*", "on-demand")
		pinned := rolling(ctx, "pinned", "alias: al2023@v20260701", "spot")
		old := map[story][]string{latest: latest.settled(), custom: custom.settled(), pinned: pinned.settled()[:1]}
		before, spared := latest.images(), pinned.live()[1]

		cluster.AWS.ReleaseImages("2026-08-01")
		newest := cluster.AWS.AddImage("custom-2", "2026-08-01")
		restartWith("--replace-on-rebalance")
		cluster.AWS.RecommendRebalance(pinned.launched()[0].ID)

		expectRolls(old)
		Expect(latest.images()).To(And(HaveLen(1), Not(Equal(before))))
		Expect(custom.images()).To(ConsistOf(newest))
		Expect(pinned.live()).To(ContainElement(spared))
	})

	It("after a control-plane upgrade", func(ctx context.Context) {
		s := rolling(ctx, "upgrade", "alias: al2023@latest", "on-demand")
		old, before := s.settled(), s.images()
		DeferCleanup(func(ctx context.Context) {
			// A later story's nodes must not start on the other version's images.
			class := object("karpenter.k8s.aws/v1", "EC2NodeClass")
			Eventually(func() ([]byte, error) {
				Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: "default"}, class)).To(Succeed())
				return class.MarshalJSON()
			}).ShouldNot(ContainSubstring("-1.99-"))
		})
		version := cluster.AWS.SetVersion("1.99")
		DeferCleanup(func() { cluster.AWS.SetVersion(version) })
		restartWith("--eks-control-plane")

		expectRolls(map[story][]string{s: old})
		Expect(s.images()).To(And(HaveLen(1), Not(Equal(before))))
	})
})

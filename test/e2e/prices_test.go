package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

var _ = Describe("True prices", func() {
	It("fill a commitment, then follow an overlay up to the cluster's limit, and move at that limit when the commitment grows", Label("long"), func(ctx context.Context) {
		s, file := begin(ctx, "prices"), filepath.Join(GinkgoT().TempDir(), "commitments.yaml")
		reserve := func(cores string) {
			Expect(os.WriteFile(file, fmt.Appendf(nil, "{version: 1, commitments: [{name: m5, hourlyCost: 0.1, cpu: %s, requirements: [%s]}]}", cores, types("m5.xlarge")), 0o600)).To(Succeed())
		}
		fleet := func() []string {
			return lo.FilterMap(s.launched(), func(i awssim.Instance, _ int) (string, bool) { return i.Type + " " + i.CapacityType, i.Live() })
		}
		reserve("4")
		scrape := scraping(ctx, "--feature-gates=NodeOverlay=true", "--commitments="+file, "--cluster-limits=cpu=8", "--cost-limit=5")

		By("using the overlay whose name sorts last")
		s.addPool(ctx, pool{requirements: types("c5.xlarge", "m5.xlarge", "r5.xlarge"), capacity: "spot, on-demand"})
		DeferCleanup(func(ctx context.Context) error {
			return cluster.Client.DeleteAllOf(ctx, object("karpenter.sh/v1alpha1", "NodeOverlay"))
		})
		for name, change := range map[string]string{"a": `price: "9"`, "b": `priceAdjustment: "-60%", capacity: {example.com/fuse: 2}`} {
			create(ctx, fmt.Sprintf(`{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: %s}, spec: {requirements: [%s], %s}}`, name, types("r5.xlarge"), change))
		}
		verdict := func(name string) (string, error) {
			stored, overlay := object("karpenter.sh/v1alpha1", "NodeOverlay"), v1alpha1.NodeOverlay{}
			if err := cluster.Client.Get(ctx, client.ObjectKey{Name: name}, stored); err != nil {
				return "", err
			}
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &overlay)
			conditions := overlay.Status.Conditions
			return fmt.Sprint(meta.IsStatusConditionTrue(conditions, v1.ConditionReady), " ", lo.FromPtr(meta.FindStatusCondition(conditions, v1.ConditionValidationSucceeded)).Reason), err
		}
		Eventually(verdict).WithArguments("a").Should(Equal("false Conflict"))
		Eventually(verdict).WithArguments("b").Should(Equal("true ValidationSucceeded"))

		By("buying what is paid for, then the overlay's bargain, and then nothing")
		s.deploy(ctx, "web", 3, "3", "1Gi")
		Eventually(s.running).Should(HaveLen(2))
		Expect(fleet()).To(ConsistOf("m5.xlarge on-demand", "r5.xlarge spot"))
		Eventually(s.complaints(ctx)).Should(ContainElement(ContainSubstring("the cluster is at its limit `cpu: 8`")))
		stored, list := object("karpenter.sh/v1", "NodeClaimList"), v1.NodeClaimList{}
		listed := &unstructured.UnstructuredList{Object: stored.Object}
		Expect(cluster.Client.List(ctx, listed, client.MatchingLabels{storyLabel: string(s), v1.LabelCapacityType: v1.CapacityTypeSpot})).To(Succeed())
		Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(listed.UnstructuredContent(), &list)).To(Succeed())
		Expect(list.Items).To(ConsistOf(And(
			HaveField("Annotations", And(HaveKeyWithValue(v1alpha1.AnnotationPriceOverlayApplied, "true"), HaveKeyWithValue(v1alpha1.AnnotationCapacityOverlayApplied, "true"))),
			HaveField("Status.Allocatable", HaveKey(corev1.ResourceName("example.com/fuse"))),
		)))
		Expect(cluster.Dovetail(ctx, "plan", "--disrupt", "-o", "json", "--commitments="+file)).To(And(ContainSubstring("NodeOverlays applied"), ContainSubstring("NodeOverlay a is not used")))
		s.scale(ctx, "web", 2)

		By("keeping the commitment while its file is broken")
		reserve("many")
		s.editPool(ctx, `{"disruption": {"consolidateAfter": "1s"}}`)
		expectMetrics(scrape, map[string]float64{
			"dovetail_commitments_stale": 1, "dovetail_commitment_used_ratio commitment=m5": 1, "dovetail_fleet_covered_hourly_cost": 0.192,
			"dovetail_cluster_usage resource_type=cpu": 8, "dovetail_cluster_limit resource_type=cpu": 8,
			"dovetail_cluster_usage resource_type=hourly_cost": some, "dovetail_cluster_limit resource_type=hourly_cost": 5,
		})

		By("leaving spot once the file has room for both pods")
		reserve("8")
		Eventually(fleet).Should(ConsistOf("m5.xlarge on-demand", "m5.xlarge on-demand"))
		Eventually(s.running).Should(HaveLen(2))
		Expect(s.launched()).To(HaveLen(3))
	})
})

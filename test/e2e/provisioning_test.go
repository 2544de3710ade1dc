package e2e_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

var _ = Describe("Pending pods", func() {
	deployMix := func(ctx context.Context, s story) (pods int) {
		s.deploy(ctx, "web", 20, "500m", "1Gi")
		s.deploy(ctx, "cache", 3, "1", "12Gi", onePerNode)
		s.deploy(ctx, "api", 7, "1500m", "2Gi", spreadOverZones)
		return 30
	}

	It("are seated on new nodes, beside the daemons, with no node left closed", func(ctx context.Context) {
		s, before := begin(ctx, "mix"), seated()
		s.addPool(ctx, pool{})
		pods := deployMix(ctx, s)

		Eventually(s.running).Should(HaveLen(pods))
		Eventually(daemonsRun(s)).Should(Succeed())
		Eventually(s.nodes(closed)).Should(BeEmpty())
		Expect(s.refused()).To(BeEmpty())
		Expect(seated()).To(BeNumerically(">", before))
		Expect(claims(ctx, s)).To(ConsistOf(s.live()))
	})

	It("all run with seating off, and only kube-scheduler binds them", func(ctx context.Context) {
		Expect(cluster.StartController("--seat-pods=false")).To(Succeed())
		DeferCleanup(cluster.StartController)
		s, before := begin(ctx, "unseated"), seated()
		s.addPool(ctx, pool{})
		pods := deployMix(ctx, s)

		Eventually(s.running).Should(HaveLen(pods))
		Expect(seated()).To(Equal(before))
	})

	It("get the cheapest type that holds them", func(ctx context.Context) {
		s := begin(ctx, "cheapest")
		s.addPool(ctx, pool{requirements: types("c6a.large", "c6a.xlarge", "m6a.large", "m6i.large", "r6a.large")})
		s.deploy(ctx, "app", 1, "1", "5Gi")

		Eventually(s.running).Should(HaveLen(1))
		Expect(s.launchedTypes()).To(ConsistOf("m6a.large"))
	})

	It("get ARM, x86 and GPU types as they ask", func(ctx context.Context) {
		const gpu = "nvidia.com/gpu"
		s := begin(ctx, "hardware")
		s.addPool(ctx, pool{})
		s.addPool(ctx, pool{
			name: "gpu", taints: "{key: " + gpu + ", effect: NoSchedule}",
			requirements: "{key: karpenter.k8s.aws/instance-family, operator: In, values: [g4dn, g5]}",
		})
		s.deploy(ctx, "arm", 2, "1", "1Gi", selecting(corev1.LabelArchStable, "arm64"))
		s.deploy(ctx, "x86", 2, "1", "1Gi", selecting(corev1.LabelArchStable, "amd64"))
		s.deploy(ctx, "model", 2, "2", "8Gi", func(_ string, spec *corev1.PodSpec) {
			spec.Tolerations = []corev1.Toleration{{Key: gpu, Operator: corev1.TolerationOpExists}}
			spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
		})

		Eventually(s.running).Should(HaveLen(6))
		byApp := lo.GroupBy(s.running(), func(p placement) string { return p.App })
		Expect(byApp["arm"]).To(HaveEach(And(HaveField("Arch", "arm64"), HaveField("Pool", "hardware.main"))))
		Expect(byApp["x86"]).To(HaveEach(And(HaveField("Arch", "amd64"), HaveField("Pool", "hardware.main"))))
		Expect(byApp["model"]).To(HaveEach(HaveField("Type", "g4dn.xlarge")))
		Expect(s.refused()).To(BeEmpty(), "a pod was bound before its GPU was reported")
	})

	It("keep their spread over zones as they grow", func(ctx context.Context) {
		s := begin(ctx, "spread")
		s.addPool(ctx, pool{})
		perZone := func() []int {
			return lo.Values(lo.CountValuesBy(s.running(), func(p placement) string { return p.Zone }))
		}
		// kube-scheduler counts only zones that have a node, unless told how many to expect.
		s.deploy(ctx, "web", 9, "1", "1Gi", spreadOverZones, func(_ string, spec *corev1.PodSpec) {
			spec.TopologySpreadConstraints[0].MinDomains = new(int32(3))
		})
		Eventually(perZone).Should(ConsistOf(3, 3, 3))
		s.scale(ctx, "web", 20)
		Eventually(perZone).Should(ConsistOf(7, 7, 6))
	})

	It("never take a pool past its limit of 16 CPUs", func(ctx context.Context) {
		s := begin(ctx, "limit")
		s.addPool(ctx, pool{limits: `cpu: "16"`})
		s.deploy(ctx, "app", 3, "1", "1Gi")
		// More arrive while the first claims are in flight.
		Eventually(s.launched).ShouldNot(BeEmpty())
		s.scale(ctx, "app", 40)

		Eventually(s.complaints(ctx)).Should(ContainElement(ContainSubstring("limit")))
		Eventually(func() int { return len(s.running()) }).Should(BeNumerically(">=", 8))
		By("replacing a node at the limit")
		first := s.running()[0].Node
		deleted := time.Now()
		deleteNode(ctx, first)
		Eventually(s.nodes(anyNode)).ShouldNot(ContainElement(first))
		Eventually(func() int { return lo.SumBy(s.launched(), liveCPUs(time.Now())) }).Should(BeNumerically(">=", 15))
		Eventually(func() int { return len(s.running()) }).Should(BeNumerically(">=", 8))

		// The total rises only at a launch, so this covers every moment.
		all := lo.Map(s.launched(), func(i awssim.Instance, _ int) awssim.Instance {
			// A node stops counting once it is deleted, or a full pool could replace none before draining it.
			if i.NodeName == first {
				i.Terminated = deleted
			}
			return i
		})
		for _, instance := range all {
			Expect(lo.SumBy(all, liveCPUs(instance.Launched))).To(BeNumerically("<=", 16), "CPUs once %s was launched", instance.Type)
		}
	})

	It("are told why nothing fits, and hold up no others", func(ctx context.Context) {
		s := begin(ctx, "misfit")
		s.addPool(ctx, pool{requirements: types("m6a.large", "m6a.xlarge")})
		s.deploy(ctx, "huge", 1, "1", "70Gi")
		s.deploy(ctx, "small", 1, "1", "1Gi")

		Eventually(s.complaints(ctx)).Should(ContainElement(And(ContainSubstring("70Gi"), ContainSubstring("misfit.main"))))
		Eventually(s.running).Should(ConsistOf(HaveField("App", "small")))
		Expect(s.launchedTypes()).To(ConsistOf("m6a.large"))
	})

	It("get a node in the zone of their volume, when they move", func(ctx context.Context) {
		s := begin(ctx, "volume")
		s.addPool(ctx, pool{})
		create(ctx, `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: ebs}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: topology.ebs.csi.aws.com/zone, values: [us-east-1b, us-east-1c]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: volume}
spec: {storageClassName: ebs, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`)
		s.deploy(ctx, "database", 1, "1", "1Gi", func(_ string, spec *corev1.PodSpec) {
			spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
			}}}
		})
		Eventually(s.running).Should(ConsistOf(HaveField("Zone", BeElementOf("us-east-1b", "us-east-1c"))))

		first := s.running()[0]
		deleteNode(ctx, first.Node)
		Eventually(s.running).Should(ConsistOf(HaveField("Node", Not(Equal(first.Node)))))
		Expect(s.launched()).To(And(HaveLen(2), HaveEach(HaveField("Zone", first.Zone))))
	})
})

func liveCPUs(at time.Time) func(awssim.Instance) int {
	return func(i awssim.Instance) int {
		return lo.Ternary(!i.Launched.After(at) && (i.Live() || i.Terminated.After(at)), i.VCPUs, 0)
	}
}

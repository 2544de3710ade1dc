package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = It("A class in a placement group spreads pods over its partitions, on the tenancy that the pool asks for", func(ctx context.Context) {
	const partition, tenancy = "karpenter.k8s.aws/placement-group-partition", "karpenter.k8s.aws/instance-tenancy"
	s := begin(ctx, "partitions")
	cluster.AWS.AddPlacementGroup("racks", "partition", 3)
	class := s.addClass(ctx, "amiSelectorTerms: [{alias: al2023@latest}]\n  placementGroupSelector: {name: racks}")
	s.addPool(ctx, pool{class: class, requirements: types("m6i.large") + ", {key: " + tenancy + ", operator: In, values: [dedicated]}"})
	s.deploy(ctx, "app", 3, "100m", "100Mi", func(app string, spec *corev1.PodSpec) {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, MinDomains: new(int32(3)), TopologyKey: partition, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: appSelector(app),
		}}
	})

	Eventually(s.running).Should(HaveLen(3))
	var nodes corev1.NodeList
	Expect(cluster.Client.List(ctx, &nodes, client.MatchingLabels{storyLabel: string(s)})).To(Succeed())
	Expect(lo.Map(nodes.Items, func(n corev1.Node, _ int) string { return n.Labels[tenancy] + " " + n.Labels[partition] })).
		To(ConsistOf("dedicated 1", "dedicated 2", "dedicated 3"))
})

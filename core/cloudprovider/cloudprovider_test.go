package cloudprovider_test

import (
	"errors"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

func TestCloudProvider(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "cloudprovider")
}

var _ = Describe("Labels", func() {
	keys := cloudprovider.Labels{WellKnown: []string{"toy/shape"}, Aliases: map[string]string{"csi.toy/zone": corev1.LabelTopologyZone}}

	DescribeTable("read a key",
		func(key, canonical string, wellKnown bool) {
			Expect(keys.Canonical(key)).To(Equal(canonical))
			Expect(keys.IsWellKnown(key)).To(Equal(wellKnown))
		},
		Entry("that is every cloud's alias", "beta.kubernetes.io/arch", corev1.LabelArchStable, true),
		Entry("that is the provider's alias", "csi.toy/zone", corev1.LabelTopologyZone, true),
		Entry("of the provider's", "toy/shape", "toy/shape", true),
		Entry("of the user's", "team", "team", false),
	)

	It("add the aliases that a node lacks, and keep those that it has", func() {
		Expect(keys.WithAliases(map[string]string{corev1.LabelTopologyZone: "north", "csi.toy/zone": ""})).To(Equal(map[string]string{
			corev1.LabelTopologyZone: "north", corev1.LabelFailureDomainBetaZone: "north", "csi.toy/zone": "",
		}))
	})

	It("sell Karpenter's capacity types unless they name others", func() {
		Expect(keys.Sold()).To(ConsistOf("on-demand", "spot", "reserved"))
		Expect(cloudprovider.Labels{CapacityTypes: []string{"leased"}}.Sold()).To(ConsistOf("leased"))
	})
})

var _ = Describe("An offering", func() {
	It("is ranked by its price unless it has a rank of its own", func() {
		Expect((&cloudprovider.Offering{Price: 2}).Rank()).To(Equal(2.0))
		Expect((&cloudprovider.Offering{Price: 2, RankPrice: 1}).Rank()).To(Equal(1.0))
	})

	It("gives a node its own labels over those of its type", func() {
		t := &cloudprovider.InstanceType{Name: "oak", Labels: map[string]string{"a": "type", "b": "type"}}
		Expect(t.NodeLabels(&cloudprovider.Offering{Zone: "north", CapacityType: "spot", Labels: map[string]string{"b": "offering"}})).To(Equal(map[string]string{
			"a": "type", "b": "offering", corev1.LabelInstanceTypeStable: "oak", corev1.LabelTopologyZone: "north", v1.LabelCapacityType: "spot",
		}))
	})
})

var errCause = errors.New("the cause")

var _ = DescribeTable("A launch's error shows and wraps its cause",
	func(err error) {
		Expect(err).To(And(MatchError(errCause), MatchError(HaveSuffix("the cause"))))
	},
	Entry("for a shortage", &cloudprovider.InsufficientCapacityError{Err: errCause}),
	Entry("for a class", &cloudprovider.ClassNotReadyError{Err: errCause}),
	Entry("for a retry", &cloudprovider.LaunchError{Err: errCause}),
)

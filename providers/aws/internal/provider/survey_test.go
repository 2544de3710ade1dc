package provider

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/requirements"
)

var _ = Describe("for a report", func() {
	labelled := func(labels map[string]string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
	}
	catalog := func(labels map[string]string) *cloudprovider.Catalog {
		return lo.Must(Definition().OfflineCatalog(cloudprovider.CatalogRequest{Class: classFor([]*corev1.Node{labelled(labels)})}))
	}
	standIns := func(allowed, all instanceTypes) instanceTypes {
		set := requirements.FromAPI(peers(allowed), cloudprovider.Labels{}.Canonical)
		return lo.Filter(all, func(t *cloudprovider.InstanceType, _ int) bool { return set.Matches(t.Labels) })
	}

	DescribeTable("picks",
		func(pick func(allowed, all instanceTypes) instanceTypes, from string, some, none []string) {
			all := catalog(nil).InstanceTypes
			picked := pick(lo.Filter(all, func(t *cloudprovider.InstanceType, _ int) bool { return t.Name == from }), all)
			names := lo.Map(picked, func(t *cloudprovider.InstanceType, _ int) string { return t.Name })
			Expect(names).To(ContainElements(some))
			Expect(lo.Intersect(names, none)).To(BeEmpty())
		},
		Entry("ARM types of the same shape", armTwins, "m6i.xlarge", []string{"m6g.xlarge", "m7g.xlarge"}, []string{"m7g.large", "c7g.xlarge", "m7i.xlarge"}),
		Entry("later generations of the same shape", successors, "m5.xlarge", []string{"m6a.xlarge", "m7i.xlarge"}, []string{"m4.xlarge", "m5a.xlarge", "m7g.xlarge"}),
		Entry("other sizes of the family", otherSizes, "m5.xlarge", []string{"m5.large", "m5.24xlarge"}, []string{"m5.metal", "m5a.large"}),
		Entry("no burstable stand-ins", standIns, "m5.xlarge", []string{"c6a.large", "r5.xlarge"}, []string{"t3a.xlarge", "m4.xlarge", "g5.xlarge"}),
		Entry("stand-ins with the same GPU", standIns, "g5.2xlarge", []string{"g5.xlarge"}, []string{"g4dn.xlarge", "m5.xlarge"}),
		Entry("stand-ins with a local disk", standIns, "m5d.xlarge", []string{"c6id.large"}, []string{"m5.xlarge"}),
	)

	It("reads a managed node group's labels", func() {
		group, bought := identify(labelled(map[string]string{"eks.amazonaws.com/nodegroup": "batch", "eks.amazonaws.com/capacityType": "SPOT"}))
		Expect([]string{group, bought}).To(Equal([]string{"batch", "spot"}))
	})

	It("has a catalogue for the nodes' own zones and system", func() {
		c := catalog(map[string]string{corev1.LabelTopologyZone: "eu-west-1b", corev1.LabelOSStable: "windows"})
		Expect(c.Source).To(ContainSubstring("standing in for those of eu-west-1"))
		Expect(c.InstanceTypes[0].Offerings).To(HaveEach(HaveField("Zone", "eu-west-1b")))
		Expect(c.InstanceTypes[0].Labels).To(HaveKeyWithValue(corev1.LabelOSStable, "windows"))
	})
})

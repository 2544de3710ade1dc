package cloudprovider_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

var _ = DescribeTable("The traits of a capacity type",
	func(described map[string]cloudprovider.Traits, name string, want cloudprovider.Traits) {
		labels := cloudprovider.Labels{CapacityTraits: described}
		Expect(labels.Traits(name)).To(Equal(want))
		Expect(labels.NodeTraits(map[string]string{v1.LabelCapacityType: name})).To(Equal(want))
	},
	Entry("make spot interruptible by default", nil, "spot", cloudprovider.Traits{Interruptible: true, MinInstanceTypes: 15}),
	Entry("make reserved prepaid by default", nil, "reserved", cloudprovider.Traits{Prepaid: true}),
	Entry("are none for on-demand", nil, "on-demand", cloudprovider.Traits{}),
	Entry("are none for a node that does not say how it was bought", nil, "", cloudprovider.Traits{}),
	Entry("are the provider's for a name of its own",
		map[string]cloudprovider.Traits{"borrowed": {Interruptible: true, Notice: time.Minute}}, "borrowed", cloudprovider.Traits{Interruptible: true, Notice: time.Minute}),
	Entry("replace the default whole", map[string]cloudprovider.Traits{"spot": {}}, "spot", cloudprovider.Traits{}),
	Entry("keep the default of a name that is left out", map[string]cloudprovider.Traits{"spot": {}}, "reserved", cloudprovider.Traits{Prepaid: true}),
)

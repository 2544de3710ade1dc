package unavailable_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
)

func TestUnavailable(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Unavailable offerings")
}

type family string

func (f family) Contains(instanceType string) bool { return strings.HasPrefix(instanceType, string(f)) }

var _ = Describe("The cache", func() {
	var (
		clock *clocktesting.FakeClock
		cache *unavailable.Cache
	)
	BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Now())
		cache = &unavailable.Cache{Clock: clock}
	})
	add := func(scope unavailable.Scope, ttl time.Duration) {
		cache.Add(map[unavailable.Scope]time.Duration{scope: ttl})
	}
	north, south := unavailable.Scope{Zone: "north"}, unavailable.Scope{Zone: "south"}

	DescribeTable("tells whether an offering is covered by a shortage",
		func(scope unavailable.Scope, want bool) {
			add(scope, time.Minute)
			Expect(cache.Current().Has(scope)).To(BeTrue())
			Expect(cache.Current().Covers("default", "oak-2", "north", "spot")).To(Equal(want))
		},
		Entry("of the whole account", unavailable.Scope{}, true),
		Entry("of that offering", unavailable.Scope{Class: "default", InstanceType: "oak-2", Zone: "north", CapacityType: "spot"}, true),
		Entry("of its family", unavailable.Scope{Types: family("oak")}, true),
		Entry("of another family", unavailable.Scope{Types: family("pine")}, false),
		Entry("of another type", unavailable.Scope{InstanceType: "oak-4"}, false),
		Entry("in another zone", south, false),
		Entry("of another capacity type", unavailable.Scope{CapacityType: "on-demand"}, false),
		Entry("for another class", unavailable.Scope{Class: "other"}, false),
		Entry("of a subnet's addresses", unavailable.Scope{Subnet: "a"}, false),
	)

	It("forgets each shortage at its latest end, and changes its version only then", func() {
		add(north, 2*time.Minute)
		add(north, time.Second)
		add(south, time.Minute)
		before := cache.Current()
		cache.Add(nil)
		clock.Step(59 * time.Second)
		Expect(cache.Current().Version).To(Equal(before.Version))
		clock.Step(time.Second)
		Expect(cache.Current().Scopes()).To(ConsistOf(north))
		Expect(cache.Current().Version).To(BeNumerically(">", before.Version))
		Expect(before.Scopes()).To(ConsistOf(north, south))
		clock.Step(time.Minute)
		Expect(cache.Current().Scopes()).To(BeEmpty())
	})

	It("marks offerings in a copy of their type", func() {
		types := []*cloudprovider.InstanceType{
			{Name: "oak-2", Offerings: []cloudprovider.Offering{{Zone: "north"}, {Zone: "south"}, {Zone: "east"}}},
			{Name: "oak-4", Offerings: []cloudprovider.Offering{{Zone: "south"}}},
		}
		add(north, time.Minute)
		marked := cache.Current().Mark("default", types, "east")
		Expect(marked[0].Offerings).To(Equal([]cloudprovider.Offering{{Zone: "north", Unavailable: true}, {Zone: "south"}, {Zone: "east", Unavailable: true}}))
		Expect(marked[1]).To(BeIdenticalTo(types[1]))
		Expect(types[0].Offerings).To(HaveEach(HaveField("Unavailable", false)))
	})
})

package provision_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var _ = Describe("Where regional offerings are sold", func() {
	anywhere := Given(AnyPool()).Selling(WithRegional(Catalog()))
	soldOut := func(gone func(*cloudprovider.InstanceType, *cloudprovider.Offering) bool) Cluster {
		catalog := WithRegional(Catalog())
		for _, typ := range catalog.InstanceTypes {
			for i := range typ.Offerings {
				typ.Offerings[i].Unavailable = typ.Offerings[i].Zone != Regional && gone(typ, &typ.Offerings[i])
			}
		}
		return anywhere.Selling(catalog)
	}
	regionalPool := func(spec string) Cluster {
		return anywhere.Plus(Pool("regional", spec, Requiring(Is(ZoneKey, "In", Regional))))
	}
	fullRegionalNode := anywhere.Plus(Node("x", Regional, 2)).And(Pods("db", 1, "cpu: 2", "").On("x"))
	preferByZone, onlyRegional := strings.Replace(ByZone, "DoNotSchedule", "ScheduleAnyway", 1), "nodeSelector: {"+ZoneKey+": '0'}"

	DescribeTable("the web pods in real zones, on regional nodes and with no place number",
		func(c Cluster, zonal, regional, unplaced int) {
			plan := c.Plan()
			counts := CountBy(plan, ZoneKey, "web")
			Expect([]int{lo.Sum(lo.Values(counts)) - counts[Regional], counts[Regional], Unplaced(plan)}).To(Equal([]int{zonal, regional, unplaced}))
		},
		Entry("with no constraint", anywhere.And(Web(12, "")), 12, 0, 0),
		Entry("with a resilience budget", anywhere.Spending(10).And(Web(4, "").Of(model.KindStatefulSet)), 4, 0, 0),
		Entry("with a budget and one real zone", soldOut(func(_ *cloudprovider.InstanceType, o *cloudprovider.Offering) bool { return o.Zone != "a" }).
			Spending(10).And(Web(4, "").Of(model.KindStatefulSet)), 4, 0, 0),
		Entry("under a hard spread", anywhere.And(Web(12, ByZone)), 12, 0, 0),
		Entry("under a hard spread of a few", anywhere.And(Web(4, ByZone)), 4, 0, 0),
		Entry("under a soft spread", anywhere.And(Web(12, preferByZone)), 12, 0, 0),
		Entry("under a spread in a pool with a limit", Given(Pool("default", "limits: {cpu: 100}", "")).Selling(anywhere.Sold).And(Web(12, ByZone)), 12, 0, 0),
		Entry("under a spread, beside a regional pool", regionalPool("").And(Web(12, ByZone)), 12, 0, 0),
		Entry("under anti-affinity that wants a fourth zone", anywhere.And(Web(4, Affinity(Apart(ZoneKey, "web")))), 3, 0, 1),
		Entry("under a spread that wants a fourth zone", anywhere.And(Web(4, Spreads(Spreading(ZoneKey, "web", "minDomains: 4")))), 3, 0, 1),

		Entry("if they require a regional node", anywhere.And(Web(4, onlyRegional+", "+ByZone)), 0, 4, 0),
		Entry("if the heaviest pool does", regionalPool("weight: 9").And(Web(4, "")), 0, 4, 0),
		Entry("if every zone is sold out", soldOut(func(*cloudprovider.InstanceType, *cloudprovider.Offering) bool { return true }).And(Web(4, ByZone)), 0, 4, 0),
		Entry("if no zone has a type large enough", soldOut(func(t *cloudprovider.InstanceType, _ *cloudprovider.Offering) bool { return t.Name != "c2" }).
			And(Pods("web", 2, "cpu: 3", ByZone)), 0, 2, 0),

		Entry("if a hard spread counts a regional node that runs", fullRegionalNode.And(Web(11, ByZone)), 9, 2, 0),
		Entry("if it counts one that the plan buys for another pod", anywhere.And(Pods("db", 1, "cpu: 2", onlyRegional), Web(11, ByZone)), 9, 2, 0),
		Entry("if its maxSkew lets the zones have them all", fullRegionalNode.And(Web(12, strings.Replace(ByZone, "maxSkew: 1", "maxSkew: 4", 1))), 12, 0, 0),
		Entry("if the spread is soft", fullRegionalNode.And(Web(12, preferByZone)), 12, 0, 0),
		Entry("if they must be near a pod on one", fullRegionalNode.And(Web(1, Affinity(Near(ZoneKey, "db")+", "+Apart(ZoneKey, "web")))), 0, 1, 0),
	)

	It("a soft spread stays even beside a regional node", func() {
		Expect(CountBy(fullRegionalNode.And(Web(12, preferByZone)).Plan(), ZoneKey, "web")).To(Equal(Counts{"a": 4, "b": 4, "c": 4}))
	})
})

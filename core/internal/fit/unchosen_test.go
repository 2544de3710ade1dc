package fit_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var _ = DescribeTable("A rule's domains",
	func(spec string, open []string, inNewZone bool) {
		state := stateOf(threeZones().And(Web(1, spec)).State())
		domains := state.DomainsFor(&state.Groups[0].Rules[0])
		Expect(domains.Open).To(ConsistOf(open))
		Expect(lo.Filter([]string{"a", "b", "c"}, func(zone string, _ int) bool { return domains.Requirement().Allows(zone) })).To(ConsistOf(open))
		Expect(domains.Requirement().Allows("d")).To(Equal(inNewZone))
	},
	Entry("are the emptiest, and any new one, for a spread", ByZone, []string{"b", "c"}, true),
	Entry("are those with a matching pod for an affinity", Affinity(Near(ZoneKey, "web")), []string{"a", "b", "c"}, false),
	Entry("are only new ones for an anti-affinity", Affinity(Apart(ZoneKey, "web")), nil, true),
)

var _ = Describe("A scope", func() {
	It("leaves out the other nodes and pools", func() {
		snap := threeZones().Plus(AnyPool()).And(Web(1, "")).State().Snapshot(time.Time{})
		problem := fit.Scope{Nodes: snap.Nodes[:1]}.Compile(snap, snap.Pending, fit.Policy{}, fit.ForPlanning)
		Expect(admitted(fit.NewState(problem))).To(Equal([]int{9}))
		Expect(problem.Offerings.List).To(BeEmpty())
	})

	It("states a static pool's request as groups that each take a whole new node", func() {
		snap := Given(Pool("static", "replicas: 2", ""), Node("x", "b", 8)).State().Snapshot(time.Time{})
		request := fit.NodeRequest{ByZone: map[string]int{"b": 2}, Room: model.Resources{"cpu": 3000}}
		state := fit.NewState(request.Compile(snap, snap.Pools[0], fit.Policy{}))
		g := state.Groups[0]
		Expect(g.Count).To(Equal(2))
		cheapest := state.Offerings.Cheapest(g.NodeSet.Offerings, g.Size)
		Expect(cheapest.Zone + " " + cheapest.Type.Name).To(Equal("b c4"))
		state.AddNode(&fit.NewNode{Offering: cheapest, Room: cheapest.Room})
		Expect(admitted(state)).To(Equal([]int{0, 1}))
	})
})

var _ = DescribeTable("A NodeClaim with minValues of 2 families can be launched",
	func(memory string, want bool) {
		pool := Pool("default", "", Requiring("{key: "+FamilyKey+", operator: Exists, minValues: 2}"))
		state := stateOf(Given(pool).And(Pods("web", 1, "memory: "+memory, "")).State())
		Expect(state.CanLaunch(state.Offerings.All, state.Groups[0].Size)).To(Equal(want))
	},
	Entry("for a pod that two hold", "200Gi", true),
	Entry("not for one that only one holds", "300Gi", false),
)

package provision_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

func staticPool(spec, template string) *v1.NodePool {
	return Pool("default", "replicas: 3, "+spec, template)
}

func replicas(state *model.State) ([]*nodeclaim.Planned, provision.Obstacle) {
	snap := state.Snapshot(time.Time{})
	return lo.Must2(provision.Replicas(context.Background(), snap, fit.Policy{}, snap.Pool("default"), 3))
}

func placesOf(nodes ...*nodeclaim.Planned) []string {
	return lo.Map(nodes, func(n *nodeclaim.Planned, _ int) string { return n.Type.Name + " " + n.Offering.Zone })
}

var _ = DescribeTable("A static pool's three new nodes",
	func(c Cluster, want ...string) {
		nodes, why := replicas(c.State())
		Expect(why).To(BeZero())
		Expect(placesOf(nodes...)).To(ConsistOf(want))
		Expect(nodes).To(HaveEach(And(HaveField("Pods", BeEmpty()), HaveField("Requested", BeEmpty()))))
	},
	Entry("are the cheapest in each zone", Given(staticPool("", "")), "c2 a", "c2 b", "c2 c"),
	Entry("are not regional where a zone has any", Given(staticPool("", Requiring(Is(ZoneKey, "In", "a", Regional)))).Selling(WithRegional(Catalog())), "c2 a", "c2 a", "c2 a"),
	Entry("are regional if the pool requires it", Given(staticPool("", Requiring(Is(ZoneKey, "In", Regional)))).Selling(WithRegional(Catalog())), "c2 0", "c2 0", "c2 0"),
	Entry("are new though a node has room, and even the zones out",
		Given(staticPool("", ""), Bought("x", "default", "m8"), Bought("y", "default", "m8"), Bought("z", "default", "m8", ZoneKey, "b")), "c2 b", "c2 c", "c2 c"),
	Entry("heed neither its taints nor its own limits", Given(staticPool("limits: {nodes: 1}", "taints: [{key: red, effect: NoSchedule}]")), "c2 a", "c2 b", "c2 c"),
	Entry("come from no other pool", Given(staticPool("", Requiring(Is(FamilyKey, "In", "r"))), Pool("cheaper", "weight: 9", "")), "r2 a", "r2 b", "r2 c"),
	Entry("stay out of zones that are much dearer", Given(staticPool("", "")).Selling(Changed(func(_ *cloudprovider.InstanceType, o *cloudprovider.Offering) {
		o.Price *= lo.Ternary(o.Zone == "b", 1.0, 2)
	})), "c2 b", "c2 b", "c2 b"),
)

var _ = DescribeTable("A static pool that falls short says why",
	func(state *model.State, want int, code explain.Code) {
		nodes, why := replicas(state)
		Expect(nodes).To(HaveLen(want))
		Expect(why.Code).To(Equal(code))
	},
	Entry("at the cluster's limit", Given(staticPool("", "")).Limited("{cpu: 4}", 0), 2, explain.NoOffering),
	Entry("if no type meets its requirements", Given(staticPool("", Requiring(Is(FamilyKey, "In", "x")))).State(), 0, explain.NodePoolRequirements),
)

var _ = DescribeTable("The successor of a static pool's node in zone b, with pods of 3 CPUs",
	func(requirement, want string) {
		snap := Given(staticPool("", Requiring(requirement)), Bought("old", "default", "m8", ZoneKey, "b")).And(Pods("web", 3, "cpu: 1", "").On("old")).State().Snapshot(time.Time{})
		node, _ := lo.Must2(provision.Successor(context.Background(), snap, fit.Policy{}, snap.Node("old")))
		Expect(placesOf(node)).To(ConsistOf(want))
	},
	Entry("holds them, in that zone", Is(CPUKey, "Exists"), "c4 b"),
	Entry("gives up the zone before the room", Is(ZoneKey, "In", "c"), "c4 c"),
	Entry("is smaller if it must be", Is(CPUKey, "Lt", "3"), "c2 b"),
)

var _ = It("The successor of a static pool's regional node is in a zone", func() {
	snap := Given(staticPool("", Requiring(Is(ZoneKey, "In", "a", Regional))), Bought("old", "default", "m2", ZoneKey, Regional)).Selling(WithRegional(Catalog())).State().Snapshot(time.Time{})
	node, _ := lo.Must2(provision.Successor(context.Background(), snap, fit.Policy{}, snap.Node("old")))
	Expect(placesOf(node)).To(ConsistOf("c2 a"))
})

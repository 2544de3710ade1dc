package offering_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

// twoCPUs sells c2, g2, m2 and r2, which is their order by price. Only g2 and m2 have the same memory.
func twoCPUs(objects ...Replicas) Cluster {
	return Given(Pool("default", "", Requiring(Is(CPUKey, "In", "2")))).And(objects...)
}

var _ = DescribeTable("The undominated instance types",
	func(state *model.State, want ...string) {
		types := offering.Undominated(state.Snapshot(time.Time{}))["default"].InstanceTypes
		Expect(lo.Map(types, func(t *cloudprovider.InstanceType, _ int) string { return t.Name })).To(ConsistOf(want))
	},
	Entry("are the cheapest alone, for pods that ask only for CPU", twoCPUs(Web(1, "")).State(), "c2"),
	Entry("include those with more of what a pod asks for", twoCPUs(Pods("web", 1, "memory: 1Gi", "")).State(), "c2", "g2", "r2"),
	Entry("or a daemon pod", twoCPUs().Plus(DaemonSet("agent", "memory: 1Gi", "")).State(), "c2", "g2", "r2"),
	Entry("include one that a pod selects", twoCPUs(Web(1, "nodeSelector: {"+FamilyKey+": m}")).State(), "c2", "m2"),
	Entry("include one that a pod prefers",
		twoCPUs(Web(1, OnNodes(Preferred+": [{weight: 1, preference: {matchExpressions: ["+Is(FamilyKey, "In", "r")+"]}}]"))).State(), "c2", "r2"),
	Entry("include one for each domain of a spread", twoCPUs(Web(1, Spreads(Spreading("kubernetes.io/arch", "web", "")))).State(), "c2", "g2"),
	Entry("or of an anti-affinity", twoCPUs(Web(1, Affinity(Apart("kubernetes.io/arch", "web")))).State(), "c2", "g2"),
	Entry("include that of a running node, for its price", twoCPUs(Web(1, "")).Plus(Bought("x", "default", "m8")).State(), "c2", "m8"),
	Entry("include as many as a spot NodeClaim lists", twoCPUs(Web(1, "")).Selling(Catalog(v1.CapacityTypeSpot)).State(), "c2", "g2", "m2", "r2"),
	Entry("pass over one that is out of stock", twoCPUs(Web(1, "")).Selling(Changed(func(t *cloudprovider.InstanceType, o *cloudprovider.Offering) {
		o.Unavailable = t.Name == "c2"
	})).State(), "g2"),
)

var _ = It("A pool with minValues keeps its whole catalogue", func() {
	c := requiring("{key: " + FamilyKey + ", operator: Exists, minValues: 2}")
	Expect(offering.Undominated(c.State().Snapshot(time.Time{}))["default"].InstanceTypes).To(HaveLen(24))
})

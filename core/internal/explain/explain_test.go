package explain_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

func general(entries ...string) Cluster { return Given(Pool("general", "", Requiring(entries...))) }

var _ = DescribeTable("The reason for a pod with no place",
	func(c Cluster, want string) {
		plan := c.Plan()
		Expect(plan.Unplaced).NotTo(BeEmpty())
		Expect(plan.Unplaced[0].Reason).To(Equal(want))
	},
	Entry("names the bound to raise, and by how little",
		general(Is(CPUKey, "Lt", "17")).And(Pods("web", 1, "memory: 140Gi", "")),
		"needs 140Gi of memory; the largest type that pool `general` allows (r16) has 128Gi for pods: "+
			"raise `instance-cpu Lt 17` to `Lt 33`, which allows r32 (on-demand) at $2.24 an hour"),
	Entry("puts first the change that leads to the cheapest node",
		general(Is(CPUKey, "Lt", "17"), Is(FamilyKey, "In", "m")).Selling(Changed(func(t *cloudprovider.InstanceType, _ *cloudprovider.Offering) { t.DiskPrice = 0.01 })).
			And(Pods("web", 1, "memory: 70Gi", "")),
		"needs 70Gi of memory; the largest type that pool `general` allows (m16) has 64Gi for pods: "+
			"add `r` to `instance-family In [m]`, which allows r16 (on-demand) at $1.13 an hour; "+
			"or raise `instance-cpu Lt 17` to `Lt 33`, which allows m32 (on-demand) at $1.61 an hour"),
	Entry("says how far to lower a request that no type meets",
		general().Plus(DaemonSet("agent", "cpu: 500m", "")).And(Pods("web", 1, "cpu: 100", "")),
		"needs 100 CPUs; the largest type that pool `general` allows (c64) has 63500m for pods: lower the request to 63500m"),
	Entry("blames the daemons when they take the room",
		general(Is(InstanceTypeKey, "In", "c2")).Plus(DaemonSet("agent", "cpu: 1800m", "")).And(Web(1, "")),
		"needs 0.5 CPUs; the largest type that pool `general` allows (c2) has 200m for pods, after 1800m for daemon pods: "+
			"add `c4` to `instance-type In [c2]`, which allows c4 (on-demand) at $0.16 an hour"),
	Entry("leads with the pool that lacks only a toleration",
		general(Is(CPUKey, "Lt", "3")).Plus(Pool("big", "", "taints: [{key: big, effect: NoSchedule}]")).And(Pods("web", 1, "cpu: 3", "")),
		"it does not tolerate the taint `big:NoSchedule` of pool `big`: add the toleration. "+
			"Also, needs 3 CPUs; every type that pool `general` allows has 2 for pods"),
	Entry("names minDomains", general().And(Web(4, Spreads(Spreading(ZoneKey, "web", "minDomains: 5")))),
		"its spread over `topology.kubernetes.io/zone` rules out a, b, c, since `minDomains: 5` is more than there are"),
	Entry("names a resource that no type has", general().And(Pods("web", 1, "example.com/gpu: 1", "")),
		"needs 1 example.com/gpu; no type that pool `general` allows has any"),
	Entry("names the pool's requirement that a selector runs into",
		general(Is("kubernetes.io/arch", "In", "amd64")).And(Web(1, "nodeSelector: {kubernetes.io/arch: arm64}")),
		"its node selector requires `kubernetes.io/arch In [arm64]`, and no node of pool `general` has that (there is amd64): "+
			"add `arm64` to `kubernetes.io/arch In [amd64]`, which allows g2 (arm64, on-demand) at $0.09 an hour"),
	Entry("names a label that the pool lacks", general().And(Web(1, "nodeSelector: {team: red}")),
		"its node selector requires `team In [red]`, and no node of pool `general` has that label: add the label `team: red` to the pool's template"),
	Entry("names the taint", Given(Pool("general", "", "taints: [{key: gpu, value: 'yes', effect: NoSchedule}]")).And(Web(1, "")),
		"it does not tolerate the taint `gpu=yes:NoSchedule` of pool `general`: add the toleration"),
	Entry("names the daemon that holds its port", general().Plus(DaemonSet("agent", "", Listening("{hostPort: 80}"))).And(Web(1, Listening("{hostPort: 80}"))),
		"its host port 80/TCP clashes with DaemonSet `default/agent`, which runs on every node of pool `general` that it could use"),
	Entry("names the limit", Given(Pool("general", "limits: {cpu: 5}", "")).And(Pods("web", 3, "cpu: 2", "")),
		"pool `general` is at its limit `cpu: 5`, with 1 left and 2 needed for the smallest node that holds it: raise the limit; one more node needs it to be 6"),
	Entry("names the zones that anti-affinity has closed", general().And(Web(4, Affinity(Apart(ZoneKey, "web")))),
		"its anti-affinity to pods with `app=web` over `topology.kubernetes.io/zone` rules out a, b, c"),
	Entry("says that a regional node is no further zone", general().Selling(WithRegional(Catalog())).And(Web(4, Affinity(Apart(ZoneKey, "web")))),
		"anti-affinity leaves pool `general` only regional nodes, which may be in any zone and so are not bought to keep pods apart"),
	Entry("names the zone that a spread waits for", general(Is(ZoneKey, "In", "a")).Plus(Tainted(Node("x", "c", 8))).And(Web(2, ByZone)),
		"its spread over `topology.kubernetes.io/zone` rules out a, and pool `general` has no node for it in c: "+
			"add `b` to `topology.kubernetes.io/zone In [a]`, which allows c2 (on-demand) at $0.08 an hour"),
	Entry("says that there is nobody to follow", general().And(Web(1, Affinity(Near(HostKey, "db")))),
		"its affinity to pods with `app=db` over `kubernetes.io/hostname` is met by no pod"),
	Entry("says that the types are out of stock",
		general(Is(FamilyKey, "In", "r")).Selling(Changed(func(_ *cloudprovider.InstanceType, o *cloudprovider.Offering) { o.Unavailable = true })).And(Pods("web", 1, "cpu: 20", "")),
		"every type in pool `general` that fits it (r32, r64) is out of stock for now"),
	Entry("names a resource claim that is missing", general().And(Web(1, "resourceClaims: [{name: gpu, resourceClaimName: model}]")),
		"its resource claim `gpu` names ResourceClaim `model`, which does not exist or may not be listed"),
	Entry("says that there is no pool", Given().And(Web(1, "")), "there is no NodePool"),
	Entry("says that the pool is not ready", general().Selling(nil).And(Web(1, "")), "pool `general` is not ready"),
)

var _ = Describe("Explaining", func() {
	It("asks for no event for a pod that shuns every pool", func() {
		plan := general().And(Web(1, OnNodes(AnyOf(Is(v1.LabelNodePool, "DoesNotExist"))))).Plan()
		Expect(plan.Unplaced).To(ConsistOf(HaveField("Code", explain.OutsideNodePools)))
	})

	It("reports a pool that can launch nothing, pods or no pods", func() {
		Expect(general(Is(FamilyKey, "In", "x")).Plan().Barren).To(ConsistOf(HaveField("Reason",
			"pool `general` requires `instance-family In [x]`, and no instance type that its node class can run has that (there is c, g, m, r): add `c` to `instance-family In [x]`")))
	})

	It("reports a pool whose catalogue is labelled for another class", func() {
		foreign := Changed(func(_ *cloudprovider.InstanceType, o *cloudprovider.Offering) {
			o.Labels = map[string]string{"cloud.test/class": "other"}
		})
		Expect(general().Selling(foreign).Plan().Barren).To(ConsistOf(HaveField("Reason", ContainSubstring("requires `cloud.test/class In [default]`"))))
	})

	It("gives each pool's steps, heaviest first", func() {
		snap := Given(Pool("small", "weight: 5", Requiring(Is(CPUKey, "Lt", "5"))), AnyPool()).And(Pods("web", 1, "cpu: 6", "")).State().Snapshot(time.Time{})
		_, verdicts, err := provision.Explain(context.Background(), snap, snap.Pending, fit.Policy{}, snap.Pending[0])
		Expect(err).NotTo(HaveOccurred())
		Expect(verdicts).To(HaveLen(2))
		Expect(verdicts[0].Fits).To(BeFalse())
		Expect(verdicts[0].Steps).To(Equal([]explain.Step{
			{Demand: "the node class's catalogue", TypesLeft: 24},
			{Demand: "the pool's `instance-cpu Lt 5`", TypesLeft: 8},
			{Demand: "room for 6 CPUs", TypesLeft: 0},
		}))
		Expect(verdicts[1].Fits).To(BeTrue())
		Expect(verdicts[1].Reason).To(ContainSubstring("c8"))
	})
})

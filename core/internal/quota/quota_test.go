package quota_test

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
)

func TestQuota(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Quota")
}

const gpu corev1.ResourceName = "cloud.test/gpu"

// withGPUs gives each type of family g a GPU for each CPU.
func withGPUs() *cloudprovider.Catalog {
	return Changed(func(typ *cloudprovider.InstanceType, _ *cloudprovider.Offering) {
		if typ.Name[0] == 'g' {
			typ.Capacity[gpu] = typ.Capacity[corev1.ResourceCPU]
		}
	})
}

func edited[T any](object *T, edit func(*T)) *T {
	edit(object)
	return object
}

func deleting(node *corev1.Node) { node.DeletionTimestamp = &metav1.Time{} }
func tainted(node *corev1.Node)  { node.Spec.Taints = []corev1.Taint{model.DisruptedTaint} }

func underCeiling(claim *v1.NodeClaim) {
	claim.Annotations = map[string]string{model.AnnotationForecast: model.Forecast{Ceiling: 0.3}.Encode()}
}

const limits = "cpu: 100, nodes: 10, cloud.test/gpu: 4"

var _ = DescribeTable("Pool and cluster limits both count",
	func(object runtime.Object, cpus, nodes, gpus int) {
		pool := Pool("default", "limits: {"+limits+"}", "")
		snap := Given(pool, object).Selling(withGPUs()).Limited("{"+limits+"}", 0).Snapshot(time.Time{})
		want := model.Resources{corev1.ResourceCPU: 1000 * int64(cpus), v1.ResourceNodes: int64(nodes), gpu: int64(gpus)}
		meter := quota.NewMeter(snap)
		Expect(meter.Pool(pool, snap.Nodes).Used).To(Equal(want))
		Expect(meter.Cluster(snap.Nodes).Used).To(Equal(want))
	},
	Entry("a node's capacity", Bought("n", "default", "m4"), 4, 1, 0),
	Entry("what a node reports over what its type has", Bought("n", "default", "m4", corev1.LabelInstanceTypeStable, "m8"), 4, 1, 0),
	Entry("the GPUs of a node whose device plugin is down", Bought("n", "default", "g4"), 4, 1, 4),
	Entry("a node that is only tainted for disruption", edited(Bought("n", "default", "m4"), tainted), 4, 1, 0),
	Entry("no node that is being deleted", edited(Bought("n", "default", "m4"), deleting), 0, 0, 0),
	Entry("no node outside the pools", Bought("n", "", "m4"), 0, 0, 0),
	Entry("the most of each resource that a NodeClaim may be launched with", Unlaunched("n", "default", "g2", "m16"), 16, 1, 2),
)

var _ = It("A pool at its limit of GPUs buys no more while a device plugin is down", func() {
	cluster := Given(Pool("default", "limits: {cloud.test/gpu: 4}", "")).Selling(Changed(func(typ *cloudprovider.InstanceType, _ *cloudprovider.Offering) {
		typ.Capacity[gpu], typ.Allocatable[gpu] = typ.Capacity[corev1.ResourceCPU], typ.Capacity[corev1.ResourceCPU]
	})).And(Pods("train", 1, "cloud.test/gpu: 1", ""))
	Expect(cluster.Plan().Nodes).To(HaveLen(1))
	Expect(cluster.Plus(Bought("n", "default", "g4")).Plan().Nodes).To(BeEmpty())
})

var _ = It("A pool counts only its own nodes, and the cluster those of every pool", func() {
	pool := Pool("default", "limits: {nodes: 1}", "")
	snap := Given(pool, Bought("a", "default", "m4"), Bought("b", "gone", "m4")).Limited("{nodes: 1}", 0).Snapshot(time.Time{})
	Expect(quota.NewMeter(snap).Pool(pool, snap.Nodes).Exceeded()).To(BeFalse())
	Expect(quota.NewMeter(snap).Cluster(snap.Nodes).Exceeded()).To(BeTrue())
})

var _ = DescribeTable("The cost limit counts",
	func(millionths int, objects ...runtime.Object) {
		snap := Given(AnyPool()).Plus(objects...).Limited("{}", 10).Snapshot(time.Time{})
		Expect(quota.NewMeter(snap).Cluster(snap.Nodes).Used).To(Equal(model.Resources{model.ResourceCost: int64(millionths)}))
	},
	Entry("a node's billed price", 200_000, Bought("n", "default", "m4")),
	Entry("the dearest offering of a NodeClaim that is not launched", 400_000, Unlaunched("n", "default", "m2", "m8")),
	Entry("its ceiling instead, if it has one", 300_000, edited(Unlaunched("n", "default", "m2", "m8"), underCeiling)),
	Entry("the price and not the ceiling once it is launched", 200_000, edited(ClaimOf(Bought("n", "default", "m4")), underCeiling)),
	Entry("the ceiling of a node without a price", 300_000, edited(ClaimOf(Bought("n", "default", "x4")), underCeiling)),
	Entry("nothing for a node with neither", 0, Bought("n", "default", "x4")),
)

var _ = It("Usage has nothing left of a limit that it exceeds", func() {
	usage := quota.Usage{Limits: model.Resources{"a": 10, "b": 10}, Used: model.Resources{"a": 4, "b": 13}}
	Expect(usage.Left()).To(Equal(model.Resources{"a": 6, "b": 0}))
	Expect([]int64{usage.Excess("a"), usage.Excess("b")}).To(HaveExactElements(int64(0), int64(3)))
})

var _ = It("A pool's status has the capacity that is launched and stays, with its limited devices", func() {
	pool := Pool("default", "limits: {"+limits+"}", "")
	snap := Given(pool, Bought("a", "default", "g4"), edited(Bought("b", "default", "g4"), tainted), Unlaunched("c", "default", "g8"), Bought("d", "other", "g4")).
		Selling(withGPUs()).State().Snapshot(time.Time{})
	Expect(quota.NewMeter(snap).Capacity(pool)).To(Equal(model.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110, "ephemeral-storage": 0, "nodes": 2, gpu: 4}))
})

var _ = DescribeTable("MaxNodes",
	func(spec string, want int) { Expect(quota.MaxNodes(Pool("p", spec, ""))).To(Equal(want)) },
	Entry("is limits.nodes", "limits: {nodes: 3}", 3),
	Entry("is 0 for a limit below that", "limits: {nodes: -1}", 0),
	Entry("does not overflow", "limits: {nodes: 1Ei}", math.MaxInt32),
	Entry("is no bound without a limit", "limits: {cpu: 3}", math.MaxInt32),
)

var _ = DescribeTable("A reservation has room for",
	func(listed []int64, launched []bool, want int) {
		labels := map[string]string{"reservation": "r"}
		offerings := lo.Map(listed, func(left int64, _ int) *cloudprovider.Offering {
			return &cloudprovider.Offering{Labels: labels, Allotment: &cloudprovider.Allotment{Label: "reservation", Left: left}}
		})
		nodes := lo.Map(launched, func(launched bool, _ int) *model.Node { return &model.Node{Labels: labels, Launched: launched} })
		Expect(quota.ReservationsLeft(offerings, append(nodes, &model.Node{}))).To(Equal(map[quota.Reservation]int64{{Label: "reservation", Value: "r"}: int64(want)}))
	},
	Entry("the least that any catalogue says", []int64{3, 2, 4}, nil, 2),
	Entry("one fewer for each NodeClaim that is pinned to it and not launched", []int64{3}, []bool{false, true}, 2),
	Entry("none at the least", []int64{1}, []bool{false, false}, 0),
)

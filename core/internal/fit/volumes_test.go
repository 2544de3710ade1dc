package fit_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

func storageClass(fields string) *storagev1.StorageClass {
	return Decode[storagev1.StorageClass]("{metadata: {name: disks}, provisioner: csi.test, " + fields + "}")
}

const lateBinding = "volumeBindingMode: WaitForFirstConsumer"

func volumeClaim(name, spec string) *corev1.PersistentVolumeClaim {
	return Decode[corev1.PersistentVolumeClaim](fmt.Sprintf("{metadata: {namespace: default, name: %s}, spec: {%s}}", name, spec))
}

// boundVolume returns a PersistentVolumeClaim and its volume, which has the node affinity given.
func boundVolume(name string, expressions ...string) []runtime.Object {
	claim := volumeClaim(name, "volumeName: "+name)
	claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	volume := Decode[corev1.PersistentVolume](fmt.Sprintf("{metadata: {name: %s}, spec: {csi: {driver: csi.test}}}", name))
	if len(expressions) > 0 {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: Decode[corev1.NodeAffinity]("{" + AnyOf(expressions...) + "}").RequiredDuringSchedulingIgnoredDuringExecution}
	}
	return []runtime.Object{claim, volume}
}

func mounting(claims ...string) string {
	return "volumes: " + Flow(lo.Map(claims, func(name string, _ int) string {
		return fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %s}}", name, name)
	})...)
}

// withOwnVolumes returns a cluster with that many pods, each with an unbound PersistentVolumeClaim of its own.
func withOwnVolumes(c Cluster, count int) Cluster {
	for _, pod := range Web(count, "volumes: [{name: data, ephemeral: {}}]") {
		c = c.Plus(pod, volumeClaim(pod.Name+"-data", "storageClassName: disks"))
	}
	return c.Plus(storageClass(lateBinding))
}

func attaching(node string, limit int) *storagev1.CSINode {
	return Decode[storagev1.CSINode](fmt.Sprintf("{metadata: {name: %s}, spec: {drivers: [{name: csi.test, allocatable: {count: %d}}]}}", node, limit))
}

var _ = DescribeTable("Volumes", expectWeb,
	Entry("tie a pod to the volume's zone, under the driver's own key",
		Given(AnyPool()).Plus(boundVolume("data", Is("csi.test/zone", "In", "b"))...).And(Web(1, mounting("data"))), ZoneKey, Counts{"b": 1}, 0),
	Entry("must all agree",
		Given(AnyPool()).Plus(boundVolume("one", Is(ZoneKey, "In", "a"), Is(ZoneKey, "In", "c"))...).Plus(boundVolume("two", Is(ZoneKey, "In", "b", "c"))...).
			And(Web(1, mounting("one", "two"))), ZoneKey, Counts{"c": 1}, 0),
	Entry("use any of a StorageClass's topologies",
		Given(Pool("default", "", Requiring(Is(ZoneKey, "In", "b", "c"))), volumeClaim("data", "storageClassName: disks"), storageClass(fmt.Sprintf(
			"%s, allowedTopologies: [{matchLabelExpressions: [{key: %s, values: [a]}]}, {matchLabelExpressions: [{key: %[2]s, values: [c]}]}]", lateBinding, ZoneKey))).
			And(Web(1, mounting("data"))), ZoneKey, Counts{"c": 1}, 0),
	Entry("launch nothing for a local volume on a full node",
		Given(AnyPool(), Node("x", "a", 0)).Plus(boundVolume("data", Is(HostKey, "In", "x"))...).And(Web(1, mounting("data"))), ZoneKey, Counts{}, 1),
	Entry("respect an existing node's attachment limit",
		withOwnVolumes(Given(AnyPool(), Node("x", "a", 8), attaching("x", 2)), 3), HostKey, Counts{"x": 2, "new-0": 1}, 0),
	Entry("count a shared claim once on a node",
		Given(Node("x", "a", 8), attaching("x", 1)).Plus(boundVolume("data")...).And(Web(1, mounting("data")).On("x"), Web(3, mounting("data"))), HostKey, Counts{"x": 3}, 0),
	Entry("respect the limit of a node that is only planned",
		withOwnVolumes(Given(AnyPool()).Selling(Changed(func(t *cloudprovider.InstanceType, _ *cloudprovider.Offering) {
			t.VolumeLimits = map[string]int32{"csi.test": 2}
		})), 4), HostKey, Counts{"new-0": 2, "new-1": 2}, 0),
	Entry("let one pod use a ReadWriteOncePod claim",
		Given(AnyPool(), storageClass(lateBinding), volumeClaim("data", "storageClassName: disks, accessModes: [ReadWriteOncePod]")).And(Web(3, mounting("data"))),
		HostKey, Counts{"new-0": 1}, 2),
)

var _ = It("keeps pods that share a volume yet to be made in one zone", func() {
	plan := Given(AnyPool(), storageClass(lateBinding), volumeClaim("data", "storageClassName: disks, accessModes: [ReadWriteOnce]")).
		And(Web(3, mounting("data")+", "+Affinity(Apart(HostKey, "web")))).Plan()
	Expect(lo.Values(CountBy(plan, ZoneKey, "web"))).To(ConsistOf(3))
})

var _ = DescribeTable("A pod gets no node when its claim",
	func(reason string, objects ...runtime.Object) {
		plan := Given(AnyPool()).Plus(objects...).And(Web(1, mounting("data"))).Plan()
		Expect(plan.Nodes).To(BeEmpty())
		Expect(plan.Unplaced).To(ConsistOf(HaveField("Reason", HavePrefix("its PersistentVolumeClaim `data` "+reason))))
	},
	Entry("is missing", "does not exist"),
	Entry("has no class", "is not bound and has no StorageClass", volumeClaim("data", "")),
	Entry("names a missing class", "names StorageClass `disks`, which does not exist", volumeClaim("data", "storageClassName: disks")),
	Entry("binds at once and has not", "waits for StorageClass `disks`", volumeClaim("data", "storageClassName: disks"), storageClass("")),
	Entry("names a missing volume", "names volume `data`, which does not exist", boundVolume("data")[0]),
	Entry("is half bound", "is not yet bound", volumeClaim("data", "volumeName: data"), boundVolume("data")[1]),
)

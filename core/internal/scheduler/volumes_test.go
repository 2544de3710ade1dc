package scheduler_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

func storageClass(fields string) *storagev1.StorageClass {
	return decode[storagev1.StorageClass]("{metadata: {name: disks}, provisioner: csi.test, " + fields + "}")
}

const lateBinding = "volumeBindingMode: WaitForFirstConsumer"

func volumeClaim(name, spec string) *corev1.PersistentVolumeClaim {
	return decode[corev1.PersistentVolumeClaim](fmt.Sprintf("{metadata: {namespace: default, name: %s}, spec: {%s}}", name, spec))
}

// boundVolume returns a claim and its volume, which has the node affinity given.
func boundVolume(name string, expressions ...string) []runtime.Object {
	claim := volumeClaim(name, "volumeName: "+name)
	claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	volume := decode[corev1.PersistentVolume](fmt.Sprintf("{metadata: {name: %s}, spec: {csi: {driver: csi.test}}}", name))
	if len(expressions) > 0 {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: decode[corev1.NodeAffinity]("{" + anyOf(expressions...) + "}").RequiredDuringSchedulingIgnoredDuringExecution}
	}
	return []runtime.Object{claim, volume}
}

func mounting(claims ...string) string {
	return "volumes: " + flow(lo.Map(claims, func(name string, _ int) string {
		return fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %s}}", name, name)
	})...)
}

// withOwnVolumes returns a cluster with that many pods, each with an unbound claim of its own.
func withOwnVolumes(c cluster, count int) cluster {
	for _, pod := range web(count, "volumes: [{name: data, ephemeral: {}}]") {
		c = c.plus(pod, volumeClaim(pod.Name+"-data", "storageClassName: disks"))
	}
	return c.plus(storageClass(lateBinding))
}

func attaching(node string, limit int) *storagev1.CSINode {
	return decode[storagev1.CSINode](fmt.Sprintf("{metadata: {name: %s}, spec: {drivers: [{name: csi.test, allocatable: {count: %d}}]}}", node, limit))
}

var _ = DescribeTable("Volumes", expectWeb,
	Entry("tie a pod to the volume's zone, under the driver's own key",
		given(anyPool()).plus(boundVolume("data", is("csi.test/zone", "In", "b"))...).and(web(1, mounting("data"))), zoneKey, counts{"b": 1}, 0),
	Entry("must all agree",
		given(anyPool()).plus(boundVolume("one", is(zoneKey, "In", "a"), is(zoneKey, "In", "c"))...).plus(boundVolume("two", is(zoneKey, "In", "b", "c"))...).
			and(web(1, mounting("one", "two"))), zoneKey, counts{"c": 1}, 0),
	Entry("use any of a StorageClass's topologies",
		given(pool("default", "", requiring(is(zoneKey, "In", "b", "c"))), volumeClaim("data", "storageClassName: disks"), storageClass(fmt.Sprintf(
			"%s, allowedTopologies: [{matchLabelExpressions: [{key: %s, values: [a]}]}, {matchLabelExpressions: [{key: %[2]s, values: [c]}]}]", lateBinding, zoneKey))).
			and(web(1, mounting("data"))), zoneKey, counts{"c": 1}, 0),
	Entry("launch nothing for a local volume on a full node",
		given(anyPool(), node("x", "a", 0)).plus(boundVolume("data", is(hostKey, "In", "x"))...).and(web(1, mounting("data"))), zoneKey, counts{}, 1),
	Entry("respect an existing node's attachment limit",
		withOwnVolumes(given(anyPool(), node("x", "a", 8), attaching("x", 2)), 3), hostKey, counts{"x": 2, "new-0": 1}, 0),
	Entry("count a shared claim once on a node",
		given(node("x", "a", 8), attaching("x", 1)).plus(boundVolume("data")...).and(web(1, mounting("data")).on("x"), web(3, mounting("data"))), hostKey, counts{"x": 3}, 0),
	Entry("respect the limit of a node that is only planned",
		withOwnVolumes(given(anyPool()).selling(changed(func(t *cloudprovider.InstanceType, _ *cloudprovider.Offering) {
			t.VolumeLimits = map[string]int32{"csi.test": 2}
		})), 4), hostKey, counts{"new-0": 2, "new-1": 2}, 0),
	Entry("let one pod use a ReadWriteOncePod claim",
		given(anyPool(), storageClass(lateBinding), volumeClaim("data", "storageClassName: disks, accessModes: [ReadWriteOncePod]")).and(web(3, mounting("data"))),
		hostKey, counts{"new-0": 1}, 2),
)

var _ = It("keeps pods that share a volume yet to be made in one zone", func() {
	plan := given(anyPool(), storageClass(lateBinding), volumeClaim("data", "storageClassName: disks, accessModes: [ReadWriteOnce]")).
		and(web(3, mounting("data")+", "+affinity(apart(hostKey, "web")))).plan()
	Expect(lo.Values(countBy(plan, zoneKey, "web"))).To(ConsistOf(3))
})

var _ = DescribeTable("A pod gets no node when its claim",
	func(reason string, objects ...runtime.Object) {
		plan := given(anyPool()).plus(objects...).and(web(1, mounting("data"))).plan()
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

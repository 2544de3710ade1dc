package e2e_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

const staticPool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: static.main, labels: {example.com/story: static}}
spec:
  replicas: 5
  limits: {nodes: 3}
  disruption: {consolidateAfter: 0s}
  template:
    metadata: {labels: {example.com/story: static}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge, m5.large]}
`

const spareRoom = `
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: spare, namespace: buffer}
spec: {scalableRef: {kind: Deployment, name: web}, replicas: 5, limits: {cpu: 3}}
`

// asking returns what a command prints, for Expect or Eventually.
func asking(ctx context.Context, args ...string) func() (string, error) {
	return func() (string, error) { return cluster.Dovetail(ctx, args...) }
}

func leaving(node *corev1.Node) bool { return node.DeletionTimestamp != nil }

func staying(node *corev1.Node) bool { return !leaving(node) }

func initialized(node *corev1.Node) bool { return node.Labels[v1.LabelInitialized] == "true" }

// sicken has the node report a fault of its kernel that began some time ago.
func sicken(ctx context.Context, name string, ago time.Duration) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "KernelReady", "status": "False", "lastTransitionTime": %q}]}}`, time.Now().Add(-ago).UTC().Format(time.RFC3339))
	Expect(cluster.Client.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch(k8stypes.StrategicMergePatchType, patch))).To(Succeed())
}

func repairBlocks(ctx context.Context, node string) func() ([]string, error) {
	return func() ([]string, error) {
		var events corev1.EventList
		err := cluster.Client.List(ctx, &events, client.MatchingFields{"reason": "NodeRepairBlocked", "involvedObject.name": node})
		return lo.Map(events.Items, func(event corev1.Event, _ int) string { return event.Message }), err
	}
}

// The fleets start together, and each idles under the controller while the others' stories are told.
var _ = Describe("With the feature gates on", Ordered, ContinueOnFailure, func() {
	var static, buffered, ailing, outage story

	BeforeAll(func(ctx context.Context) {
		static, buffered, ailing, outage = begin(ctx, "static"), begin(ctx, "buffer"), begin(ctx, "ailing"), begin(ctx, "outage")
		buffered.addPool(ctx, pool{requirements: types("m5.large"), consolidateAfter: "0s"})
		buffered.deploy(ctx, "web", 0, "1500m", "1Gi")
		create(ctx, spareRoom+"---"+staticPool)
		Eventually(asking(ctx, "status")).Should(MatchRegexp(`static.main +0 of 5 .*StaticCapacity feature gate is off`))
		Expect(append(static.launched(), buffered.launched()...)).To(BeEmpty())

		restartWith("--feature-gates=StaticCapacity=true,CapacityBuffer=true,NodeRepair=true")
		for _, s := range []story{ailing, outage} {
			s.addPool(ctx, pool{requirements: types("m5.large"), budget: "0"})
			s.deploy(ctx, "app", 2, "1500m", "1Gi")
			s.protect(ctx, "app", 0)
		}
	})

	It("repairs a node past its PDB and budget, but not in a pause or while too many are unhealthy", func(ctx context.Context) {
		Eventually(ailing.running).Should(HaveLen(2))
		Eventually(outage.running).Should(HaveLen(2))
		sick, down := ailing.running()[0], outage.running()
		Expect(cluster.Dovetail(ctx, "pause", "ailing.main")).Error().To(Succeed())
		sicken(ctx, sick.Node, 31*time.Minute)
		sicken(ctx, down[1].Node, time.Minute)
		sicken(ctx, down[0].Node, time.Hour)
		Eventually(repairBlocks(ctx, sick.Node)).Should(ConsistOf(ContainSubstring("paused")))
		Eventually(repairBlocks(ctx, down[0].Node)).Should(ConsistOf(ContainSubstring("2 of the 2 nodes of NodePool outage.main are unhealthy")))
		Expect(ailing.nodes(leaving)()).To(BeEmpty())

		Expect(cluster.Dovetail(ctx, "resume", "ailing.main")).Error().To(Succeed())
		Eventually(ailing.running).Should(And(HaveLen(2), Not(ContainElement(sick))))
		Eventually(asking(ctx, "explain", "node", sick.Node)).Should(MatchRegexp(`Unhealthy.*its KernelReady condition has been False since`))
		Expect(ailing.launched()).To(HaveLen(3))
		Expect(outage.nodes(staying)()).To(HaveLen(2))
	})

	It("keeps a static pool's nodes, scales it down to the one in use, and replaces that one when it drifts", func(ctx context.Context) {
		Eventually(static.nodes(initialized)).Should(HaveLen(3))
		Expect(static.launchedTypes()).To(Equal([]string{"m5.large", "m5.large", "m5.large"}))
		Expect(lo.UniqBy(static.launched(), func(i awssim.Instance) string { return i.Zone })).To(HaveLen(3))
		Expect(cluster.Dovetail(ctx, "status")).To(MatchRegexp(`static.main +3 of 5 .*limits.nodes keeps it 2 short`))
		static.deploy(ctx, "app", 1, "1", "1Gi")
		Eventually(static.running).Should(HaveLen(1))
		old := static.running()[0]
		Expect(cluster.Dovetail(ctx, "explain", "node", old.Node)).To(ContainSubstring("is static, and is never consolidated"))

		By("scaling down, once a pause is over")
		Expect(cluster.Dovetail(ctx, "pause", "static.main")).Error().To(Succeed())
		pool := object("karpenter.sh/v1", "NodePool")
		pool.SetName("static.main")
		Expect(cluster.Client.SubResource("scale").Patch(ctx, pool, client.RawPatch(k8stypes.MergePatchType, []byte(`{"spec": {"replicas": 1}}`)),
			client.WithSubResourceBody(object("autoscaling/v1", "Scale")))).To(Succeed())
		Eventually(asking(ctx, "status")).Should(MatchRegexp(`static.main +3 of 1 .*2 more than its replicas, but .*paused`))
		Expect(static.nodes(staying)()).To(HaveLen(3))
		Expect(cluster.Dovetail(ctx, "resume", "static.main")).Error().To(Succeed())
		Eventually(static.nodes(staying)).Should(ConsistOf(old.Node))
		Eventually(asking(ctx, "history")).Should(MatchRegexp(`(?s)ScaledDown.*ScaledDown`))

		By("starting the replacement first")
		static.editPool(ctx, `{"limits": {"nodes": 4}, "template": {"metadata": {"labels": {"example.com/edition": "2"}}}}`)
		Eventually(static.nodes(staying)).ShouldNot(ContainElement(old.Node))
		Expect(static.nodes(func(node *corev1.Node) bool { return staying(node) && initialized(node) })()).To(HaveLen(1))
		Eventually(static.running).Should(ConsistOf(And(HaveField("Node", Not(Equal(old.Node))), HaveField("Zone", old.Zone))))
		Expect(static.launched()).To(HaveLen(4))
	})

	It("keeps a buffer's empty nodes, lets a pod start on one at once, and refills the buffer", func(ctx context.Context) {
		spare := &unstructured.Unstructured{}
		spare.SetGroupVersionKind(v1beta1.GroupVersion.WithKind("CapacityBuffer"))
		status := func() (v1beta1.CapacityBufferStatus, error) {
			var typed v1beta1.CapacityBuffer
			err := cluster.Client.Get(ctx, client.ObjectKey{Namespace: "buffer", Name: "spare"}, spare)
			if err == nil {
				err = runtime.DefaultUnstructuredConverter.FromUnstructured(spare.Object, &typed)
			}
			return typed.Status, err
		}
		Eventually(status).Should(And(HaveField("Replicas", HaveValue(BeEquivalentTo(2))),
			HaveField("Conditions", ConsistOf(HaveField("Reason", "Resolved"), HaveField("Reason", "FitsExistingCapacity")))))
		warm := buffered.nodes(staying)()
		Expect(warm).To(HaveLen(2))
		Expect(buffered.launched()).To(HaveLen(2))
		Expect(cluster.Dovetail(ctx, "explain", "node", warm[0])).To(ContainSubstring("holds room for CapacityBuffer buffer/spare"))

		buffered.scale(ctx, "web", 1)
		Eventually(buffered.running).Should(ConsistOf(HaveField("Node", BeElementOf(warm))))
		Eventually(buffered.nodes(initialized)).Should(HaveLen(3))

		Expect(cluster.Client.Delete(ctx, spare)).To(Succeed())
		Eventually(asking(ctx, "plan", "--disrupt")).Should(MatchRegexp(`(?s)Empty.*Empty`))
		Expect(buffered.launched()).To(HaveLen(3))
	})
})

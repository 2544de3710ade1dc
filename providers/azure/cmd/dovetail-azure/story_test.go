package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	coreapis "github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/core/timescale"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

var _ = Describe("On a cluster, the controller", Ordered, func() {
	var (
		azure      *azsim.Azure
		cluster    *testenv.Cluster
		kube       client.Client
		controller *testenv.Process
		logs       string
	)
	startController := func() {
		command := program(azure, "--metrics-port=0", "--health-probe-port=0", "--disable-leader-election")
		command.Env = append(command.Env, "KUBECONFIG="+cluster.Kubeconfig, timescale.Variable+"=30")
		controller = lo.Must(cluster.Run("dovetail", command))
	}
	patch := func(ctx context.Context, object client.Object, namespace, name, change string) {
		GinkgoHelper()
		object.SetNamespace(namespace)
		object.SetName(name)
		Expect(kube.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(change)))).To(Succeed())
	}
	// settled waits until that many pods run, and machines, NodeClaims and nodes are one to one and as described.
	settled := func(ctx context.Context, replicas int, match OmegaMatcher) []corev1.Node {
		GinkgoHelper()
		var nodes corev1.NodeList
		Eventually(func(g Gomega) {
			var claims v1.NodeClaimList
			var pods corev1.PodList
			g.Expect([]error{controller.Err(), kube.List(ctx, &claims), kube.List(ctx, &nodes), kube.List(ctx, &pods)}).To(HaveEach(Succeed()))
			g.Expect(lo.Map(pods.Items, func(pod corev1.Pod, _ int) corev1.PodPhase { return pod.Status.Phase })).To(Equal(lo.RepeatBy(replicas, func(int) corev1.PodPhase { return corev1.PodRunning })))
			idOf := func(node corev1.Node, _ int) string { return node.Spec.ProviderID }
			machines := lo.Map(azure.Nodes(), idOf)
			g.Expect(lo.Map(nodes.Items, idOf)).To(ConsistOf(machines))
			g.Expect(lo.Map(claims.Items, func(claim v1.NodeClaim, _ int) string { return claim.Status.ProviderID })).To(ConsistOf(machines))
			g.Expect(lo.Map(nodes.Items, func(node corev1.Node, _ int) map[string]string { return node.Labels })).To(match)
		}).Should(Succeed())
		return nodes.Items
	}

	BeforeAll(func(ctx context.Context) {
		log.SetLogger(GinkgoLogr)
		labels := sizes.Labels()
		logs = GinkgoT().TempDir()
		crds := append(coreapis.CRDs(coreapis.Options{WellKnown: labels.WellKnown, RestrictedDomains: labels.RestrictedDomains}), apis.CRDs()...)
		cluster = lo.Must(testenv.Start(ctx, testenv.Options{CRDs: crds, Scheduler: true, ControllerManager: true, LogDir: logs}))
		DeferCleanup(cluster.Stop)
		kubelets := lo.Must(cluster.StartKubelets(ctx, testenv.KubeletOptions{}))
		azure = simulate(azsim.Settings{
			CreateTime: time.Second, DeleteTime: time.Second, NoResourceID: true, LateShortages: true,
			Boot: func(node *corev1.Node) { kubelets.Boot(testenv.Machine{Node: node}) }, Halt: kubelets.Halt,
		})
		Expect([]error{v1.AddToScheme(scheme.Scheme), v1beta1.AddToScheme(scheme.Scheme)}).To(HaveEach(Succeed()))
		kube = lo.Must(client.New(cluster.Config, client.Options{}))
		for document := range strings.SplitSeq(string(lo.Must(os.ReadFile(example))), "\n---\n") {
			object := &unstructured.Unstructured{}
			Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
			Expect(kube.Create(ctx, object)).To(Succeed())
		}
		refusals := 2
		azure.Change(func(s *azsim.Settings) {
			s.Shortage = func(string, string, bool) *azsim.Error {
				refusals--
				return lo.Ternary(refusals >= 0, &azsim.Error{Code: "ZonalAllocationFailed"}, nil)
			}
		})
		startController()
	})
	logged := func() string { return string(lo.Must(os.ReadFile(filepath.Join(logs, "dovetail.log")))) }
	JustAfterEach(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(logged())
		}
	})

	It("says first that it is experimental, and launches round a shortage that AKS reports late", func(ctx context.Context) {
		settled(ctx, 6, HaveEach(HaveKeyWithValue(v1beta1.LabelOSSKU, "Ubuntu")))
		Expect(strings.SplitN(logged(), "\n", 2)[0]).To(ContainSubstring("has never run on Azure"))
		Expect(logged()).To(ContainSubstring("ZonalAllocationFailed"))
	})

	It("replaces a spot node that is to be evicted, and one that goes without notice", Label("long"), func(ctx context.Context) {
		warned := settled(ctx, 6, HaveEach(HaveKeyWithValue(v1.LabelCapacityType, v1.CapacityTypeSpot)))[0]
		notice := `{"status": {"conditions": [{"type": "PreemptionScheduled", "status": "True"}]}}`
		Expect(kube.Status().Patch(ctx, &warned, client.RawPatch(types.StrategicMergePatchType, []byte(notice)))).To(Succeed())
		lost := settled(ctx, 6, HaveEach(Not(HaveKeyWithValue(corev1.LabelHostname, warned.Name))))[0]
		azure.Evict(lost.Spec.ProviderID)
		settled(ctx, 6, HaveEach(Not(HaveKeyWithValue(corev1.LabelHostname, lost.Name))))
	})

	It("leaks nothing when it is killed during a launch, and replaces drifted nodes", func(ctx context.Context) {
		azure.Change(func(s *azsim.Settings) { s.LostReplies, s.NoResourceID = true, false })
		before := azure.Calls("create")
		patch(ctx, &v1beta1.AKSNodeClass{}, "", "default", `{"spec": {"imageFamily": "AzureLinux"}}`)
		Eventually(func() int { return azure.Calls("create") }).WithPolling(time.Millisecond).Should(BeNumerically(">", before))
		controller.Kill()
		azure.Change(func(s *azsim.Settings) { s.LostReplies = false })
		startController()
		settled(ctx, 6, HaveEach(HaveKeyWithValue(v1beta1.LabelOSSKU, "AzureLinux")))
	})

	It("consolidates to a small node for one pod, and to none for none", Label("long"), func(ctx context.Context) {
		patch(ctx, &appsv1.Deployment{}, "default", "web", `{"spec": {"replicas": 1}}`)
		settled(ctx, 1, ConsistOf(HaveKeyWithValue(v1beta1.LabelSKUCPU, BeElementOf("2", "4"))))
		patch(ctx, &appsv1.Deployment{}, "default", "web", `{"spec": {"replicas": 0}}`)
		settled(ctx, 0, BeEmpty())
	})

	It("leaves doctor's machine alone, which answers the open questions and is deleted", func() {
		azure.Change(func(s *azsim.Settings) { s.TaintsSpot = true })
		command := program(azure, "doctor", "--create-machine", "Standard_D2s_v5")
		command.Env = append(command.Env, "KUBECONFIG="+cluster.Kubeconfig, timescale.Variable+"=30")
		out, status := run(command)
		Expect(status).To(BeZero(), out)
		Expect(out).To(And(ContainSubstring("resourceId came within"), ContainSubstring("AKS taints spot machines: true"), ContainSubstring("ok    Setting AKS's labels")))
		Expect(azure.Nodes()).NotTo(ContainElement(HaveField("Name", ContainSubstring("doctor"))))
	})
})

package sim_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/providers/sim"
)

// asProgram makes the test binary run as the provider's own, which saves building that.
const asProgram = "SIM_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		app.Main(sim.Definition())
	}
	os.Exit(m.Run())
}

func TestSim(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "Simulated provider")
}

func run(input string, environment []string, args ...string) *gexec.Session {
	GinkgoHelper()
	command := exec.Command(os.Args[0], args...)
	command.Env, command.Stdin = append([]string{asProgram + "=1"}, environment...), strings.NewReader(input)
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait() })
	return session
}

const (
	class = `{apiVersion: sim.dovetail.sh/v1alpha1, kind: SimNodeClass, metadata: {name: default}}`
	pool  = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      nodeClassRef: {group: sim.dovetail.sh, kind: SimNodeClass, name: default}
      requirements: [{key: sim.dovetail.sh/cores, operator: Gt, values: ["2"]}]`
	pod = `
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: default}
spec:
  nodeSelector: {sim.dovetail.sh/shape: birch, topology.kubernetes.io/zone: shed}
  containers: [{name: web, image: web, resources: {requests: {cpu: "1"}}}]`
)

var _ = DescribeTable("A plan",
	func(instanceType, capacityType string, manifests ...string) {
		session := run(strings.Join(manifests, "\n---\n"), nil, "plan", "-f", "-", "-o", "json")
		Eventually(session).Should(gexec.Exit(0))
		var plan engine.Plan
		Expect(json.Unmarshal(session.Out.Contents(), &plan)).To(Succeed())
		Expect(plan.Nodes).To(ConsistOf(And(HaveField("InstanceType", instanceType), HaveField("CapacityType", capacityType), HaveField("Zone", "shed"))))
	},
	Entry("uses the default pool when there is none", "birch-2", "on-demand", pod),
	Entry("follows a pool's requirements on the provider's own labels", "birch-4", "spot", class, pool, pod),
)

var _ = It("runs a pod on a machine that outlives the controller, and ends the machine with its Node", func(ctx context.Context) {
	log.SetLogger(GinkgoLogr)
	definition := sim.Definition()
	crds := append(apis.CRDs(definition.Labels.WellKnown, definition.Labels.RestrictedDomains), definition.CRDs()...)
	cluster, err := testenv.Start(ctx, testenv.Options{CRDs: crds, Scheduler: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	_, err = cluster.StartKubelets(ctx, testenv.KubeletOptions{Adopt: func(*corev1.Node) bool { return true }})
	Expect(err).NotTo(HaveOccurred())
	kube, err := client.New(cluster.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	for _, manifest := range []string{class, pool, pod} {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(manifest), object)).To(Succeed())
		Expect(kube.Create(ctx, object)).To(Succeed())
	}
	controller := func() *gexec.Session {
		return run("", []string{"KUBECONFIG=" + cluster.Kubeconfig, "METRICS_PORT=0", "HEALTH_PROBE_PORT=0"})
	}
	machines := func() ([]corev1.ConfigMap, error) {
		var list corev1.ConfigMapList
		err := kube.List(ctx, &list, client.HasLabels{"sim.dovetail.sh/launch"})
		return list.Items, err
	}

	first, web := controller(), &corev1.Pod{}
	Eventually(func() (corev1.PodPhase, error) {
		err := kube.Get(ctx, client.ObjectKey{Namespace: "default", Name: "web"}, web)
		return web.Status.Phase, err
	}).Should(Equal(corev1.PodRunning))
	node := &corev1.Node{}
	Expect(kube.Get(ctx, client.ObjectKey{Name: web.Spec.NodeName}, node)).To(Succeed())
	Expect(node.Labels).To(HaveKeyWithValue(corev1.LabelInstanceTypeStable, "birch-4"))
	Eventually(first.Terminate()).Should(gexec.Exit(0))

	Expect(kube.Delete(ctx, web)).To(Succeed())
	Expect(kube.Delete(ctx, node)).To(Succeed())
	Expect(machines()).To(HaveLen(1))
	controller()
	Eventually(machines).Should(BeEmpty())
	Eventually(func() error { return kube.Get(ctx, client.ObjectKeyFromObject(node), node) }).Should(MatchError(ContainSubstring("not found")))
})

package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/providers/sim"
	"github.com/dovetail-autoscaler/dovetail/providers/sim/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/providers/sim/internal/sandbox"
)

// asProgram makes the test binary run as the provider's own, which saves building that.
const asProgram = "SIM_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		app.Main(sandbox.WithUp(sim.Definition()))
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
	DeferCleanup(func() { session.Terminate().Wait() })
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
      requirements:
        - {key: sim.dovetail.sh/cores, operator: Gt, values: ["2"]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [leased, borrowed]}`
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
	Entry("uses the default pool when there is none", "birch-2", "leased", pod),
	Entry("follows a pool's requirements on the provider's own labels and capacity types", "birch-4", "borrowed", class, pool, pod),
)

var _ = It("prices the catalogue by the provider's own capacity types", func() {
	session := run("", nil, "catalog", "pine-2")
	Eventually(session).Should(gexec.Exit(0))
	Expect(session).To(gbytes.Say(`LEASED +BORROWED +DEVICES\npine-2 .* 0.0600 +0.0240`))
})

var _ = It("refuses a pool that asks for another cloud's capacity types", func() {
	session := run(class+"\n---\n"+strings.Replace(pool, "leased, borrowed", "on-demand, spot", 1), nil, "plan", "-f", "-")
	Eventually(session).Should(gexec.Exit(1))
	Expect(session.Err).To(gbytes.Say(`at least 1 of \["leased" "borrowed"\]`))
})

var _ = DescribeTable("validate",
	func(manifests, finding string) {
		session := run(manifests, nil, "validate", "-f", "-")
		Eventually(session).Should(gexec.Exit())
		Expect(string(session.Out.Contents())).To(And(ContainSubstring(finding), Not(ContainSubstring("older API"))))
	},
	Entry("names the faulty field of a class whose API is still alpha", strings.Replace(class, "}}", "}, spec: {maxPods: -1}}", 1), "spec.maxPods"),
	Entry("finds that a pool rules out every capacity type that is sold",
		class+"\n---\n"+strings.Replace(pool, "In, values: [leased", "NotIn, values: [leased", 1), "karpenter.sh/capacity-type"),
)

var _ = It("in the sandbox, buys around a shortage, replaces drifted machines, and ends them with their pool", func(ctx context.Context) {
	log.SetLogger(GinkgoLogr)
	up := run("", os.Environ(), "up")
	Eventually(up).Should(gbytes.Say("log follows"))
	kubeconfig := string(regexp.MustCompile(`KUBECONFIG="(.*)"`).FindSubmatch(up.Out.Contents())[1])
	Expect(v1.AddToScheme(scheme.Scheme)).To(Succeed())
	Expect(v1alpha1.AddToScheme(scheme.Scheme)).To(Succeed())
	kube := lo.Must(client.New(lo.Must(clientcmd.BuildConfigFromFlags("", kubeconfig)), client.Options{}))
	patch := func(object client.Object, namespace, name, change string) {
		GinkgoHelper()
		object.SetNamespace(namespace)
		object.SetName(name)
		Expect(kube.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(change)))).To(Succeed())
	}
	runOn := func(image string) func(Gomega) {
		return func(g Gomega) {
			var claims v1.NodeClaimList
			g.Expect(kube.List(ctx, &claims)).To(Succeed())
			g.Expect(claims.Items).To(HaveEach(And(
				HaveField("Status.ImageID", image), HaveField("Labels", HaveKeyWithValue(v1.LabelCapacityType, "leased")),
				// Pine is the cheapest at list prices.
				HaveField("Labels", HaveKeyWithValue("sim.dovetail.sh/shape", "birch")))))
			var pods corev1.PodList
			g.Expect(kube.List(ctx, &pods)).To(Succeed())
			g.Expect(pods.Items).To(And(HaveLen(3), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))
		}
	}

	patch(&corev1.ConfigMap{}, "kube-system", "sim-market",
		`{"data": {"rules": "[{selector: karpenter.sh/capacity-type=borrowed, soldOut: true}, {selector: sim.dovetail.sh/shape=pine, priceFactor: 9}]"}}`)
	Eventually(up).Should(gbytes.Say("the market has changed.*\"repriced\":[1-9]"))
	patch(&appsv1.Deployment{}, "default", "web", `{"spec": {"replicas": 3}}`)
	Eventually(runOn("base")).Should(Succeed())
	Expect(up).To(gbytes.Say(`created nodeclaim.*"capacityType":"borrowed"`), "the plan must not have known of the shortage")

	patch(&v1alpha1.SimNodeClass{}, "", "default", `{"spec": {"image": "new"}}`)
	Eventually(runOn("new")).Should(Succeed())

	Expect(kube.Delete(ctx, &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general"}})).To(Succeed())
	Eventually(func(g Gomega) {
		var machines corev1.ConfigMapList
		var nodes corev1.NodeList
		g.Expect(errors.Join(kube.List(ctx, &machines, client.HasLabels{"sim.dovetail.sh/cluster"}), kube.List(ctx, &nodes))).To(Succeed())
		g.Expect(machines.Items).To(BeEmpty())
		g.Expect(nodes.Items).To(BeEmpty())
	}).Should(Succeed())
	Eventually(up.Interrupt()).Should(gexec.Exit(0))
	Expect(kubeconfig).NotTo(BeAnExistingFile())
})

package migration_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

func workload(pool string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: %[1]s}
      containers: [{name: main, image: pause, resources: {requests: {cpu: 1500m}}}]
`, pool)
}

// job prepares the chart's Job. Nothing routes to a Service here, so a URL stands in for it: the
// Job's own, unless another is given.
func job(ctx context.Context, url string, flags ...string) *exec.Cmd {
	GinkgoHelper()
	cmd, err := cluster.JobOf(ctx, local.Release)
	Expect(err).NotTo(HaveOccurred())
	spare := httptest.NewUnstartedServer(nil).Listener
	Expect(spare.Close()).To(Succeed())
	cmd.Args = slices.Concat(slices.DeleteFunc(cmd.Args, func(arg string) bool { return strings.HasPrefix(arg, "--webhook-") }), flags,
		[]string{"--webhook-listen=" + spare.Addr().String(), "--webhook-url=" + lo.CoalesceOrEmpty(url, "https://"+spare.Addr().String())})
	return cmd
}

func finish(cmd *exec.Cmd) (string, error) {
	printed, err := cmd.CombinedOutput()
	GinkgoWriter.Printf("%s\n%s", cmd.Args[1:], printed)
	return string(printed), err
}

func runningPods() map[types.UID]string {
	return lo.SliceToMap(cluster.Fleet().Running, func(pod *corev1.Pod) (types.UID, string) { return pod.UID, pod.Spec.NodeName })
}

func liveInstances() []string {
	return lo.FilterMap(cluster.AWS.Instances(), func(i awssim.Instance, _ int) (string, bool) { return i.ID, i.Live() })
}

func conditions(o *object) []string {
	list, _ := field(o, "status.conditions").([]any)
	return lo.FilterMap(list, func(item any, _ int) (string, bool) {
		condition := item.(map[string]any)
		return condition["type"].(string), condition["status"] == "True"
	})
}

var _ = It("takes a v1beta1 cluster to stored v1 with the same instances and no eviction", func(ctx context.Context) {
	logDir := local.LogDir("migration")
	AddReportEntry("Logs", logDir)
	var err error
	cluster, err = local.Start(ctx, local.Options{LogDir: logDir, HelmArgs: []string{"--set=conversionWebhook.enabled=true"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	crdAPI = apiextensions.NewForConfigOrDie(cluster.Config).CustomResourceDefinitions()
	dovetails := specs(ctx)

	By("having the API server accept what `migrate convert` makes of the sample tree")
	samples := filepath.Join(lo.Must(local.Root()), "providers", "aws", "internal", "migrate", "convert", "testdata", "after")
	for _, name := range []string{"alpha/provisioners.yaml", "alpha/template.yaml", "beta/pools.yaml", "beta/class.json", "beta/export.yaml", "apps/worker.yaml", "apps/settings.yaml"} {
		for _, o := range local.MustDecode(string(lo.Must(os.ReadFile(filepath.Join(samples, name))))) {
			o.SetNamespace(metav1.NamespaceDefault)
			Expect(cluster.Client.Create(ctx, o, client.DryRunAll, client.FieldValidation("Strict"))).To(Succeed(), name)
		}
	}

	By("starting four nodes, and making their objects v1beta1")
	manifests := string(lo.Must(os.ReadFile("testdata/v1beta1.yaml")))
	converted, err := cluster.Command(ctx, manifests, "migrate", "convert", "-f", "-", "--write")
	Expect(err).NotTo(HaveOccurred())
	Expect(cluster.Create(ctx, local.MustDecode(converted+workload("api")+workload("batch"))...)).To(Succeed())
	Eventually(runningPods).Should(HaveLen(4))
	Eventually(func() [][]string {
		return lo.Map(list(ctx, "NodeClaim"), func(o *object, _ int) []string { return conditions(o) })
	}).Should(And(HaveLen(4), HaveEach(ContainElement(v1.ConditionInitialized))))
	cluster.KillController()
	pods, instances := runningPods(), liveInstances()
	turnBackTime(ctx, local.MustDecode(manifests))
	karpenters := specs(ctx)

	By("refusing while a pod relies on an annotation that v1 ignores")
	pod := cluster.Fleet().Running[0].DeepCopy()
	patch(ctx, pod, `{"metadata": {"annotations": {"karpenter.sh/do-not-evict": "true"}}}`)
	printed, err := finish(job(ctx, ""))
	Expect(err).To(HaveOccurred())
	Expect(printed).To(And(ContainSubstring("nothing was changed"), ContainSubstring(pod.Name)))
	patch(ctx, pod, `{"metadata": {"annotations": null}}`)
	Expect(finish(job(ctx, "", "--dry-run"))).To(ContainSubstring("NodePool batch and its nodes move to default-batch"))

	By("putting the CRDs back when the API server cannot reach the webhook")
	stranger := httptest.NewServer(http.NotFoundHandler())
	DeferCleanup(stranger.Close)
	printed, err = finish(job(ctx, "https://"+stranger.Listener.Addr().String(), "--timeout=2s"))
	Expect(err).To(HaveOccurred())
	Expect(printed).To(And(ContainSubstring("does not reach the webhook"), ContainSubstring("The CRDs are as they were")))
	Expect(specs(ctx)).To(Equal(karpenters))

	By("killing the migration once both versions are stored")
	killed := job(ctx, "")
	killed.Stdout, killed.Stderr = GinkgoWriter, GinkgoWriter
	Expect(killed.Start()).To(Succeed())
	Eventually(func() []string { return crds(ctx)["EC2NodeClass"].Status.StoredVersions }).Should(HaveLen(2))
	// This write stores one pool as v1, in the form that the webhook alone gives it.
	Eventually(func() error {
		return cluster.Merge(ctx, local.MustDecode(manifests)[2], `{"spec": {"weight": 5}}`)
	}).Should(Succeed())
	Expect(killed.Process.Kill()).To(Succeed())
	Expect(killed.Wait()).NotTo(Succeed())
	// Its Lease would lapse in 15 seconds.
	Expect(cluster.Client.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: local.Namespace, Name: "karpenter-leader-election"}})).To(Succeed())
	Expect(cluster.StartController()).To(Succeed())
	Eventually(cluster.Err).Should(HaveOccurred())
	Expect(os.ReadFile(filepath.Join(logDir, "dovetail.log"))).To(ContainSubstring("run `dovetail migrate in-place` first"))

	By("resuming")
	Expect(finish(job(ctx, ""))).To(And(ContainSubstring("Resuming"), ContainSubstring("Done")))
	Expect(specs(ctx)).To(Equal(dovetails))
	for _, crd := range crds(ctx) {
		Expect(crd.Status.StoredVersions).To(Equal([]string{"v1"}))
		Expect(crd.Annotations).To(BeEmpty())
	}
	Expect(finish(job(ctx, ""))).To(ContainSubstring("nothing to migrate"))
	// An object that was still stored as v1beta1 would now fail these lists.
	everything := slices.Concat(list(ctx, "EC2NodeClass"), list(ctx, "NodePool"), list(ctx, "NodeClaim"))
	Expect(everything).To(HaveLen(8))
	for _, o := range everything {
		Expect(o.MarshalJSON()).NotTo(ContainSubstring("v1beta1\""))
		Expect(o.GetAnnotations()).To(HaveLen(4))
	}
	Expect(cluster.Fleet().Nodes).To(HaveEach(HaveField("OwnerReferences", ConsistOf(HaveField("APIVersion", "karpenter.sh/v1")))))
	Expect(lo.Map(list(ctx, "NodeClaim"), func(o *object, _ int) string {
		return fmt.Sprint(field(o, "spec.nodeClassRef.name"), " ", field(o, "spec.expireAfter"))
	})).To(Equal([]string{"default 2000h", "default 2000h", "default-batch Never", "default-batch Never"}))

	By("finding that the converted files say what the cluster now holds")
	for _, file := range local.MustDecode(converted) {
		live, _ := lo.Find(everything, func(o *object) bool { return o.GetName() == file.GetName() })
		Expect(cluster.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(file), client.FieldOwner("gitops"), client.ForceOwnership)).To(Succeed())
		Expect(field(file, "spec")).To(Equal(field(live, "spec")))
		Expect(file.GetUID()).To(Equal(live.GetUID()))
	}

	By("running Dovetail, which adopts the nodes and launches more")
	Expect(cluster.StartController()).To(Succeed())
	Expect(cluster.Scale(ctx, metav1.NamespaceDefault, "batch", 3)).To(Succeed())
	Eventually(runningPods).Should(HaveLen(5))
	Eventually(func() []*object { return list(ctx, "NodeClaim") }).Should(HaveEach(HaveField("GetAnnotations()", And(
		HaveKeyWithValue(v1.AnnotationNodePoolHashVersion, HavePrefix("dovetail")),
		HaveKeyWithValue("karpenter.k8s.aws/ec2nodeclass-hash-version", HavePrefix("dovetail")),
	))))
	Consistently(func(g Gomega) {
		for _, claim := range list(ctx, "NodeClaim") {
			g.Expect(conditions(claim)).NotTo(ContainElement(v1.ConditionDrifted), claim.GetName())
			g.Expect(claim.GetDeletionTimestamp()).To(BeNil())
		}
	}, 3*time.Second).Should(Succeed())
	Expect(liveInstances()).To(And(HaveLen(5), ContainElements(instances)))
	Expect(cluster.AWS.Instances()).To(HaveLen(5))
	Expect(lo.PickByKeys(runningPods(), lo.Keys(pods))).To(Equal(pods))
	Expect(cluster.Activity()).To(And(HaveField("Evictions", 0), HaveField("Refusals", 0)))
	Expect(cluster.Denials()).To(BeEmpty())
	Expect(cluster.Err()).To(Succeed())
})

package e2e_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const withLease = "--disable-leader-election=false"

// logOf returns what a program of the cluster has logged so far.
func logOf(name string) func() (string, error) {
	return func() (string, error) {
		text, err := os.ReadFile(filepath.Join(local.LogDir("e2e"), name+".log"))
		return string(text), err
	}
}

func disrupted(node *corev1.Node) bool {
	return lo.ContainsBy(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1.TaintKeyDisrupted })
}

var _ = Describe("On a cluster that Karpenter left in the middle of its work, Dovetail", Ordered, func() {
	var (
		k     *karpenter
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: local.Namespace, Name: "karpenter-leader-election"}}
		// The claims are named for how Karpenter left them.
		steady, chosen, stuck, disputed, drifted, draining, booting, launching, unlaunched *v1.NodeClaim
		// unnamed is the provider ID of the instance that launching does not know of.
		unnamed string
		// settled are the pods that must not move.
		settled []placement
	)
	holder := func(ctx context.Context) (string, error) {
		err := k.kube.Get(ctx, client.ObjectKeyFromObject(lease), lease)
		return lo.FromPtr(lease.Spec.HolderIdentity), err
	}
	freeLease := func(ctx context.Context) {
		Expect(holder(ctx)).NotTo(BeEmpty())
		lease.Spec.HolderIdentity = new("")
		Expect(k.kube.Update(ctx, lease)).To(Succeed())
	}
	dovetail := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		printed, err := cluster.Dovetail(ctx, args...)
		AddReportEntry(strings.Join(args, " "), "\n"+printed, ReportEntryVisibilityFailureOrVerbose)
		Expect(err).NotTo(HaveOccurred())
		return printed
	}

	BeforeAll(func(ctx context.Context) {
		cluster.KillController()
		DeferCleanup(func(ctx context.Context) {
			cluster.KillController()
			dovetail(ctx, "handback", "--cancel")
			Expect(client.IgnoreNotFound(cluster.Client.Delete(ctx, lease))).To(Succeed())
			Expect(cluster.Helm(ctx, "uninstall", "karpenter", "observer", "--ignore-not-found")).Error().To(Succeed())
			Expect(cluster.UseRelease(ctx, local.Release)).To(Succeed())
			Expect(cluster.StartController()).To(Succeed())
		})
		s := begin(ctx, "takeover")
		cluster.AWS.SetLag(0)
		defer cluster.AWS.SetLag(time.Second)
		k = newKarpenter(ctx, s)

		steady, chosen = k.launch(ctx, k.claim(ctx, "steady", "m5.xlarge")), k.launch(ctx, k.claim(ctx, "chosen", "m5.xlarge"))
		disputed, draining = k.launch(ctx, k.claim(ctx, "disputed", "m5.large")), k.launch(ctx, k.claim(ctx, "draining", "m5.large"))
		drifted = k.launch(ctx, k.claim(ctx, "drifted", "m5.large", func(claim *v1.NodeClaim) { claim.Annotations[v1.AnnotationNodePoolHash] = "222" }))
		stuck = k.launch(ctx, k.claim(ctx, "stuck", "m5.large", func(claim *v1.NodeClaim) {
			claim.Spec.Resources.Requests["example.com/device"] = resource.MustParse("1")
		}))
		booting, launching, unlaunched = k.launch(ctx, k.claim(ctx, "booting", "m5.large")), k.claim(ctx, "launching", "m6i.large"), k.claim(ctx, "unlaunched", "m5.large")
		unnamed = k.start(ctx, launching).ProviderID()
		for _, claim := range k.claims(ctx) {
			s.deploy(ctx, claim.Labels[roleLabel], 1, "1", "1Gi", selecting(roleLabel, claim.Labels[roleLabel]))
		}
		Expect(cluster.Helm(ctx, "install", "karpenter", "test/e2e/testdata/karpenter", "--server-side=false",
			"--set=replicas=0,serviceAccount.annotations.team=platform,settings.clusterName="+local.ClusterName)).Error().To(Succeed())
		lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("karpenter"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())}
		Expect(k.kube.Create(ctx, lease)).To(Succeed())

		// Karpenter remembers a recommended image for a day, so it need not have seen this one go out of date.
		disputed.Status.ImageID = "ami-0000000000000older"
		Expect(k.kube.Status().Update(ctx, disputed)).To(Succeed())
		for _, claim := range []*v1.NodeClaim{steady, chosen, disputed, draining, drifted, stuck} {
			k.register(ctx, claim, claim != stuck)
		}
		Eventually(s.running).Should(HaveLen(6))
		settled = lo.Reject(s.running(), func(p placement, _ int) bool { return p.App == "draining" || p.App == "drifted" })
		k.choose(ctx, chosen)
		k.choose(ctx, draining)
		Expect(k.kube.Delete(ctx, draining)).To(Succeed())
		Expect(k.kube.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: draining.Status.NodeName}})).To(Succeed())
	})

	It("as an observer tells what it would do and save, and changes nothing", func(ctx context.Context) {
		Expect(cluster.InstallChart(ctx, "observer", "--set=observeOnly=true")).To(Succeed())
		claims, calls := k.claims(ctx), cluster.AWS.Calls()
		observer, err := cluster.RunPod("dovetail-observer", lo.Must(cluster.PodOf(ctx, "observer")))
		Expect(err).NotTo(HaveOccurred())
		defer observer.Kill()
		Eventually(logOf("dovetail-observer")).Should(ContainSubstring("observed the cluster"))
		Expect(logOf("dovetail-observer")()).To(And(
			MatchRegexp(`would launch nodes`), MatchRegexp(`would start a move.*Underutilized.*`+steady.Status.NodeName),
			ContainSubstring("current AWS list prices"), Not(ContainSubstring(`"ERROR"`)),
		))
		made := lo.Keys(lo.OmitBy(cluster.AWS.Calls(), func(action string, n int) bool { return n == calls[action] }))
		Expect(made).To(HaveEach(MatchRegexp(`^(Describe|Get)`)))
		Expect(k.claims(ctx)).To(Equal(claims))
		Expect(holder(ctx)).To(Equal("karpenter"))
	})

	It("takes over by a Helm upgrade, finishes that work, and replaces only the node that had drifted", func(ctx context.Context) {
		Expect(cluster.Helm(ctx, "upgrade", "karpenter", "charts/dovetail", "--reset-then-reuse-values", "--set=controller.image.repository=registry.example/dovetail")).Error().To(Succeed())
		Expect(cluster.UseRelease(ctx, "karpenter")).To(Succeed())
		before := k.live()
		freeLease(ctx)
		Expect(cluster.StartController(withLease)).To(Succeed())

		gone := []string{draining.Status.ProviderID, drifted.Status.ProviderID}
		Eventually(func(g Gomega) {
			g.Expect(lo.Intersect(k.live(), gone)).To(BeEmpty())
			g.Expect(k.running()).To(HaveLen(9))
			g.Expect(k.nodes(disrupted)()).To(BeEmpty())
			g.Expect(claims(ctx, k.story)).To(ConsistOf(k.live()))
		}).Should(Succeed())
		Expect(k.running()).To(ContainElements(settled))
		Expect(k.live()).To(ContainElements(lo.Without(before, gone...)))
		Expect(k.launched()).To(HaveLen(len(before)+3), "one instance each for the drained pod, the drifted node and the claim that had none")
		Expect(k.fresh(ctx, launching)).To(And(HaveField("Status.ProviderID", unnamed), HaveField("Annotations", HaveKey(classHash))))
		Expect(k.fresh(ctx, booting).Status.ProviderID).To(Equal(booting.Status.ProviderID))
		Expect(k.fresh(ctx, unlaunched).Status.NodeName).NotTo(BeEmpty())
		Expect(k.fresh(ctx, chosen).Status.Conditions).NotTo(ContainElement(HaveField("Type", v1.ConditionDisruptionReason)))
		Expect(k.fresh(ctx, steady).Status).To(And(
			HaveField("Conditions", ContainElements(steady.Status.Conditions)), HaveField("LastPodEventTime", steady.Status.LastPodEventTime),
		))
		class := object("karpenter.k8s.aws/v1", "EC2NodeClass")
		Expect(k.kube.Get(ctx, client.ObjectKey{Name: string(k.story)}, class)).To(Succeed())
		Expect(class.Object["status"]).To(HaveKeyWithValue("instanceProfile", karpenterProfile))
	})

	It("keeps the inherited nodes waiting through a restart and a GitOps sync, and says what they would save", func(ctx context.Context) {
		Expect(logOf("dovetail")()).To(MatchRegexp(`inherited nodes wait to be repacked.*"NodePool":"takeover.main".*"hourlySaving":0\.\d`))
		cluster.KillController()
		Expect(k.kube.Get(ctx, client.ObjectKeyFromObject(k.pool), k.pool)).To(Succeed())
		synced := k.poolManifest()
		synced.SetResourceVersion(k.pool.ResourceVersion)
		Expect(k.kube.Update(ctx, synced)).To(Succeed())
		freeLease(ctx)
		Expect(cluster.StartController(withLease)).To(Succeed())
		Eventually(func() (map[string]string, error) {
			err := k.kube.Get(ctx, client.ObjectKeyFromObject(synced), synced)
			return synced.GetAnnotations(), err
		}).Should(HaveKey(v1.AnnotationNodePoolHash))

		Expect(dovetail(ctx, "explain", "node", steady.Name)).To(MatchRegexp("It stays: it is inherited.*`dovetail repack takeover.main`.*hourly saving: 0.[01]"))
		Expect(dovetail(ctx, "explain", "node", disputed.Name)).To(ContainSubstring("its last controller saw no AMIDrift"))
		Expect(dovetail(ctx, "status")).To(And(
			MatchRegexp(`takeover.main +7 +0\.\d+ +3 +2\dh.* more`), MatchRegexp(steady.Status.NodeName+` +takeover.main +m5.xlarge .* 28% .*Ready, inherited`), Not(ContainSubstring("\x1b")),
		))
		var status struct {
			Inherited []struct{ Saving float64 }
		}
		Expect(json.Unmarshal([]byte(dovetail(ctx, "status", "-o", "json")), &status)).To(Succeed())
		Expect(status.Inherited).To(ConsistOf(HaveField("Saving", BeNumerically(">=", 2*0.096-1e-9))))
		Expect(k.running()).To(ContainElements(settled))
	})

	It("repacks when told to, and hands back in the middle of a move", func(ctx context.Context) {
		// No replacement can launch, so the move waits.
		cluster.AWS.FailCalls("CreateFleet", 1000, "PendingVerification", "The account is being verified.")
		DeferCleanup(cluster.AWS.FailCalls, "CreateFleet", 0, "", "")
		before := k.live()
		Expect(dovetail(ctx, "repack", k.pool.Name)).To(ContainSubstring("7 inherited nodes may now be repacked"))
		Eventually(k.nodes(disrupted)).Should(ContainElement(disputed.Status.NodeName))
		Expect(dovetail(ctx, "status")).To(MatchRegexp(`Drifted +Waiting`))
		Expect(dovetail(ctx, "handback", "--dry-run")).To(ContainSubstring("call off move"))
		Expect(k.nodes(disrupted)()).To(ContainElement(disputed.Status.NodeName))

		Expect(dovetail(ctx, "handback")).To(ContainSubstring("Handed back"))
		Expect(holder(ctx)).To(BeEmpty())
		Eventually(cluster.Err).Should(MatchError(ContainSubstring("exit status 0")))
		Expect(cluster.StartController(withLease)).To(Succeed())
		Eventually(logOf("dovetail")).Should(ContainSubstring("handback --cancel"))
		Expect(dovetail(ctx, "handback", "--dry-run")).To(ContainSubstring("make 0 changes"))
		Expect(holder(ctx)).To(BeEmpty())

		By("leaving what Karpenter would restamp, and not replace")
		Expect(k.kube.Get(ctx, client.ObjectKeyFromObject(k.pool), k.pool)).To(Succeed())
		Expect(k.pool.Annotations).To(HaveKeyWithValue(v1.AnnotationNodePoolHashVersion, HavePrefix("dovetail")))
		for _, claim := range k.claims(ctx) {
			Expect(claim.Annotations).To(And(HaveKeyWithValue(v1.AnnotationNodePoolHashVersion, HavePrefix("dovetail")), Not(HaveKey(HavePrefix("dovetail.sh/")))), claim.Name)
			Expect(meta.FindStatusCondition(claim.Status.Conditions, v1.ConditionDrifted)).To(BeNil(), claim.Name)
		}
		// The node that never initialized has lost its wait too, and Karpenter will finish its drain.
		Eventually(k.nodes(func(node *corev1.Node) bool { return closed(node) && node.Name != stuck.Status.NodeName })).Should(BeEmpty())
		Expect(k.live()).To(ContainElements(lo.Without(before, stuck.Status.ProviderID)))
	})
})

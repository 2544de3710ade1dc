package e2e_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

var _ = It("A Helm release named karpenter keeps its identity and Lease when upgraded, and its nodes when uninstalled", func(ctx context.Context) {
	const role = "arn:aws:iam::111122223333:role/karpenter"
	cluster.KillController()
	DeferCleanup(func(ctx context.Context) {
		Expect(cluster.Helm(ctx, "uninstall", "karpenter", "--ignore-not-found")).Error().To(Succeed())
		Expect(cluster.UseRelease(ctx, local.Release)).To(Succeed())
		Expect(cluster.StartController()).To(Succeed())
	})
	s := begin(ctx, "chart")

	// Applied client-side, as Helm 3 did.
	Expect(cluster.Helm(ctx, "install", "karpenter", "test/e2e/testdata/karpenter", "--server-side=false",
		"--set=replicas=0,settings.clusterName="+local.ClusterName, `--set=serviceAccount.annotations.eks\.amazonaws\.com/role-arn=`+role,
	)).Error().To(Succeed())
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: local.Namespace, Name: "karpenter-leader-election"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("karpenter"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
	}
	Expect(cluster.Client.Create(ctx, lease)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return cluster.Client.Delete(ctx, lease) })
	read := func() (account corev1.ServiceAccount, deployment appsv1.Deployment) {
		key := client.ObjectKey{Namespace: local.Namespace, Name: "karpenter"}
		Expect(cluster.Client.Get(ctx, key, &account)).To(Succeed())
		Expect(cluster.Client.Get(ctx, key, &deployment)).To(Succeed())
		return account, deployment
	}
	oldAccount, oldDeployment := read()

	By("refusing values that still hold Karpenter's image or defaults")
	Expect(cluster.Helm(ctx, "upgrade", "karpenter", "charts/dovetail", "--reuse-values")).Error().To(MatchError(ContainSubstring("which is Karpenter's image")))
	Expect(cluster.Helm(ctx, "upgrade", "karpenter", "charts/dovetail", "--reuse-values", "--set=controller.image.repository=dovetail,controller.image.tag=0.1.0")).
		Error().To(MatchError(ContainSubstring("--reset-then-reuse-values")))

	By("upgrading, with a default spread, which needs the widest permissions")
	Expect(cluster.Helm(ctx, "upgrade", "karpenter", "charts/dovetail", "--reset-then-reuse-values", "--set=controller.image.repository=registry.example/dovetail",
		`--set-json=settings.schedulerConfig={"podTopologySpread": {"defaultConstraints": [{"maxSkew": 9, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}]}}`,
	)).Error().To(Succeed())
	account, deployment := read()
	Expect(account).To(And(HaveField("UID", oldAccount.UID), HaveField("Annotations", HaveKeyWithValue("eks.amazonaws.com/role-arn", role))))
	Expect(deployment).To(And(HaveField("UID", oldDeployment.UID), HaveField("Spec.Selector", oldDeployment.Spec.Selector)))
	Expect(deployment.Spec.Template.Spec).To(And(
		HaveField("ServiceAccountName", "karpenter"), HaveField("Containers", ConsistOf(HaveField("Image", HavePrefix("registry.example/dovetail:")))),
	))

	By("doing nothing until Karpenter lets go of the Lease")
	Expect(cluster.UseRelease(ctx, "karpenter")).To(Succeed())
	Expect(cluster.StartController("--disable-leader-election=false")).To(Succeed())
	s.deploy(ctx, "web", 1, "1", "1Gi")
	holder := func() (string, error) {
		err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(lease), lease)
		return lo.FromPtr(lease.Spec.HolderIdentity), err
	}
	Consistently(holder, 3*time.Second).Should(Equal("karpenter"))
	lease.Spec.HolderIdentity = new("")
	Expect(cluster.Client.Update(ctx, lease)).To(Succeed())
	Eventually(holder).ShouldNot(BeElementOf("", "karpenter"))
	s.addPool(ctx, pool{})
	Eventually(s.running).Should(HaveLen(1))

	By("uninstalling")
	cluster.KillController()
	Expect(cluster.Helm(ctx, "uninstall", "karpenter")).Error().To(Succeed())
	Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(&account), &account)).To(MatchError(ContainSubstring("not found")))
	Consistently(s.nodes(func(node *corev1.Node) bool { return node.DeletionTimestamp == nil }), time.Second).Should(HaveLen(1))
	Expect(claims(ctx, s)).To(And(HaveLen(1), ConsistOf(s.live())))
})

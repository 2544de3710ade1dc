package collection

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// ownership is what the API server holds. The view has seen only the claim, as it was at first.
type ownership struct {
	claim  *v1.NodeClaim
	pool   *v1.NodePool
	system *corev1.Namespace
}

// A real kube-controller-manager overlooks such claims only by chance, so these specs have none.
var _ = DescribeTable("A claim whose pool the view does not show",
	func(ctx SpecContext, edit func(ownership), deleted bool) {
		o := ownership{
			claim: &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim", UID: "claim", Finalizers: []string{v1.TerminationFinalizer}}},
			pool:  &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general", UID: "second"}},

			system: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace}},
		}
		o.claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodePool", Name: "general", UID: "first"}}
		scheme := runtime.NewScheme()
		Expect((&runtime.SchemeBuilder{corev1.AddToScheme, apis.AddToScheme}).AddToScheme(scheme)).To(Succeed())
		server := fake.NewClientBuilder().WithScheme(scheme).WithObjects(o.claim).Build()
		view := cluster.New(cluster.Config{Client: server, Live: server})
		Expect(cluster.Refresh(ctx, view, o.claim)).NotTo(BeNil())
		edit(o)
		Expect(server.Update(ctx, o.claim)).To(Succeed())
		Expect(server.Create(ctx, o.pool)).To(Succeed())
		Expect(server.Create(ctx, o.system)).To(Succeed())

		Expect((&Controller{Cluster: view}).collectDisowned(ctx)).To(Succeed())
		Expect(server.Get(ctx, client.ObjectKeyFromObject(o.claim), o.claim)).To(Succeed())
		Expect(o.claim.DeletionTimestamp != nil).To(Equal(deleted))
	},
	Entry("is deleted if the pool was made again under its name", func(ownership) {}, true),
	Entry("is deleted if the pool has gone", func(o ownership) { o.pool.Name = "other" }, true),
	Entry("stays if the view is merely behind", func(o ownership) { o.pool.UID = "first" }, false),
	Entry("stays if the pool's deletion orphaned it", func(o ownership) { o.claim.OwnerReferences = nil }, false),
	Entry("stays if it has been given to a pool that the list may lack", func(o ownership) { o.claim.OwnerReferences[0].UID = "third" }, false),
	Entry("stays if it has another owner", func(o ownership) {
		o.claim.OwnerReferences = append(o.claim.OwnerReferences, metav1.OwnerReference{Kind: "Keeper", UID: "keeper"})
	}, false),
	Entry("stays if Kubernetes could not look its owner up", func(o ownership) { o.claim.OwnerReferences[0].APIVersion = "karpenter.sh/v1beta1" }, false),
	Entry("stays in a pause", func(o ownership) { o.system.Annotations = map[string]string{"paused.dovetail.sh/general": "why"} }, false),
)

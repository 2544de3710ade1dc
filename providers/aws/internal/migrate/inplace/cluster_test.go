package inplace

import (
	"context"
	"net"
	"net/url"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/admission"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

// start runs an API server whose CRDs have a v1beta1 without a schema, as shape leaves them.
func start(ctx context.Context, shape func(*crd)) *Migration {
	GinkgoHelper()
	crds := lo.Filter(admission.CRDs(), func(c *crd, _ int) bool { return older.Knows(c.Spec.Group+"/"+beta, c.Spec.Names.Kind) })
	for _, c := range crds {
		c.Spec.Versions = append(c.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: beta, Served: true, Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
		}})
		shape(c)
	}
	cluster, err := testenv.Start(ctx, testenv.Options{CRDs: crds})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	m := &Migration{Settle: time.Second, Patience: time.Minute, Out: GinkgoWriter}
	Expect(m.Connect(cluster.Config, metav1.ObjectMeta{Namespace: "kube-system", Name: "lease"})).To(Succeed())
	m.Listen = func() (net.Listener, error) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil && m.Address.Service.Name == "" {
			m.Address.URL = &url.URL{Scheme: "https", Host: listener.Addr().String()}
		}
		return listener, err
	}
	return m
}

// interrupter ends a run as soon as it has stored one claim.
type interrupter struct {
	client.Client
	cancel context.CancelFunc
}

func (c interrupter) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	if object.GetObjectKind().GroupVersionKind().Kind == older.KindClaim {
		defer c.cancel()
	}
	return c.Client.Update(ctx, object, options...)
}

var _ = It("stores v1beta1 objects as v1, though it is interrupted between two writes", Label("long"), func(ctx context.Context) {
	m := start(ctx, func(c *crd) {
		c.Spec.Versions = c.Spec.Versions[1:]
		c.Spec.Versions[0].Storage = true
	})
	s := store{}
	s.addClass("c")
	s.addPool("a", "{maxPods: 10}", 0)
	s.addPool("b", "{maxPods: 20}", 0)
	for _, object := range s {
		object.Object = lo.Must(older.ToVersion(object.Object, object.GetAPIVersion()+"beta1"))
		if object.GetKind() == older.KindClaim {
			object.Object["status"] = older.Fields{"providerID": "aws:///z/i-1", "conditions": []any{older.Fields{"type": "Launched", "status": "True", "severity": "Info"}}}
		}
		Expect(m.Client.Create(ctx, object)).To(Succeed())
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "n", Annotations: map[string]string{doNotConsolidate: "true"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: older.CoreBeta, Kind: older.KindClaim, Name: "b", UID: s["NodeClaim b"].GetUID()}},
	}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: oldTaint, Value: "disrupting", Effect: corev1.TaintEffectNoSchedule}}}}
	Expect(m.Client.Create(ctx, node)).To(Succeed())

	short, cancel := context.WithCancel(ctx)
	defer cancel()
	direct := m.Client
	m.Client = interrupter{direct, cancel}
	Expect(m.Run(short)).To(MatchError(errUnfinished))
	m.Client = direct
	Expect(m.Run(ctx)).To(Succeed())

	resources := lo.Must(m.readResources(ctx))
	Expect(lo.Map(resources, func(r resource, _ int) *crd { return r.found })).To(HaveEach(And(
		HaveField("Status.StoredVersions", []string{"v1"}), HaveField("Spec.Versions", HaveLen(1)),
		HaveField("Spec.Conversion.Strategy", apiextensionsv1.NoneConverter),
	)))
	// Only a new handler, without the webhook, proves that nothing is stored as v1beta1.
	var end store
	Eventually(func() error { return lo.T2(m.list(ctx, resources[0], beta)).B }, time.Minute).ShouldNot(Succeed())
	Eventually(func() error {
		p, err := m.plan(ctx, resources)
		if err == nil {
			end = lo.SliceToMap(p.writes, func(it *item) (string, *unstructured.Unstructured) { return it.String(), it.stored })
		}
		return err
	}, time.Minute).Should(Succeed())
	Expect(end).To(HaveLen(6))
	for name, object := range end {
		Expect(object.MarshalJSON()).NotTo(ContainSubstring("v1beta1"), name)
		Expect(object.GetAnnotations()).To(BeEmpty(), name)
	}
	Expect(end["NodeClaim b"].GetUID()).To(Equal(s["NodeClaim b"].GetUID()))
	Expect(end.text("NodeClaim b", "spec.nodeClassRef.name")).To(Equal("c-b"))
	Expect(end.text("NodeClaim b", "spec.expireAfter")).To(Equal("240h"))
	Expect(end.text("NodeClaim b", "status.providerID")).To(Equal("aws:///z/i-1"))
	Expect(m.Client.Get(ctx, client.ObjectKeyFromObject(node), node)).To(Succeed())
	Expect(node.OwnerReferences[0].APIVersion).To(Equal("karpenter.sh/v1"))
	Expect(node.Annotations).To(HaveKeyWithValue("karpenter.sh/do-not-disrupt", "true"))
	Expect(node.Spec.Taints).NotTo(ContainElement(HaveField("Key", oldTaint)))
})

var _ = It("finishes what Karpenter 1.0 left, with or without v1beta1 in the CRDs", Label("long"), func(ctx context.Context) {
	// The stopped controller's webhook is a Service that does not exist.
	gone := &webhook{address: Address{Service: types.NamespacedName{Namespace: "kube-system", Name: "karpenter"}}}
	m := start(ctx, func(c *crd) { c.Spec.Conversion = gone.conversion("convert") })
	create := func(fill func(store)) {
		s := store{}
		fill(s)
		for _, object := range s {
			object.SetOwnerReferences(nil)
			object.SetAnnotations(lo.OmitByKeys(object.GetAnnotations(), []string{older.AnnotationRoundTrip}))
			Expect(m.Client.Create(ctx, object)).To(Succeed())
		}
	}
	classes := func() map[string]string {
		resources := lo.Must(m.readResources(ctx))
		Expect(lo.SomeBy(resources, resource.hasBeta) || lo.SomeBy(resources, resource.begun)).To(BeFalse())
		return lo.SliceToMap(lo.Must(m.plan(ctx, resources)).writes, func(it *item) (string, string) {
			Expect(it.changes()).To(BeFalse(), it.String())
			return it.String(), it.Class
		})
	}
	create(func(s store) {
		s.addClass("c")
		s.addPool("a", "{maxPods: 10}", 0)
		s.addPool("b", "{maxPods: 20}", 0)
	})

	By("undoing a start whose Service leads nowhere")
	m.Address, m.Patience = Address{Service: types.NamespacedName{Namespace: "kube-system", Name: "missing"}}, 3*time.Second
	Expect(m.Run(ctx)).To(MatchError(ContainSubstring(`service "missing" not found`)))
	Expect(lo.SomeBy(lo.Must(m.readResources(ctx)), resource.begun)).To(BeFalse())

	m.Address, m.Patience = Address{}, time.Minute
	Expect(m.Run(ctx)).To(Succeed())
	Expect(classes()).To(Equal(map[string]string{
		"EC2NodeClass c": "", "EC2NodeClass c-b": "", "NodePool a": "c", "NodeClaim a": "c", "NodePool b": "c-b", "NodeClaim b": "c-b",
	}))

	By("moving settings that are left in an annotation after v1beta1 has gone")
	create(func(s store) { s.addPool("late", "{maxPods: 30}", 0) })
	Expect(m.Run(ctx)).To(Succeed())
	Expect(classes()).To(And(HaveLen(9), HaveKeyWithValue("NodePool late", "c-late"), HaveKeyWithValue("NodeClaim late", "c-late")))
})

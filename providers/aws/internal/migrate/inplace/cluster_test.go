package inplace

import (
	"context"
	"net"
	"net/url"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/admission"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

var _ = It("finishes what Karpenter 1.0 left, with or without v1beta1 in the CRDs", Label("long"), func(ctx context.Context) {
	if os.Getenv("DOVETAIL_LONG") == "" {
		Skip("set DOVETAIL_LONG=1")
	}
	// The stopped controller's webhook is a Service that does not exist.
	gone := &webhook{address: Address{Service: types.NamespacedName{Namespace: "kube-system", Name: "karpenter"}}}
	crds := lo.Filter(admission.CRDs(), func(c *crd, _ int) bool { return older.Knows(c.Spec.Group+"/"+beta, c.Spec.Names.Kind) })
	for _, c := range crds {
		c.Spec.Conversion = gone.conversion("convert")
		c.Spec.Versions = append(c.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: beta, Served: true, Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
		}})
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

// Package controllers_test runs the provider's reconcilers against one real API server.
package controllers_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	coreapis "github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/apis"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "AWS controllers")
}

var (
	api    client.Client
	config *rest.Config
	ctx    = context.Background()
)

var _ = BeforeSuite(func() {
	env, err := testenv.Start(ctx, testenv.Options{CRDs: slices.Concat(apis.CRDs(), coreapis.CRDs(coreapis.Options{}))})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	scheme := runtime.NewScheme()
	Expect(errors.Join(v1.AddToScheme(scheme), awsv1.AddToScheme(scheme), corev1.AddToScheme(scheme))).To(Succeed())
	config = env.Config
	api = lo.Must(client.New(config, client.Options{Scheme: scheme}))
})

func newClaim(class, hash, version string, conditions ...string) *v1.NodeClaim {
	GinkgoHelper()
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "claim-", Annotations: map[string]string{awsv1.AnnotationHash: hash, awsv1.AnnotationHashVersion: version},
	}}
	claim.Spec.Requirements = []v1.Requirement{}
	claim.Spec.NodeClassRef = v1.NodeClassReference{Group: awsv1.Group, Kind: awsv1.Kind, Name: class}
	Expect(api.Create(ctx, claim)).To(Succeed())
	claim.Status.ProviderID, claim.Status.NodeName = "aws:///z/i-1", "node"
	for _, name := range conditions {
		meta.SetStatusCondition(&claim.Status.Conditions, metav1.Condition{Type: name, Status: metav1.ConditionTrue, Reason: name})
	}
	Expect(api.Status().Update(ctx, claim)).To(Succeed())
	return claim
}

func requestFor(object client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)}
}

func annotationsOf(claim *v1.NodeClaim) map[string]string {
	GinkgoHelper()
	Expect(api.Get(ctx, client.ObjectKeyFromObject(claim), claim)).To(Succeed())
	return claim.Annotations
}

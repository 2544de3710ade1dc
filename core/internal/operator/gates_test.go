package operator_test

import (
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/dovetail-autoscaler/dovetail/core/internal/operator"
)

type bareClass struct{ metav1.PartialObjectMetadata }

func (*bareClass) StatusConditions() []metav1.Condition { return nil }

func serveBareCluster(w http.ResponseWriter, r *http.Request) {
	body, found := map[string]string{
		"/api":                           `{"versions": ["v1"]}`,
		"/apis":                          `{"groups": []}`,
		"/api/v1":                        `{"groupVersion": "v1", "resources": [{"name": "namespaces", "kind": "Namespace"}]}`,
		"/api/v1/namespaces/kube-system": `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system"}}`,
	}[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write([]byte(body))
}

var _ = DescribeTable("On a cluster without CRDs, the controller stops and names a gated kind only if its gate is on",
	func(ctx SpecContext, kind string) {
		server := httptest.NewServer(http.HandlerFunc(serveBareCluster))
		DeferCleanup(server.Close)
		provider := operator.Provider{NodeClass: &bareClass{}, AddToScheme: func(scheme *runtime.Scheme) error {
			scheme.AddKnownTypes(schema.GroupVersion{Group: "bare.example.com", Version: "v1"}, &bareClass{})
			return nil
		}}
		serve := func(gates string) error {
			opts := parse("--metrics-port=0", "--health-probe-port=0", "--disable-leader-election", "--feature-gates="+gates)
			return operator.Serve(ctx, &rest.Config{Host: server.URL}, opts, provider)
		}
		Expect(serve(kind + "=true")).To(MatchError(MatchRegexp("does not serve .*" + kind + ".*: install the CustomResourceDefinitions")))
		Expect(serve("")).To(MatchError(And(ContainSubstring("does not serve NodePool"), Not(ContainSubstring(kind)))))
	},
	Entry("for buffers", "CapacityBuffer"),
	Entry("for overlays", "NodeOverlay"),
)

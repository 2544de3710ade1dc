package tolerant_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/tolerant"
	"github.com/dovetail-autoscaler/dovetail/core/internal/validate"
)

func TestTolerant(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Tolerant")
}

func pool(name, spec string) string {
	return fmt.Sprintf(`{"apiVersion":"karpenter.sh/v1","kind":"NodePool","metadata":{"name":%q,"annotations":{"a":"b"}},"spec":{"weight":7,%s}}`, name, spec)
}

// serving returns a client of a server that has these two pools.
func serving(first, second string) client.WithWatch {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		if r.URL.Query().Has("watch") {
			fmt.Fprintf(w, `{"type":"ADDED","object":%s}`+"\n"+`{"type":"ADDED","object":%s}`, first, second)
		} else {
			fmt.Fprintf(w, `{"apiVersion":"karpenter.sh/v1","kind":"NodePoolList","metadata":{"resourceVersion":"9","continue":"more"},"items":[%s,%s]}`, first, second)
		}
	}))
	DeferCleanup(server.Close)
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	lo.Must0(v1.AddToScheme(scheme))
	mapper.Add(v1.GroupVersion.WithKind("NodePool"), meta.RESTScopeRoot)
	return lo.Must(client.NewWithWatch(&rest.Config{Host: server.URL, WrapTransport: tolerant.Transport(scheme)}, client.Options{Scheme: scheme, Mapper: mapper}))
}

var _ = DescribeTable("A list and a watch go on past a pool, and mark it",
	func(ctx SpecContext, spec, field string) {
		kube := serving(pool("bad", spec), pool("good", `"limits":{"cpu":"1e3"}`))
		var list v1.NodePoolList
		Expect(kube.List(ctx, &list)).To(Succeed())
		Expect(list.ListMeta).To(And(HaveField("ResourceVersion", "9"), HaveField("Continue", "more")))
		var watched []*v1.NodePool
		for event := range lo.Must(kube.Watch(ctx, &v1.NodePoolList{})).ResultChan() {
			watched = append(watched, event.Object.(*v1.NodePool))
		}
		for _, pools := range [][]*v1.NodePool{lo.ToSlicePtr(list.Items), watched} {
			Expect(pools).To(And(HaveLen(2), HaveEach(And(HaveField("Spec.Weight", HaveValue(BeEquivalentTo(7))), HaveField("Annotations", HaveKey("a"))))))
			Expect(validate.Pool(pools[0], nil)).To(MatchError(ContainSubstring(field + ": Invalid value")))
			Expect(validate.Pool(pools[1], nil)).To(Succeed())
		}
	},
	Entry("with a quantity that only the schema accepts", `"limits":{"cpu":"1e1.5"}`, "spec.limits.cpu"),
	Entry("with a quantity that never parses", `"limits":{"cpu":"1e-999999999"}`, "spec.limits.cpu"),
	Entry("with the limits of an older API", `"limits":{"resources":{"cpu":"1"}}`, "spec.limits.resources"),
	Entry("with a number for a string", `"disruption":{"budgets":[{"nodes":0}]}`, "spec.disruption.budgets[0].nodes"),
	Entry("with a number too large for its field", `"replicas":1e30`, "spec.replicas"),
)

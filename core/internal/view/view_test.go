package view_test

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

func TestView(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "View")
}

var noon = time.Date(2026, time.July, 20, 12, 0, 0, 0, time.UTC)

func input(objects ...runtime.Object) view.Input {
	return view.Input{Objects: objects, Catalogs: map[string]*cloudprovider.Catalog{"default": Catalog()}, Labels: Keys, Now: noon, Settings: view.Defaults()}
}

func load(in view.Input) *view.World {
	GinkgoHelper()
	w, err := view.Load(in)
	Expect(err).NotTo(HaveOccurred())
	return w
}

// object decodes an object of the default namespace.
func object[T any, P interface {
	*T
	model.Object
}](name, fields string) P {
	o := P(Decode[T]("{" + fields + "}"))
	o.SetNamespace("default")
	o.SetName(name)
	return o
}

const oneCPU = "template: {spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}"

// replica is a pod of the Deployment web, made from oneCPU.
func replica(name, node string) *corev1.Pod {
	return object[corev1.Pod](name, `spec: {nodeName: "`+node+`", containers: [{name: app, resources: {requests: {cpu: 1}}}]},
		metadata: {uid: `+name+`, labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, controller: true}]}`)
}

func countOf(pods []*model.Pod) int {
	return lo.SumBy(pods, func(pod *model.Pod) int { return pod.Count })
}

var _ = DescribeTable("Settings are refused, by the name of the flag, for",
	func(spoil func(*view.Settings), message string) {
		settings := view.Defaults()
		spoil(&settings)
		Expect(settings.Validate()).To(MatchError(message))
	},
	Entry("a negative wait", func(s *view.Settings) { s.LoadBalancerWait = -time.Second }, "--load-balancer-wait is -1s; it must not be negative"),
	Entry("a surge that may take no time", func(s *view.Settings) { s.SurgeTimeout = 0 }, "--surge-timeout is 0s; it must be positive"),
	Entry("a cost that is no number", func(s *view.Settings) { s.EvictionCost = math.NaN() }, "--eviction-cost is NaN; it must be a number of 0 or more"),
	Entry("an infinite limit", func(s *view.Settings) { s.CostLimit = math.Inf(1) }, "--cost-limit is +Inf; it must be a number of 0 or more"),
)

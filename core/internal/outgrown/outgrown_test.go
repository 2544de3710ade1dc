package outgrown_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/outgrown"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var _ = Describe("A full node without its daemon pod", func() {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	// The node and the daemon pod are equally old. The node was planned with that pod's CPU.
	type fixture struct {
		age      time.Duration
		forecast model.Forecast
		meantFor string
		requests string
		web      Replicas
	}

	DescribeTable("is outgrown",
		func(want bool, change func(*fixture)) {
			f := fixture{
				age: time.Hour, forecast: model.Forecast{Daemons: model.Resources{"cpu": 1000, "pods": 1}},
				meantFor: "full", requests: "cpu: 1", web: Pods("web", 4, "cpu: 1", "").On("full"),
			}
			change(&f)
			created := metav1.NewTime(now.Add(-f.age))
			node := Bought("full", "default", "c4")
			claim := ClaimOf(node)
			claim.CreationTimestamp, claim.Annotations = created, map[string]string{model.AnnotationForecast: f.forecast.Encode()}
			onNode := OnNodes(Required + ": {nodeSelectorTerms: [{matchFields: [" + Is("metadata.name", "In", f.meantFor) + "]}]}")
			daemonPod := Pods("agent", 1, f.requests, onNode).With(func(pod *corev1.Pod) {
				pod.CreationTimestamp, pod.OwnerReferences = created, []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent"}}
			})
			c := Given(AnyPool(), DaemonSet("agent", f.requests, ""), node, claim).And(f.web, daemonPod)
			Expect(outgrown.Nodes(c.State().Snapshot(now))).To(HaveLen(lo.Ternary(want, 1, 0)))
		},
		Entry("at once if the pod has grown", true, func(f *fixture) { f.age, f.requests = 0, "cpu: 2" }),
		Entry("after five minutes if it lost its room", true, func(f *fixture) { f.age = 5 * time.Minute }),
		Entry("not before", false, func(f *fixture) { f.age = 4 * time.Minute }),
		Entry("not if the DaemonSet makes no pod for it", false, func(f *fixture) { f.meantFor = "other" }),
		Entry("not the same day if it is a replacement", false, func(f *fixture) { f.age, f.forecast.Standby = 23*time.Hour, []string{"web"} }),
		Entry("but the next", true, func(f *fixture) { f.age, f.forecast.Standby = 24*time.Hour, []string{"web"} }),
		Entry("not if a terminating pod will make room", false, func(f *fixture) { f.web[0].DeletionTimestamp = &metav1.Time{Time: now} }),
		Entry("not if the pod needs a device that the node lacks", false, func(f *fixture) { f.requests = "cpu: 1, x/gpu: 1" }),
	)
})

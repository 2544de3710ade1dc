package fit_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var _ = Describe("The successor of a pod on a departing node in zone b", func() {
	surging := func(pod *corev1.Pod) {
		pod.OwnerReferences[0].Controller = new(true)
		lifecycle.Release(pod, time.Time{})
	}
	// given has room for the successor only in zoneWithRoom, and a full node in zone a.
	given := func(spec string, old func(*corev1.Pod), zoneWithRoom string) Cluster {
		departing := Node("old", "b", 4)
		departing.Spec.Taints = []corev1.Taint{model.DisruptedTaint}
		return Given(TwoZones, departing, Node("full", "a", 0), Node("replacement", zoneWithRoom, 4)).
			And(Web(1, spec).Of("ReplicaSet").On("old").With(old), Web(1, spec).Of("ReplicaSet"))
	}

	DescribeTable("gets a node where kube-scheduler would put it while that pod surges",
		func(spec, zoneWithRoom, zone string) {
			plan := given(spec, surging, zoneWithRoom).Plan()
			Expect(plan.Nodes).To(HaveLen(1))
			Expect(CountBy(plan, ZoneKey, "web")).To(Equal(map[string]int{zone: 1}))
		},
		Entry("in another zone, under a spread", ByZone, "b", "a"),
		Entry("in the same zone, under an affinity", Affinity(Near(ZoneKey, "web")), "a", "b"),
	)

	It("gets one though it has a seat on the replacement", func() {
		replacement := Bought("replacement", "default", "m4")
		replacement.Labels[ZoneKey] = "b"
		binding.Hold(replacement, time.Time{}.Add(time.Minute))
		cluster := given(ByZone, surging, "b").Plus(replacement)
		claim := ClaimOf(replacement)
		forecast := model.Forecast{Seats: map[string]int{cluster.State().Snapshot(time.Time{}).Pending[0].Seat: 1}}
		claim.Annotations = map[string]string{model.AnnotationForecast: forecast.Encode()}
		cluster = cluster.Plus(claim)
		Expect(cluster.State().Snapshot(time.Time{}).Node("replacement").Seats).To(HaveLen(1))
		Expect(CountBy(cluster.Plan(), ZoneKey, "web")).To(Equal(map[string]int{"a": 1}))
	})

	It("gets one under a default spread too", func() {
		policy := fit.Policy{DefaultSpreads: []corev1.TopologySpreadConstraint{{TopologyKey: ZoneKey, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule}}}
		service := Decode[corev1.Service]("{metadata: {name: web, namespace: default}, spec: {selector: {app: web}}}")
		Expect(CountBy(given("", surging, "b").Plus(service).Under(policy).Plan(), ZoneKey, "web")).To(Equal(map[string]int{"a": 1}))
	})

	DescribeTable("takes the room that there is",
		func(spec string, old func(*corev1.Pod), zoneWithRoom string) {
			Expect(CountBy(given(spec, old, zoneWithRoom).Plan(), HostKey, "web")).To(Equal(map[string]int{"replacement": 1}))
		},
		Entry("in another zone", ByZone, surging, "a"),
		Entry("if that pod will leave without waiting for it", ByZone, func(*corev1.Pod) {}, "b"),
		Entry("if its spread is only a preference", strings.Replace(ByZone, "DoNotSchedule", "ScheduleAnyway", 1), surging, "b"),
		Entry("if its spread is over nodes", Spreads(Spreading(HostKey, "web", "")), surging, "b"),
	)
})

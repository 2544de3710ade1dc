package binding_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

// mixedServices returns services of which some spread over zones, some keep apart, and some keep to a zone.
func mixedServices(random *rand.Rand) []Replicas {
	return lo.Times(30, func(i int) Replicas {
		name := fmt.Sprint("service", i)
		specs := []string{"", Spreads(Spreading(ZoneKey, name, "")), Affinity(Apart(HostKey, name)), "nodeSelector: {" + ZoneKey + ": b}", "priority: 10"}
		return Pods(name, 1+random.IntN(12), fmt.Sprintf("cpu: %dm, memory: %dMi", 100+random.IntN(2000), 128+random.IntN(4000)), specs[random.IntN(len(specs))])
	})
}

var _ = It("In whatever order a plan's nodes arrive, one with a free seat waits for a booting node, and in the end every pod is seated", func() {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := Given(AnyPool()).And(mixedServices(random)...)
		state, plan := c.State(), c.Plan()
		var nodes []*corev1.Node
		for i, planned := range plan.Nodes {
			name, claim := fmt.Sprint("node", i), planned.Claim()
			claim.Name, claim.Labels = name, lo.Assign(claim.Labels, planned.Labels)
			claim.Status.ProviderID, claim.Status.Allocatable = name, planned.Type.Allocatable
			state.Set(claim)
			n := Node(name, planned.Offering.Zone, 0)
			n.Labels = lo.Assign(claim.Labels, n.Labels, map[string]string{v1.LabelInitialized: "true"})
			n.Spec.ProviderID, n.Spec.Unschedulable, n.Annotations = name, true, map[string]string{v1.AnnotationHeldUntil: ""}
			n.Status.Allocatable = planned.Type.Allocatable
			nodes = append(nodes, n)
		}
		var arrived []string
		for _, i := range random.Perm(len(nodes)) {
			state.Set(nodes[i])
			arrived = append(arrived, nodes[i].Name)
			for _, binding := range binding.Seat(state.Snapshot(now), c.Policy, time.Minute, arrived...).Bindings {
				pod := binding.Pod.Object.DeepCopy()
				pod.Spec.NodeName, pod.Labels[ZoneKey] = binding.Node, state.Snapshot(now).Node(binding.Node).Labels[ZoneKey]
				state.Set(pod)
			}
			snap := state.Snapshot(now)
			for name, wait := range binding.Seat(snap, c.Policy, time.Minute, arrived...).Waits {
				if len(snap.Node(name).Seats) > 0 {
					Expect(wait).To(And(HaveField("Pods", true), HaveField("Booting", Not(BeZero()))), "seed %d, %s", seed, name)
				}
			}
		}
		Expect(state.Snapshot(now).Pending).To(BeEmpty(), "seed %d", seed)
	}
})

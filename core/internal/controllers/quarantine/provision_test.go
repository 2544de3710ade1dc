package quarantine

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

var _ = Describe("When the engine panics", func() {
	var (
		snap  *model.Snapshot
		pods  []*model.Pod
		plans int
	)
	BeforeEach(func() {
		snap, plans = &model.Snapshot{Pools: lo.Map([]string{"a", "b"}, func(name string, _ int) *model.Pool {
			return &model.Pool{NodePool: &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}, Catalog: &cloudprovider.Catalog{}}
		})}, 0
		pods = lo.Times(50, func(i int) *model.Pod {
			pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"n": fmt.Sprint(i)}}}
			return &model.Pod{Object: pod, Group: model.PodGroupOf(pod), Count: 1}
		})
	})
	// failing places every pod, unless it has some to plan and meets what it fails on.
	failing := func(on func(*model.Snapshot, []*model.Pod) bool) Provisioner {
		return func(snap *model.Snapshot, pods []*model.Pod) (*provision.Plan, error) {
			if plans++; len(pods) > 0 && on(snap, pods) {
				panic("out of range")
			}
			return &provision.Plan{Order: make([]provision.Placement, len(pods))}, nil
		}
	}

	It("on some pods, the others are planned, and those are tried again only after a while", func(ctx SpecContext) {
		q, bad := new(Ward), []*model.Pod{pods[0], pods[31]}
		engine := failing(func(snap *model.Snapshot, pods []*model.Pod) bool {
			return snap.Pools[0].Catalog != nil && lo.Some(pods, bad)
		})
		plan := lo.Must(q.Provision(ctx, snap, pods, engine))
		Expect(plan.Order).To(HaveLen(48))
		Expect(plan.Unplaced).To(ConsistOf(HaveField("Pod", BeIdenticalTo(bad[0])), HaveField("Pod", BeIdenticalTo(bad[1]))))
		Expect(plan.Barren).To(BeEmpty())

		plans, bad = 0, nil
		Expect(q.Provision(ctx, snap, pods, engine)).To(HaveField("Order", HaveLen(48)))
		Expect(plans).To(Equal(1))
		snap.Now = snap.Now.Add(11 * time.Minute)
		Expect(q.Provision(ctx, snap, pods, engine)).To(HaveField("Order", HaveLen(50)))
	})

	It("on a pool, every pod is planned without it", func(ctx SpecContext) {
		Expect(new(Ward).Provision(ctx, snap, pods, failing(func(snap *model.Snapshot, _ []*model.Pod) bool { return snap.Pools[1].Catalog != nil }))).To(And(
			HaveField("Order", HaveLen(50)), HaveField("Barren", ConsistOf(HaveField("Pool.Name", "b")))))
	})

	It("on something else, the panic is an error and nobody is blamed", func(ctx SpecContext) {
		q := new(Ward)
		Expect(q.Provision(ctx, snap, pods, failing(func(*model.Snapshot, []*model.Pod) bool { return true }))).Error().To(MatchError(ContainSubstring("out of range")))
		Expect(q.since).To(BeEmpty())
	})
})

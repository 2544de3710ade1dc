package monitor_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/monitor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// expectGrowth checks counters that the specs share.
func (w *world) expectGrowth(during func(), want map[string]float64) {
	GinkgoHelper()
	before := w.scrape()
	during()
	for name := range want {
		want[name] += before[name]
	}
	w.expect(want)
}

var _ = Describe("A scrape", func() {
	It("counts a claim and its node once, a claim without a node too, and sizes the types", func(ctx context.Context) {
		w := newWorld(false).lead(ctx)
		w.addNode("one")
		w.set(&v1.NodeClaim{ObjectMeta: meta("launching")})
		w.expect(map[string]float64{
			"karpenter_cluster_state_node_count{}": 2, "karpenter_cluster_state_unsynced_time_seconds{}": 0,
			"karpenter_cloudprovider_instance_type_memory_bytes{instance_type=medium}": 17 << 30,
		})
		w.synced = false
		Expect(w.scrape()).To(HaveKeyWithValue("karpenter_cluster_state_unsynced_time_seconds{}", BeNumerically(">", 0)))
	})

	It("times a pass while it runs, and then tells ignored pods from unschedulable ones", func(ctx context.Context) {
		w := newWorld(true).lead(ctx)
		w.addPod("web", "", "ReplicaSet", "1")
		w.addPod("huge", "", "ReplicaSet", "64")
		for _, name := range []string{"dns", "proxy"} {
			w.addPod(name, "", "ReplicaSet", "1", func(pod *corev1.Pod) {
				pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{{
						MatchExpressions: []corev1.NodeSelectorRequirement{{Key: v1.LabelNodePool, Operator: corev1.NodeSelectorOpDoesNotExist}},
					}},
				}}}
			})
		}
		snap, unfinished := w.Snapshot(), HavePrefix("karpenter_scheduler_unfinished_work_seconds{controller=provisioner,")
		w.Planning(len(snap.Pending))
		Expect(w.scrape()).To(HaveKeyWithValue(unfinished, BeNumerically(">", 0)))
		plan, err := provision.Provision(ctx, snap, snap.Pending, fit.Policy{})
		Expect(err).NotTo(HaveOccurred())
		Expect(plan.Bound).To(BeNumerically(">", 0))
		w.expectGrowth(func() { w.Planned(plan) }, map[string]float64{"dovetail_planned_hourly_cost_total{}": 0.25, "dovetail_planned_hourly_cost_bound_total{}": plan.Bound})
		w.expect(map[string]float64{"karpenter_scheduler_ignored_pods_count{}": 2, "karpenter_scheduler_unschedulable_pods_count{controller=provisioner}": 1})
		Expect(w.scrape()).To(And(
			HaveKeyWithValue(unfinished, 0.0),
			HaveKeyWithValue("karpenter_pods_provisioning_unstarted_time_seconds{name=web,namespace=shop}", BeNumerically("<", time.Hour.Seconds()/2)),
			Not(HaveKey("karpenter_pods_provisioning_unstarted_time_seconds{name=huge,namespace=shop}")),
		))
	})

	It("gives what the last look for moves found eligible, and the Balanced policy's verdicts", func(ctx context.Context) {
		w := newWorld(true).lead(ctx)
		for _, name := range []string{"going", "budgeted", "dear", "protected"} {
			w.addNode(name)
		}
		snap := w.Snapshot()
		planned := &disruption.Move{Cause: disruption.CauseUnderutilized, Remove: []*model.Node{snap.Node("going")}}
		const evaluations = "karpenter_voluntary_disruption_decision_evaluation_duration_seconds"
		w.expectGrowth(func() {
			w.Weighed(snap, &disruption.Result{
				Moves: []*disruption.Move{planned},
				Stays: map[string]disruption.Stay{
					"budgeted": {Code: disruption.Budget, Wanted: disruption.CauseDrifted}, "dear": {Code: disruption.NotWorthIt},
					"protected": {Code: disruption.DoNotDisrupt, Wanted: disruption.CauseEmpty},
				},
				Verdicts: []disruption.Verdict{{Pool: w.pool.Name, Score: 2, Move: planned}, {Pool: w.pool.Name, Score: 0.2}, {Pool: w.pool.Name, Score: 0.3}},
			})
		}, map[string]float64{
			evaluations + "{consolidation_type=multi,reason=underutilized}": 1, evaluations + "{consolidation_type=empty,reason=empty}": 1, evaluations + "{reason=drifted}": 1,
			"karpenter_scheduler_scheduling_duration_seconds{controller=disruption}": 1,
		})
		w.expect(map[string]float64{
			"karpenter_voluntary_disruption_eligible_nodes{reason=underutilized}":                   2,
			"karpenter_voluntary_disruption_eligible_nodes{reason=drifted}":                         1,
			"karpenter_voluntary_disruption_eligible_nodes{reason=empty}":                           0,
			"karpenter_consolidation_moves_total{decision=approved,nodepool=POOL,policy=Balanced}":  1,
			"karpenter_consolidation_moves_total{decision=rejected,nodepool=POOL,policy=Balanced}":  2,
			"karpenter_consolidation_score{decision=rejected,nodepool=POOL,policy=Balanced}":        2,
			"karpenter_voluntary_disruption_consolidation_timeouts_total{consolidation_type=multi}": 0,
		})
	})

	It("counts the nodes of a consolidation that no longer held, and a rollback unless a user asked for it", func(ctx context.Context) {
		w := newWorld(true).lead(ctx)
		w.expectGrowth(func() {
			monitor.MoveDropped(&disruption.Move{Cause: disruption.CauseUnderutilized, Remove: make([]*model.Node, 3)})
			monitor.MoveDropped(&disruption.Move{Cause: disruption.CauseDrifted, Remove: make([]*model.Node, 1)})
			for _, blameless := range []bool{true, false} {
				monitor.MoveRolledBack(move.Record{Cause: disruption.CauseUnderutilized, Remove: []string{"one"}, Replacements: 1}, blameless)
			}
		}, map[string]float64{
			"karpenter_voluntary_disruption_failed_validations_total{consolidation_type=multi}":                                    3,
			"karpenter_voluntary_disruption_failed_validations_total{consolidation_type=single}":                                   0,
			"karpenter_voluntary_disruption_queue_failures_total{consolidation_type=single,decision=replace,reason=underutilized}": 1,
			"dovetail_moves_total{outcome=rolled_back,reason=underutilized}":                                                       2,
		})
	})

	It("notes the status that a condition has left, and how long a deletion has lasted", func(ctx context.Context) {
		w := newWorld(true).lead(ctx)
		_, claim := w.addNode("one")
		edit(w, claim, func(claim *v1.NodeClaim) {
			conditions.OfClaim(claim).Put(v1.ConditionRegistered, metav1.ConditionFalse, "MultipleNodesFound", "")
			claim.DeletionTimestamp = new(ago(time.Hour))
		})
		w.expect(map[string]float64{
			"operator_nodeclaim_status_condition_transition_seconds{karpenter_sh_nodepool=POOL,status=True,toy_example_toyclass=default,type=Registered}": 1,
			"operator_nodeclaim_termination_current_time_seconds{karpenter_sh_nodepool=POOL,name=one,toy_example_toyclass=default}":                       3600,
		})
	})

	It("gives what a commitment is billed, used or not", func(ctx context.Context) {
		w := newWorld(true).lead(ctx)
		w.state.SetCommitments([]cloudprovider.Commitment{{Name: "plan", HourlyCost: 3, Discount: "25%"}})
		w.expect(map[string]float64{"dovetail_commitment_hourly_cost{commitment=plan}": 3, "dovetail_commitment_used_ratio{commitment=plan}": 0})
	})
})

package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/exposure"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// Provision is the function [Provision].
func (q Question) Provision(ctx context.Context) (*Plan, error) {
	w, err := load(q.in)
	if err != nil {
		return nil, err
	}
	static, err := w.growStatic(ctx)
	if err != nil {
		return nil, err
	}
	room, demand, unseen := w.Demand()
	plan, err := provision.Provision(ctx, room, demand, w.in.Settings.Policy)
	if err != nil {
		return nil, err
	}
	static.addTo(plan)
	plan.Unplaced = append(plan.Unplaced, unseenBy(unseen)...)
	presented := w.present(plan)
	worst := exposure.Of(exposure.After(w.Snapshot.Nodes, plan), w.Snapshot.Labels)
	presented.Exposure = lo.MapEntries(worst, func(kind exposure.Kind, loss exposure.Loss) (string, Loss) { return string(kind), Loss(loss) })
	return presented, nil
}

// Explain is the function [Explain].
func (q Question) Explain(ctx context.Context, namespace, name string) (*Explanation, error) {
	w, err := load(q.in)
	if err != nil {
		return nil, err
	}
	subject := namespace + "/" + name
	pods := w.Named(subject)
	if len(pods) == 0 {
		return nil, fmt.Errorf("there is no unfinished pod, or workload with pods, named %s", subject)
	}
	static, err := w.growStatic(ctx)
	if err != nil {
		return nil, err
	}
	room, demand, unseen := w.Demand()
	// A pod that is about to lose its node is planned for as its successor.
	planned := lo.KeyBy(demand, func(pod *model.Pod) *corev1.Pod { return pod.Object })
	pods = lo.Map(pods, func(pod *model.Pod, _ int) *model.Pod { return lo.ValueOr(planned, pod.Object, pod) })
	plan, verdicts, err := provision.Explain(ctx, room, demand, w.in.Settings.Policy, pods...)
	if err != nil {
		return nil, err
	}
	static.addTo(plan)
	plan.Unplaced = append(plan.Unplaced, unseenBy(unseen)...)
	explanation := &Explanation{Workload: subject, Requests: pods[0].Group.Requests.List(), Pools: []PoolVerdict{}}
	explanation.Summary, explanation.Unplaced = summarize(plan, pods)
	if w.in.Expand == view.ExpandNew && explanation.Unplaced == 0 && slices.ContainsFunc(pods, view.Unjudged) {
		explanation.Summary += " But no scheduler has looked at it yet, and the controller launches a node only once one has found no room."
	}
	for _, v := range verdicts {
		steps := lo.Map(v.Steps, func(s explain.Step, _ int) Step { return Step(s) })
		explanation.Pools = append(explanation.Pools, PoolVerdict{NodePool: v.Pool, Fits: v.Fits, Steps: steps, Code: string(v.Code), Reason: v.Reason, Fix: v.Fix})
	}
	return explanation, nil
}

// unseenBy gives the reason why the controller launches nothing for pods that their scheduler ignores.
func unseenBy(pods []*model.Pod) []provision.Unplaced {
	return lo.Map(pods, func(pod *model.Pod, _ int) provision.Unplaced {
		u := provision.Unplaced{Share: fit.Share{Pod: pod, Count: pod.Count}}
		u.Code = explain.NotSeenByScheduler
		u.Reason = fmt.Sprintf("its scheduler, %s, has not looked at it; a node is launched only once that has found no room, so check that it runs", pod.Object.Spec.SchedulerName)
		return u
	})
}

func (w *world) present(source *provision.Plan) *Plan {
	plan := &Plan{Nodes: make([]Node, len(source.Nodes)), Existing: []ExistingNode{}, Unplaced: []Unplaced{}, Cost: source.Cost, Covered: source.Covered, Bound: source.Bound, Warnings: w.Warnings}
	planned := make(map[*nodeclaim.Planned]*Node, len(source.Nodes))
	for i, n := range source.Nodes {
		planned[n] = &plan.Nodes[i]
		plan.Nodes[i] = Node{
			NodePool: n.Pool.Name, InstanceType: n.Type.Name, Zone: n.Offering.Zone, CapacityType: n.Offering.CapacityType, CPUSpeed: n.Type.CPUSpeed,
			Price: n.Price(), Covered: n.Covered, Pods: w.count(n.Pods), Requested: n.Requested.List(), Allocatable: n.Type.Allocatable.DeepCopy(),
			Labels: maps.Clone(n.Labels), Alternatives: len(n.Types) - 1,
		}
		if w.in.NodeClaims {
			plan.Nodes[i].NodeClaim = n.Claim().DeepCopy()
		}
	}
	for _, p := range source.Order {
		placement := Placement{Pod: p.Pod.String(), Workload: w.WorkloadOf(p.Pod), Count: p.Count, New: planned[p.New]}
		if p.Existing != nil {
			placement.Existing = p.Existing.Name
		}
		plan.Placements = append(plan.Placements, placement)
	}
	for _, n := range source.Existing {
		plan.Existing = append(plan.Existing, ExistingNode{Name: n.Node.Name, Pods: w.count(n.Pods)})
	}
	counts := map[Unplaced]int{}
	for _, u := range source.Unplaced {
		counts[Unplaced{Workload: w.WorkloadOf(u.Pod), Code: string(u.Code), Reason: u.Reason}] += u.Count
	}
	for u, count := range counts {
		u.Count = count
		plan.Unplaced = append(plan.Unplaced, u)
	}
	slices.SortFunc(plan.Unplaced, func(a, b Unplaced) int {
		return slices.Compare([]string{a.Workload, a.Reason, a.Code}, []string{b.Workload, b.Reason, b.Code})
	})
	for _, barren := range source.Barren {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("NodePool %s can launch nothing: %s", barren.Pool.Name, barren.Reason))
	}
	return plan
}

func (w *world) count(shares []fit.Share) map[string]int {
	counts := make(map[string]int, len(shares))
	for _, share := range shares {
		counts[w.WorkloadOf(share.Pod)] += share.Count
	}
	return counts
}

// summarize says in one sentence where the pods are or would go.
func summarize(plan *provision.Plan, pods []*model.Pod) (summary string, unplaced int) {
	ours := lo.Keyify(pods)
	total := lo.SumBy(pods, func(pod *model.Pod) int { return pod.Count })
	var parts []string
	say := func(count int, one, many, rest string) {
		switch {
		case total == 1 && count == 1:
			parts = append(parts, "It "+one+" "+rest)
		case count == 1:
			parts = append(parts, "1 pod "+one+" "+rest)
		case count > 1:
			parts = append(parts, fmt.Sprintf("%d pods %s %s", count, many, rest))
		}
	}

	running, existing, fresh, reasons := map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	planned := map[*model.Pod]bool{}
	for _, placed := range plan.Order {
		planned[placed.Pod] = true
		if !lo.HasKey(ours, placed.Pod) {
			continue
		}
		if placed.New != nil {
			fresh[fmt.Sprintf("%s of pool %s", placed.New.Type.Name, placed.New.Pool.Name)] += placed.Count
		} else {
			existing[placed.Existing.Name] += placed.Count
		}
	}
	for _, u := range plan.Unplaced {
		planned[u.Pod] = true
		if lo.HasKey(ours, u.Pod) {
			reasons[u.Reason] += u.Count
			unplaced += u.Count
		}
	}
	for _, pod := range lo.Reject(pods, func(pod *model.Pod, _ int) bool { return planned[pod] }) {
		if node := pod.Object.Spec.NodeName; node != "" {
			running[node] += pod.Count
		} else {
			reasons[whyNotPlanned(pod)] += pod.Count
		}
	}
	say(lo.Sum(lo.Values(running)), "is", "are", "on "+someOf(running))
	say(lo.Sum(lo.Values(existing)), "has", "have", "room on "+someOf(existing))
	say(lo.Sum(lo.Values(fresh)), "gets", "get", "a new "+someOf(fresh))
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		say(reasons[reason], "has", "have", "no place: "+reason)
	}
	return strings.Join(parts, "; ") + ".", unplaced
}

func whyNotPlanned(pod *model.Pod) string {
	switch {
	case pod.Terminating():
		return "it is being deleted"
	case pod.Daemon() || pod.Static():
		return "it belongs to one node, and no new node would help it"
	case pod.Object.Status.NominatedNodeName != "":
		return "kube-scheduler is making room for it on " + pod.Object.Status.NominatedNodeName
	}
	return "it has scheduling gates, and gets no node until they are removed"
}

func someOf(counts map[string]int) string {
	const maxNames = 3
	return english.List(slices.Sorted(maps.Keys(counts)), maxNames)
}

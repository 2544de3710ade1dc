package scheduler

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// Verdict says whether one pool can launch a node for a pod.
type Verdict struct {
	Pool string
	Fits bool
	// Steps are the demands that removed instance types, in order.
	Steps []Step
	// Code is empty if the pod fits.
	Code Code
	// Reason names the cheapest type that fits, or the demand that removed the last one.
	Reason string
	// Fix is the smallest change that would help, if one is known.
	Fix string
}

// Step is a demand, and how many instance types were left after it.
type Step struct {
	Demand    string
	TypesLeft int
}

// Explain plans for the pods as Provision does, and says what each pool has for the subject.
// For a subject that has a place, or is not among the pods, it judges a pod like it on an
// empty node, without limits or the rules that depend on other pods.
func Explain(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, policy Policy, subjects ...*model.Pod) (*Plan, []Verdict, error) {
	plan, why, err := provision(ctx, snap, pods, policy)
	if err != nil {
		return nil, nil, err
	}
	if unplaced, found := lo.Find(plan.Unplaced, func(u Unplaced) bool { return slices.Contains(subjects, u.Pod) }); found {
		return plan, why.Unplaced(unplaced.Pod), nil
	}
	return plan, why.Alone(subjects[0]), nil
}

func groupOf(groups []*group, pod *model.Pod) *group {
	g, _ := lo.Find(groups, func(g *group) bool {
		return slices.ContainsFunc(g.members, func(pods []*model.Pod) bool { return slices.Contains(pods, pod) })
	})
	return g
}

// explainer turns an outcome into words. It compiles the pods again, against whole
// catalogues, and only when first asked.
type explainer struct {
	state *board
	pods  []*model.Pod

	whole      *problem
	groups     map[*model.Pod]*group
	typeCounts map[mask]int
}

// newExplainer explains the state in which a plan for the pods ended.
func newExplainer(state *board, pods []*model.Pod) *explainer {
	return &explainer{state: state, pods: pods, typeCounts: map[mask]int{}}
}

// Unplaced says what each pool has for a pod that the plan left out.
func (e *explainer) Unplaced(pod *model.Pod) []Verdict {
	return e.verdicts(pod, groupOf(e.state.groups, pod))
}

// Alone says what each pool has for the pod on an empty node, without limits or the rules that
// depend on other pods.
func (e *explainer) Alone(pod *model.Pod) []Verdict {
	return newExplainer(e.state, []*model.Pod{pod}).verdicts(pod, nil)
}

func (e *explainer) problem() *problem {
	if e.whole == nil {
		e.whole, e.groups = compile(e.state.snap, e.pods, e.state.policy, explaining), map[*model.Pod]*group{}
		for _, g := range e.whole.groups {
			for _, pod := range lo.Flatten(g.members) {
				e.groups[pod] = g
			}
		}
	}
	return e.whole
}

// verdicts judges the pod for every pool. stuck is its group if the outcome left it out.
func (e *explainer) verdicts(pod *model.Pod, stuck *group) []Verdict {
	p := e.problem()
	return lo.Map(p.snap.Pools, func(source *model.Pool, _ int) Verdict {
		pl, usable := lo.Find(p.pools, func(pl *pool) bool { return pl.Pool == source })
		switch g := e.groups[pod]; {
		case g.refusal != "":
			return Verdict{Pool: source.Name, Code: InvalidPod, Reason: g.refusal}
		case !usable:
			return Verdict{Pool: source.Name, Code: NodePoolUnusable, Reason: fmt.Sprintf("pool `%s` %s", source.Name, whyUnusable(source))}
		default:
			return e.newInquiry(pl, g, stuck).verdict()
		}
	})
}

// brief is the short form, for an event: the pools that came nearest to taking the pod.
func (e *explainer) brief(g *group) (Code, string) {
	const mostPools = 3
	switch {
	case g.refusal != "":
		return InvalidPod, g.refusal
	case shunsPools(g):
		return OutsideNodePools, "it asks for a node outside every NodePool, and none has room"
	case len(e.state.snap.Pools) == 0:
		return NoNodePool, "there is no NodePool"
	}
	verdicts := e.verdicts(g.pods[0], g)
	// A pool that lacks only a toleration was most likely made for such pods.
	nearness := func(v Verdict) int {
		return lo.Ternary(v.Code == UntoleratedTaint && v.Fix != "", 3, 0) + lo.Ternary(v.Code == InsufficientResources, 2, 0) + lo.Ternary(v.Fix != "", 1, 0)
	}
	slices.SortStableFunc(verdicts, func(a, b Verdict) int { return nearness(b) - nearness(a) })
	parts := lo.Uniq(lo.Map(lo.Slice(verdicts, 0, mostPools), func(v Verdict, _ int) string { return v.Reason }))
	parts[0] = strings.Join(lo.Compact([]string{parts[0], verdicts[0].Fix}), ": ")
	text := strings.Join(parts, ". Also, ")
	if more := len(verdicts) - mostPools; more > 0 {
		text += fmt.Sprintf(" (and %d more %s)", more, lo.Ternary(more == 1, "pool", "pools"))
	}
	return verdicts[0].Code, text
}

// barren says why the pool can launch nothing.
func (e *explainer) barren(pl *pool) (Code, string) {
	p := e.problem()
	v := e.newInquiry(p.pools[pl.index], nil, nil).verdict()
	return v.Code, strings.Join(lo.Compact([]string{v.Reason, v.Fix}), ": ")
}

// shunsPools reports whether the pod requires a node that belongs to no pool.
func shunsPools(g *group) bool {
	return slices.ContainsFunc(g.scope.demands, func(terms []requirements.Set) bool {
		return len(terms) > 0 && lo.EveryBy(terms, func(term requirements.Set) bool {
			values, isList := term[v1.LabelNodePool].Values()
			return isList && len(values) == 0 && term[v1.LabelNodePool].AllowsAbsence()
		})
	})
}

// Code says why a pod has no place, or why a pool can launch nothing. Programs branch on it, and
// people read the sentence that comes with it. Users see the values, so they do not change.
type Code string

// The codes that concern the pod alone.
const (
	// InvalidPod has a fault that no node would mend, such as a missing PVC, or asks for what Dovetail does not support.
	InvalidPod Code = "InvalidPod"
	// OutsideNodePools is for a pod that asks for a node which belongs to no pool.
	OutsideNodePools Code = "OutsideNodePools"
	NoNodePool       Code = "NoNodePool"
	// PlannerFault is for a pod or pool that was set aside because planning for it failed.
	PlannerFault Code = "PlannerFault"
)

// The codes that concern a pool, in the order in which they are checked.
const (
	// NodePoolUnusable is for a pool that is static, not ready or being deleted.
	NodePoolUnusable     Code = "NodePoolUnusable"
	NoInstanceTypes      Code = "NoInstanceTypes"
	NodePoolRequirements Code = "NodePoolRequirements"
	UntoleratedTaint     Code = "UntoleratedTaint"
	// NodeAffinity covers node selectors too, and the label that a topology spread needs.
	NodeAffinity       Code = "NodeAffinity"
	VolumeNodeAffinity Code = "VolumeNodeAffinity"
	// DaemonSetConflict is a clash of host ports or anti-affinity with a daemon pod.
	DaemonSetConflict Code = "DaemonSetConflict"
	// DaemonSetOverhead means that daemon pods alone need more than any type has.
	DaemonSetOverhead     Code = "DaemonSetOverhead"
	InsufficientResources Code = "InsufficientResources"
	OutOfStock            Code = "OutOfStock"
	TopologySpread        Code = "TopologySpread"
	// PodAffinity covers a shared volume that ties pods to one zone too.
	PodAffinity Code = "PodAffinity"
	// PodAntiAffinity covers a ReadWriteOncePod volume that is in use too.
	PodAntiAffinity Code = "PodAntiAffinity"
	NodePoolLimit   Code = "NodePoolLimit"
	ClusterLimit    Code = "ClusterLimit"
	MinValues       Code = "MinValues"
	// NoArrangement means that each demand can be met, but no way was found to meet them together with other pods'.
	NoArrangement Code = "NoArrangement"
)

var codeOfRule = map[ruleKind]Code{spread: TopologySpread, attract: PodAffinity, repel: PodAntiAffinity}

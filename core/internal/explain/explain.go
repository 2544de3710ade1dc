package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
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

// Explainer turns an outcome into words. It compiles the pods again, against whole
// catalogues, and only when first asked.
type Explainer struct {
	state *fit.State
	pods  []*model.Pod

	whole      *fit.Problem
	groups     map[*model.Pod]*fit.Group
	typeCounts map[offering.Set]int
}

// NewExplainer explains the state in which a plan for the pods ended.
func NewExplainer(state *fit.State, pods []*model.Pod) *Explainer {
	return &Explainer{state: state, pods: pods, typeCounts: map[offering.Set]int{}}
}

// Unplaced says what each pool has for a pod that the plan left out.
func (e *Explainer) Unplaced(pod *model.Pod) []Verdict {
	return e.verdicts(pod, e.state.GroupsByPod()[pod])
}

// Alone says what each pool has for the pod on an empty node, without limits or the rules that
// depend on other pods.
func (e *Explainer) Alone(pod *model.Pod) []Verdict {
	return NewExplainer(e.state, []*model.Pod{pod}).verdicts(pod, nil)
}

func (e *Explainer) problem() *fit.Problem {
	if e.whole == nil {
		e.whole = e.state.Scope.Compile(e.state.Snapshot, e.pods, e.state.Policy, fit.ForExplaining)
		e.groups = e.whole.GroupsByPod()
	}
	return e.whole
}

// verdicts judges the pod for every pool. stuck is its group if the outcome left it out.
func (e *Explainer) verdicts(pod *model.Pod, stuck *fit.Group) []Verdict {
	p := e.problem()
	return lo.Map(p.Snapshot.Pools, func(source *model.Pool, _ int) Verdict {
		pool, usable := lo.Find(p.Pools, func(pool *offering.Pool) bool { return pool.Pool == source })
		switch g := e.groups[pod]; {
		case g.Refusal != nil:
			return Verdict{Pool: source.Name, Code: InvalidPod, Reason: g.Refusal.Message}
		case !usable:
			return Verdict{Pool: source.Name, Code: NodePoolUnusable, Reason: fmt.Sprintf("pool `%s` %s", source.Name, offering.WhyUnusable(source))}
		default:
			return e.newInquiry(pool, g, stuck).verdict()
		}
	})
}

// Brief is the short form, for an event: the pools that came nearest to taking the pod.
func (e *Explainer) Brief(g *fit.Group) (Code, string) {
	const maxPools = 3
	switch {
	case g.Refusal != nil:
		return lo.Ternary(wantsNoPool(g), OutsideNodePools, InvalidPod), g.Refusal.Message
	case wantsNoPool(g):
		return OutsideNodePools, "it asks for a node outside every NodePool, and none has room"
	case len(e.state.Snapshot.Pools) == 0:
		return NoNodePool, "there is no NodePool"
	}
	verdicts := e.verdicts(g.Pods[0], g)
	// A pool that lacks only a toleration was most likely made for such pods.
	nearness := func(v Verdict) int {
		return lo.Ternary(v.Code == UntoleratedTaint && v.Fix != "", 3, 0) + lo.Ternary(v.Code == InsufficientResources, 2, 0) + lo.Ternary(v.Fix != "", 1, 0)
	}
	slices.SortStableFunc(verdicts, func(a, b Verdict) int { return nearness(b) - nearness(a) })
	parts := lo.Uniq(lo.Map(lo.Slice(verdicts, 0, maxPools), func(v Verdict, _ int) string { return v.Reason }))
	parts[0] = strings.Join(lo.Compact([]string{parts[0], verdicts[0].Fix}), ": ")
	text := strings.Join(parts, ". Also, ")
	if more := len(verdicts) - maxPools; more > 0 {
		text += fmt.Sprintf(" (and %d more %s)", more, lo.Ternary(more == 1, "pool", "pools"))
	}
	return verdicts[0].Code, text
}

// BarrenPool says why the pool can launch nothing.
func (e *Explainer) BarrenPool(pool *offering.Pool) (Code, string) {
	p := e.problem()
	v := e.newInquiry(p.Pools[pool.Index], nil, nil).verdict()
	return v.Code, strings.Join(lo.Compact([]string{v.Reason, v.Fix}), ": ")
}

// wantsNoPool reports whether the pod requires a node that belongs to no pool.
func wantsNoPool(g *fit.Group) bool {
	return slices.ContainsFunc(g.NodeSet.Selectors, func(terms []requirements.Set) bool {
		return len(terms) > 0 && lo.EveryBy(terms, func(term requirements.Set) bool {
			values, isList := term[v1.LabelNodePool].Values()
			return isList && len(values) == 0 && term[v1.LabelNodePool].AllowsAbsence()
		})
	})
}

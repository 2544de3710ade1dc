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
		return plan, why.verdicts(unplaced.Pod, groupOf(why.outcome.board.groups, unplaced.Pod)), nil
	}
	why = &explainer{outcome: why.outcome, pods: subjects[:1]}
	return plan, why.verdicts(subjects[0], nil), nil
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
	outcome *outcome
	pods    []*model.Pod

	whole  *problem
	groups map[*model.Pod]*group
}

func (e *explainer) problem() *problem {
	if e.whole == nil {
		e.whole, e.groups = compile(e.outcome.board.snap, e.pods, e.outcome.board.policy, explaining), map[*model.Pod]*group{}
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
			return Verdict{Pool: source.Name, Reason: g.refusal}
		case !usable:
			return Verdict{Pool: source.Name, Reason: fmt.Sprintf("pool `%s` %s", source.Name, whyUnusable(source))}
		default:
			return e.newInquiry(pl, g, stuck).verdict()
		}
	})
}

// brief is the short form, for an event: the pools that came nearest to taking the pod.
func (e *explainer) brief(g *group) string {
	const mostPools = 3
	switch {
	case g.refusal != "":
		return g.refusal
	case shunsPools(g):
		return "it asks for a node outside every NodePool, and none has room"
	case len(e.outcome.board.snap.Pools) == 0:
		return "there is no NodePool"
	}
	verdicts := e.verdicts(g.pods[0], g)
	// A pool that lacks only a toleration was most likely made for such pods.
	nearness := func(v Verdict) int {
		return lo.Ternary(v.Fix == addToleration, 3, 0) + lo.Ternary(strings.HasPrefix(v.Reason, needs), 2, 0) + lo.Ternary(v.Fix != "", 1, 0)
	}
	slices.SortStableFunc(verdicts, func(a, b Verdict) int { return nearness(b) - nearness(a) })
	parts := lo.Uniq(lo.Map(lo.Slice(verdicts, 0, mostPools), func(v Verdict, _ int) string { return v.Reason }))
	parts[0] = strings.Join(lo.Compact([]string{parts[0], verdicts[0].Fix}), ": ")
	text := strings.Join(parts, ". Also, ")
	if more := len(verdicts) - mostPools; more > 0 {
		text += fmt.Sprintf(" (and %d more %s)", more, lo.Ternary(more == 1, "pool", "pools"))
	}
	return text
}

func (e *explainer) barren(pl *pool) string {
	p := e.problem()
	v := e.newInquiry(p.pools[pl.index], nil, nil).verdict()
	return strings.Join(lo.Compact([]string{v.Reason, v.Fix}), ": ")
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

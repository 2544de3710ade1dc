package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

func (q *inquiry) addPoolRequirements() {
	template := &q.pool.Spec.Template
	entries := slices.Clone(template.Spec.Requirements)
	for _, key := range slices.Sorted(maps.Keys(template.Metadata.Labels)) {
		entries = append(entries, v1.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{template.Metadata.Labels[key]}})
	}
	class := template.Spec.NodeClassRef
	entries = append(entries, v1.Requirement{Key: class.LabelKey(), Operator: corev1.NodeSelectorOpIn, Values: []string{class.Name}})
	for _, entry := range entries {
		key := q.snap.Labels.Canonical(entry.Key)
		if !lo.HasKey(q.pool.fromCatalog, key) {
			continue
		}
		q.demands = append(q.demands, demand{
			text: "the pool's " + quoted(entry), ofPool: true,
			allows: q.stock.meeting(requirements.Set{key: requirements.New(entry.Operator, entry.Values...)}),
			blame: func(left mask) (Code, string) {
				nobody := "no instance type" + lo.Ternary(left == q.catalog, "", " that meets its earlier requirements")
				return NodePoolRequirements, fmt.Sprintf("pool `%s` requires %s, and %s", q.pool.Name, quoted(entry), q.offered(left, key, nobody))
			},
			fix: func(others mask) string { return q.widen(entry, key, others) },
		})
	}
}

func (q *inquiry) addTaints() {
	taint, found := untolerated(q.pool.Spec.Template.Spec.Taints, q.group.class.Tolerations, repelling)
	if found {
		q.demands = append(q.demands, demand{
			text: fmt.Sprintf("the pool's taint `%s`", taint.ToString()), allows: q.stock.none,
			blame: func(mask) (Code, string) {
				return UntoleratedTaint, fmt.Sprintf("it does not tolerate the taint `%s` of pool `%s`", taint.ToString(), q.pool.Name)
			},
			fix: func(mask) string { return "add the toleration" },
		})
	}
}

func (q *inquiry) addSelectors() {
	g := q.group
	q.addSelector(NodeAffinity, "its node selector", selectorOfLabels(g.class.NodeSelector))
	q.addSelector(NodeAffinity, "its node affinity", requiredAffinity(g.class))
	for _, place := range g.volumes.places {
		q.addSelector(VolumeNodeAffinity, fmt.Sprintf("the volume of its claim `%s`", place.claim), place.selector)
	}
	for _, c := range g.spreads {
		if c.WhenUnsatisfiable != corev1.ScheduleAnyway {
			q.addSelector(NodeAffinity, "its topology spread", selectorOf(corev1.NodeSelectorRequirement{Key: c.TopologyKey, Operator: corev1.NodeSelectorOpExists}))
		}
	}
}

func (q *inquiry) addSelector(code Code, source string, selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	if terms := selector.NodeSelectorTerms; len(terms) != 1 || len(terms[0].MatchExpressions)+len(terms[0].MatchFields) == 0 {
		texts := lo.Map(termsOf(selector, q.snap.Labels), func(term requirements.Set, _ int) string { return "`" + term.String() + "`" })
		q.demands = append(q.demands, demand{
			text: source, allows: q.scopes.selecting(selector).offerings,
			blame: func(mask) (Code, string) {
				if len(texts) == 0 {
					return code, source + " has only empty terms, which match no node"
				}
				return code, fmt.Sprintf("pool `%s` meets no term of %s (%s)", q.pool.Name, source, strings.Join(texts, " or "))
			},
		})
		return
	}
	for _, e := range slices.Concat(selector.NodeSelectorTerms[0].MatchExpressions, selector.NodeSelectorTerms[0].MatchFields) {
		entry, key := v1.Requirement{Key: e.Key, Operator: e.Operator, Values: e.Values}, q.snap.Labels.Canonical(e.Key)
		if key == metav1.ObjectNameField {
			key = corev1.LabelHostname
		}
		wanted := requirements.New(e.Operator, e.Values...)
		q.demands = append(q.demands, demand{
			text: source + " " + quoted(entry), allows: q.stock.meeting(requirements.Set{key: wanted}),
			blame: func(left mask) (Code, string) {
				if key == corev1.LabelHostname {
					return code, fmt.Sprintf("%s requires %s, which no new node can meet", source, quoted(entry))
				}
				nobody := fmt.Sprintf("no node of pool `%s`", q.pool.Name)
				if q.stock.and(q.stock.and(q.catalog, q.stock.meeting(q.pool.fromCatalog)), q.stock.meeting(requirements.Set{key: wanted})) != q.stock.none {
					nobody += " that meets its other needs"
				}
				return code, fmt.Sprintf("%s requires %s, and %s", source, quoted(entry), q.offered(left, key, nobody))
			},
			fix: func(mask) string { return q.relabel(key, wanted) },
		})
	}
}

func (q *inquiry) addDaemonClashes() {
	for _, r := range q.group.rules {
		for _, d := range lo.Ternary(r.kind == repel, r.counter.daemons, nil) {
			q.demands = append(q.demands, demand{
				text: r.counter.describe(), allows: q.stock.without(q.stock.all, d.scope.offerings),
				blame: func(mask) (Code, string) {
					return DaemonSetConflict, fmt.Sprintf("%s clashes with DaemonSet `%s/%s`, which runs on every node of pool `%s` that it could use",
						r.counter.describe(), d.Owner.Namespace, d.Owner.Name, q.pool.Name)
				},
			})
		}
	}
}

func (q *inquiry) addResource(d int) {
	need, name := q.group.fullSize[d], q.dims[d]
	largest := func(m mask) *offering {
		return lo.MaxBy(q.members(m), func(a, b *offering) bool { return a.room[d] > b.room[d] })
	}
	q.demands = append(q.demands, demand{
		text:   "room for " + requestOf(name, need),
		allows: q.stock.where(func(o *offering) bool { return need <= o.room[d] }),
		blame: func(left mask) (Code, string) {
			o := largest(left)
			allowed := fmt.Sprintf("that pool `%s` allows", q.pool.Name)
			if o.room[d] < largest(q.stock.and(q.catalog, q.stock.meeting(q.pool.fromCatalog))).room[d] {
				allowed = fmt.Sprintf("in pool `%s` that meets its other needs", q.pool.Name)
			}
			switch {
			case o.room[d] < 0:
				return DaemonSetOverhead, fmt.Sprintf("daemon pods alone need more %s than any type %s has", name, allowed)
			case o.room[d] == 0:
				return InsufficientResources, fmt.Sprintf("needs %s; no type %s has any", requestOf(name, need), allowed)
			}
			text := fmt.Sprintf("needs %s; the largest type %s (%s) has %s for pods", requestOf(name, need), allowed, o.typ.Name, atMost(name, o.room[d]))
			if taken := q.daemonsOn(o).requested[name]; taken > 0 && o.room[d]+taken >= need {
				text += fmt.Sprintf(", after %s for daemon pods", atLeast(name, taken))
			}
			return InsufficientResources, text
		},
		fix: func(others mask) string {
			if most := largest(others).room[d]; most > 0 {
				return lo.Ternary(name == corev1.ResourceEphemeralStorage, "give the node class a larger disk, or ", "") + "lower the request to " + atMost(name, most)
			}
			return ""
		},
	})
}

// addRules bars the domains that the plan's other pods have closed to this one.
func (q *inquiry) addRules(b *board, stuck *group) {
	terms, _ := podTerms(stuck.class, attract)
	for i := range stuck.rules {
		r := &stuck.rules[i]
		a, allowed, outcome := r.counter.axis, q.stock.none, "is met by no pod with room beside it"
		switch {
		case b.metByDaemons(r, b.launchable(b.variant(stuck, nil), b.stock.usable)):
			continue
		case a == nil && (r.kind != attract || b.mayStart(r)):
			continue
		case a != nil && a.key == wholeCluster:
			if outcome = "cannot be shared"; b.allowedInDomain(r, 0, 0) > 0 {
				continue
			}
		case a != nil:
			open, closed := lo.FilterReject(a.values, func(_ string, domain int) bool { return b.allowedInDomain(r, int32(domain), b.floor(r, nil)) > 0 })
			wanted := lo.Ternary(r.kind == attract && !b.mayStart(r),
				requirements.New(corev1.NodeSelectorOpIn, open...), requirements.New(corev1.NodeSelectorOpNotIn, closed...))
			allowed = q.stock.meeting(requirements.Set{a.key: wanted})
			switch {
			case r.kind != attract && len(open) > 0:
				outcome = fmt.Sprintf("rules out %s, and pool `%s` has no node for it in %s", listed(closed), q.pool.Name, listed(open))
			case r.kind != attract:
				outcome = "rules out " + listed(closed)
				if r.minDomains > len(closed) {
					outcome += fmt.Sprintf(", since `minDomains: %d` is more than there are", r.minDomains)
				}
			case len(open) > 0:
				outcome = fmt.Sprintf("allows only %s, where pool `%s` has no node for it", listed(open), q.pool.Name)
			}
		}
		if r.kind == attract && b.Total(r.counter) == 0 && !r.self {
			outcome = lo.Ternary(len(terms) > 1, "is met by no pod that meets its other affinity terms too", "is met by no pod")
		}
		q.demands = append(q.demands, demand{
			text: r.counter.describe(), allows: allowed,
			blame: func(mask) (Code, string) { return codeOfRule[r.kind], r.counter.describe() + " " + outcome },
		})
	}
}

func (q *inquiry) addLimits(left []int64) {
	for _, name := range slices.Sorted(maps.Keys(q.pool.limits)) {
		index, limit := q.pool.limits[name], q.pool.Spec.Limits[name]
		drawn := func(o *offering) int64 {
			return lo.FindOrElse(o.draws, packer.Draw{}, func(d packer.Draw) bool { return d.Limit == index }).Amount
		}
		least := func(m mask) int64 {
			return lo.Min(lo.Map(q.members(m), func(o *offering, _ int) int64 { return drawn(o) }))
		}
		q.demands = append(q.demands, demand{
			text:   fmt.Sprintf("the pool's limit `%s: %s`", name, limit.String()),
			allows: q.stock.where(func(o *offering) bool { return drawn(o) <= left[index] }),
			blame: func(m mask) (Code, string) {
				return NodePoolLimit, fmt.Sprintf("pool `%s` is at its limit `%s: %s`, with %s left and %s needed for the smallest node that holds it",
					q.pool.Name, name, limit.String(), atMost(name, left[index]), atLeast(name, least(m)))
			},
			fix: func(others mask) string {
				return fmt.Sprintf("raise the limit; one more node needs it to be %s", atLeast(name, model.Amount(name, limit)+least(others)-left[index]))
			},
		})
	}
}

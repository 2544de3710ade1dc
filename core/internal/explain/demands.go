package explain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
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
		key := q.Snapshot.Labels.Canonical(entry.Key)
		if !lo.HasKey(q.pool.CatalogRequirements, key) {
			continue
		}
		q.demands = append(q.demands, demand{
			text: "the pool's " + quoted(entry), ofPool: true,
			allows: q.Offerings.Meeting(requirements.Set{key: requirements.New(entry.Operator, entry.Values...)}),
			blame: func(left offering.Set) (Code, string) {
				nobody := "no instance type" + lo.Ternary(left == q.catalog, "", " that meets its earlier requirements")
				return NodePoolRequirements, fmt.Sprintf("pool `%s` requires %s, and %s", q.pool.Name, quoted(entry), q.offered(left, key, nobody))
			},
			fix: func(others offering.Set) string { return q.widen(entry, key, others) },
		})
	}
}

func (q *inquiry) addTaints() {
	taint, found := fit.Untolerated(q.pool.Spec.Template.Spec.Taints, q.group.Class.Tolerations, fit.BlockingEffects)
	if found {
		q.demands = append(q.demands, demand{
			text: fmt.Sprintf("the pool's taint `%s`", taint.ToString()), allows: q.Offerings.None,
			blame: func(offering.Set) (Code, string) {
				return UntoleratedTaint, fmt.Sprintf("it does not tolerate the taint `%s` of pool `%s`", taint.ToString(), q.pool.Name)
			},
			fix: func(offering.Set) string { return "add the toleration" },
		})
	}
}

func (q *inquiry) addSelectors() {
	g := q.group
	q.addSelector(NodeAffinity, "its node selector", fit.SelectorOfLabels(g.Class.NodeSelector))
	q.addSelector(NodeAffinity, "its node affinity", fit.RequiredNodeAffinity(g.Class))
	for _, place := range g.Volumes.Affinities {
		q.addSelector(VolumeNodeAffinity, fmt.Sprintf("the volume of its claim `%s`", place.PVC), place.Selector)
	}
	for _, c := range g.Spreads {
		if c.WhenUnsatisfiable != corev1.ScheduleAnyway {
			q.addSelector(NodeAffinity, "its topology spread", fit.SelectorOf(corev1.NodeSelectorRequirement{Key: c.TopologyKey, Operator: corev1.NodeSelectorOpExists}))
		}
	}
}

func (q *inquiry) addSelector(code Code, source string, selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	if terms := selector.NodeSelectorTerms; len(terms) != 1 || len(terms[0].MatchExpressions)+len(terms[0].MatchFields) == 0 {
		texts := lo.Map(fit.TermsOf(selector, q.Snapshot.Labels), func(term requirements.Set, _ int) string { return "`" + term.String() + "`" })
		q.demands = append(q.demands, demand{
			text: source, allows: q.NodeSets.Selecting(selector).Offerings,
			blame: func(offering.Set) (Code, string) {
				if len(texts) == 0 {
					return code, source + " has only empty terms, which match no node"
				}
				return code, fmt.Sprintf("pool `%s` meets no term of %s (%s)", q.pool.Name, source, strings.Join(texts, " or "))
			},
		})
		return
	}
	for _, e := range slices.Concat(selector.NodeSelectorTerms[0].MatchExpressions, selector.NodeSelectorTerms[0].MatchFields) {
		entry, key := v1.Requirement{Key: e.Key, Operator: e.Operator, Values: e.Values}, q.Snapshot.Labels.Canonical(e.Key)
		if key == metav1.ObjectNameField {
			key = corev1.LabelHostname
		}
		wanted := requirements.New(e.Operator, e.Values...)
		q.demands = append(q.demands, demand{
			text: source + " " + quoted(entry), allows: q.Offerings.Meeting(requirements.Set{key: wanted}),
			blame: func(left offering.Set) (Code, string) {
				if key == corev1.LabelHostname {
					return code, fmt.Sprintf("%s requires %s, which no new node can meet", source, quoted(entry))
				}
				nobody := fmt.Sprintf("no node of pool `%s`", q.pool.Name)
				if q.Offerings.And(q.Offerings.And(q.catalog, q.Offerings.Meeting(q.pool.CatalogRequirements)), q.Offerings.Meeting(requirements.Set{key: wanted})) != q.Offerings.None {
					nobody += " that meets its other needs"
				}
				return code, fmt.Sprintf("%s requires %s, and %s", source, quoted(entry), q.offered(left, key, nobody))
			},
			fix: func(offering.Set) string { return q.relabel(key, wanted) },
		})
	}
}

func (q *inquiry) addDaemonClashes() {
	for _, r := range q.group.Rules {
		for _, d := range lo.Ternary(r.Kind == fit.AntiAffinity, r.Counter.Daemons, nil) {
			q.demands = append(q.demands, demand{
				text: r.Counter.Describe(), allows: q.Offerings.Without(q.Offerings.All, d.NodeSet.Offerings),
				blame: func(offering.Set) (Code, string) {
					return DaemonSetConflict, fmt.Sprintf("%s clashes with DaemonSet `%s/%s`, which runs on every node of pool `%s` that it could use",
						r.Counter.Describe(), d.Owner.Namespace, d.Owner.Name, q.pool.Name)
				},
			})
		}
	}
}

func (q *inquiry) addResource(d int) {
	need, name := q.group.FullSize[d], q.Dimensions[d]
	largest := func(m offering.Set) *offering.Offering {
		return lo.MaxBy(q.members(m), func(a, b *offering.Offering) bool { return a.Room[d] > b.Room[d] })
	}
	q.demands = append(q.demands, demand{
		text:   "room for " + requestOf(name, need),
		allows: q.Offerings.Where(func(o *offering.Offering) bool { return need <= o.Room[d] }),
		blame: func(left offering.Set) (Code, string) {
			o := largest(left)
			allowed := fmt.Sprintf("that pool `%s` allows", q.pool.Name)
			if o.Room[d] < largest(q.Offerings.And(q.catalog, q.Offerings.Meeting(q.pool.CatalogRequirements))).Room[d] {
				allowed = fmt.Sprintf("in pool `%s` that meets its other needs", q.pool.Name)
			}
			switch {
			case o.Room[d] < 0:
				return DaemonSetOverhead, fmt.Sprintf("daemon pods alone need more %s than any type %s has", name, allowed)
			case o.Room[d] == 0:
				return InsufficientResources, fmt.Sprintf("needs %s; no type %s has any", requestOf(name, need), allowed)
			}
			text := fmt.Sprintf("needs %s; the largest type %s (%s) has %s for pods", requestOf(name, need), allowed, o.Type.Name, atMost(name, o.Room[d]))
			if taken := q.DaemonsOn(o).Requested[name]; taken > 0 && o.Room[d]+taken >= need {
				text += fmt.Sprintf(", after %s for daemon pods", atLeast(name, taken))
			}
			return InsufficientResources, text
		},
		fix: func(others offering.Set) string {
			if most := largest(others).Room[d]; most > 0 {
				return lo.Ternary(name == corev1.ResourceEphemeralStorage, "give the node class a larger disk, or ", "") + "lower the request to " + atMost(name, most)
			}
			return ""
		},
	})
}

// addRules bars the domains that the plan's other pods have closed to this one.
func (q *inquiry) addRules(b *fit.State, stuck *fit.Group) {
	terms, _ := fit.PodAffinityTerms(stuck.Class, fit.Affinity)
	for i := range stuck.Rules {
		r := &stuck.Rules[i]
		a, allowed, outcome := r.Counter.TopologyKey, q.Offerings.None, "is met by no pod with room beside it"
		switch {
		case b.MetByDaemons(r, b.Launchable(b.ConstraintsOf(stuck, nil), b.Offerings.Usable)):
			continue
		case a == nil && (r.Kind != fit.Affinity || b.MayBeFirst(r)):
			continue
		case a != nil && a.Label == fit.WholeCluster:
			if outcome = "cannot be shared"; b.AllowedInDomain(r, 0, 0) > 0 {
				continue
			}
		case a != nil:
			open, closed := lo.FilterReject(a.Domains, func(_ string, domain int) bool { return b.AllowedInDomain(r, int32(domain), b.GlobalMin(r, nil)) > 0 })
			wanted := lo.Ternary(r.Kind == fit.Affinity && !b.MayBeFirst(r),
				requirements.New(corev1.NodeSelectorOpIn, open...), requirements.New(corev1.NodeSelectorOpNotIn, closed...))
			allowed = q.Offerings.Meeting(requirements.Set{a.Label: wanted})
			switch {
			case r.Kind != fit.Affinity && len(open) > 0:
				outcome = fmt.Sprintf("rules out %s, and pool `%s` has no node for it in %s", listed(closed), q.pool.Name, listed(open))
			case r.Kind != fit.Affinity:
				outcome = "rules out " + listed(closed)
				if r.MinDomains > len(closed) {
					outcome += fmt.Sprintf(", since `minDomains: %d` is more than there are", r.MinDomains)
				}
			case len(open) > 0:
				outcome = fmt.Sprintf("allows only %s, where pool `%s` has no node for it", listed(open), q.pool.Name)
			}
		}
		if r.Kind == fit.Affinity && b.Total(r.Counter) == 0 && !r.SelfMatch {
			outcome = lo.Ternary(len(terms) > 1, "is met by no pod that meets its other affinity terms too", "is met by no pod")
		}
		q.demands = append(q.demands, demand{
			text: r.Counter.Describe(), allows: allowed,
			blame: func(offering.Set) (Code, string) { return codeOfRule[r.Kind], r.Counter.Describe() + " " + outcome },
		})
	}
}

func (q *inquiry) addLimits(left []int64) {
	for _, name := range slices.Sorted(maps.Keys(q.pool.LimitIndexes)) {
		index, limit := q.pool.LimitIndexes[name], q.pool.Spec.Limits[name]
		drawn := func(o *offering.Offering) int64 {
			return lo.FindOrElse(o.Draws, packer.Draw{}, func(d packer.Draw) bool { return d.Limit == index }).Amount
		}
		least := func(m offering.Set) int64 {
			return lo.Min(lo.Map(q.members(m), func(o *offering.Offering, _ int) int64 { return drawn(o) }))
		}
		q.demands = append(q.demands, demand{
			text:   fmt.Sprintf("the pool's limit `%s: %s`", name, limit.String()),
			allows: q.Offerings.Where(func(o *offering.Offering) bool { return drawn(o) <= left[index] }),
			blame: func(m offering.Set) (Code, string) {
				return NodePoolLimit, fmt.Sprintf("pool `%s` is at its limit `%s: %s`, with %s left and %s needed for the smallest node that holds it",
					q.pool.Name, name, limit.String(), atMost(name, left[index]), atLeast(name, least(m)))
			},
			fix: func(others offering.Set) string {
				return fmt.Sprintf("raise the limit; one more node needs it to be %s", atLeast(name, model.Amount(name, limit)+least(others)-left[index]))
			},
		})
	}
}

func (q *inquiry) addClusterLimits(planned *fit.Problem, left []int64) {
	for _, name := range slices.Sorted(maps.Keys(planned.ClusterLimits)) {
		limit, room := q.Snapshot.Limits[name], left[planned.ClusterLimits[name]]
		// Over the limit, nothing is left and the plan adds nothing.
		used := max(limit-room, planned.ClusterUsed[name])
		least := func(m offering.Set) int64 {
			return lo.Min(lo.Map(q.members(m), func(o *offering.Offering, _ int) int64 { return quota.Draw(name, o.Type, o.Offering) }))
		}
		amount := func(n int64) string { return atLeast(name, n) }
		flag, text := "--cluster-limits", fmt.Sprintf("limit `%s: %s`", name, new(model.Quantity(name, limit)))
		if name == model.ResourceCost {
			amount = func(n int64) string { return "$" + strconv.FormatFloat(float64(n)/1e6, 'f', -1, 64) }
			flag, text = "--cost-limit", "cost limit of "+amount(limit)+" an hour"
		}
		q.demands = append(q.demands, demand{
			text:   "the cluster's " + text,
			allows: q.Offerings.Where(func(o *offering.Offering) bool { return quota.Draw(name, o.Type, o.Offering) <= room }),
			blame: func(m offering.Set) (Code, string) {
				return ClusterLimit, fmt.Sprintf("the cluster is at its %s, with %s left and %s needed for the smallest node of pool `%s` that holds it",
					text, amount(room), amount(least(m)), q.pool.Name)
			},
			fix: func(others offering.Set) string {
				return fmt.Sprintf("raise %s; one more node needs it to be %s", flag, amount(used+least(others)))
			},
		})
	}
}

package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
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
				nobody := "no instance type that its node class can run" + lo.Ternary(left == q.catalog, "", " and its earlier requirements allow")
				return NodePoolRequirements, fmt.Sprintf("pool `%s` requires %s, and %s", q.pool.Name, quoted(entry), q.offered(left, key, nobody))
			},
			fix: func(others offering.Set) string { return q.widen(entry, key, others) },
		})
	}
}

func (q *inquiry) addTaints() {
	taint, found := fit.Untolerated(q.pool.Spec.Template.Spec.Taints, q.group.PodGroup.Tolerations, fit.BlockingEffects)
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
	q.addSelector(NodeAffinity, "its node selector", fit.SelectorOfLabels(g.PodGroup.NodeSelector))
	q.addSelector(NodeAffinity, "its node affinity", fit.RequiredNodeAffinity(g.PodGroup))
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
			text: source, allows: q.Selecting(selector),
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
				if q.Offerings.And(q.allowed, q.Offerings.Meeting(requirements.Set{key: wanted})) != q.Offerings.None {
					nobody += " that meets its other needs"
				}
				return code, fmt.Sprintf("%s requires %s, and %s", source, quoted(entry), q.offered(left, key, nobody))
			},
			fix: func(offering.Set) string { return q.relabel(key, wanted) },
		})
	}
}

func (q *inquiry) addDevices() {
	g := q.group
	for _, name := range slices.Sorted(maps.Keys(g.Devices.Allocated)) {
		q.addSelector(ResourceClaim, fmt.Sprintf("its resource claim `%s`, which is allocated already,", name), g.Devices.Allocated[name])
	}
	if g.Devices.Demand != nil {
		q.demands = append(q.demands, demand{
			text: "devices for its resource claims", allows: q.WithDevicesFor(g).Offerings,
			blame: func(left offering.Set) (Code, string) { return ResourceClaim, q.WhyNoDevices(g, q.members(left)) },
		})
	}
}

func (q *inquiry) addDaemonClashes() {
	for _, r := range q.group.Rules {
		if r.Kind != fit.AntiAffinity {
			continue
		}
		for _, d := range r.Counter.Daemons {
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
		allows: q.where(setKey{InsufficientResources, name, need}, func(o *offering.Offering) bool { return need <= o.Room[d] }),
		blame: func(left offering.Set) (Code, string) {
			o := largest(left)
			allowed := fmt.Sprintf("that pool `%s` allows", q.pool.Name)
			if o.Room[d] < largest(q.allowed).Room[d] {
				allowed = fmt.Sprintf("in pool `%s` that meets its other needs", q.pool.Name)
			}
			switch {
			case name == corev1.ResourcePods && o.Type.ExplicitMaxPods:
				return lo.Ternary(o.Room[d] < 0, DaemonSetOverhead, InsufficientResources), fmt.Sprintf("the node class of pool `%s` sets maxPods to %s, and each node runs %d daemon pods",
					q.pool.Name, o.Type.Allocatable.Pods(), q.DaemonsOn(o).Requested[name])
			case o.Room[d] < 0:
				return DaemonSetOverhead, fmt.Sprintf("daemon pods alone need more %s than any type %s has", name, allowed)
			case o.Room[d] == 0:
				return InsufficientResources, fmt.Sprintf("needs %s; no type %s has any", requestOf(name, need), allowed)
			}
			text := fmt.Sprintf("needs %s; the largest type %s (%s) has %s for pods", requestOf(name, need), allowed, o.Type.Name, atMost(name, o.Room[d]))
			if q.typesIn(left) > 1 && lo.EveryBy(q.members(left), func(other *offering.Offering) bool { return other.Room[d] == o.Room[d] }) {
				text = fmt.Sprintf("needs %s; every type %s has %s for pods", requestOf(name, need), allowed, atMost(name, o.Room[d]))
			}
			if taken := q.DaemonsOn(o).Requested[name]; taken > 0 && o.Room[d]+taken >= need {
				text += fmt.Sprintf(", after %s for daemon pods", atLeast(name, taken))
			}
			return InsufficientResources, text
		},
		fix: func(others offering.Set) string {
			if o := largest(others); name == corev1.ResourcePods && o.Type.ExplicitMaxPods {
				return fmt.Sprintf("raise maxPods to %d or more", q.DaemonsOn(o).Requested[name]+need)
			}
			if room := largest(others).Room[d]; room > 0 {
				return lo.Ternary(name == corev1.ResourceEphemeralStorage, "give the node class a larger disk, or ", "") + "lower the request to " + atMost(name, room)
			}
			return ""
		},
	})
}

// addRules bars the domains that the plan's other pods have closed to this one.
func (q *inquiry) addRules(state *fit.State, stuck *fit.Group) {
	launchable := state.Launchable(state.ConstraintsOf(stuck, nil), state.Offerings.Usable)
	for i := range stuck.Rules {
		r := &stuck.Rules[i]
		domains := state.DomainsFor(r)
		if state.MetByDaemons(r, launchable) || domains.Others && len(domains.Closed) == 0 {
			continue
		}
		allows := q.Offerings.None
		if key := r.Counter.TopologyKey; key != nil && key.Label != fit.WholeCluster {
			allows = q.Offerings.Meeting(requirements.Set{key.Label: domains.Requirement()})
		} else if len(domains.Open) > 0 {
			continue
		}
		q.demands = append(q.demands, demand{
			text: r.Counter.Describe(), allows: allows,
			blame: func(offering.Set) (Code, string) {
				return codeOfRule[r.Kind], r.Counter.Describe() + " " + q.whyClosed(state, r, domains)
			},
		})
	}
}

// addRealZones bars the regional offerings, where the plan would not buy one for the pod.
func (q *inquiry) addRealZones(state *fit.State, stuck *fit.Group) {
	if !state.ShunsRegional(state.ConstraintsOf(stuck, nil)) {
		return
	}
	code, rule := PodAntiAffinity, "anti-affinity"
	if slices.ContainsFunc(stuck.Rules, func(r fit.Rule) bool { return r.Kind == fit.Spread && r.Counter.TopologyKey != nil }) {
		code, rule = TopologySpread, "its topology spread"
	}
	zonal := requirements.New(corev1.NodeSelectorOpNotIn, q.Snapshot.Labels.RegionalZone)
	q.demands = append(q.demands, demand{
		text: "a known zone", allows: q.Offerings.Meeting(requirements.Set{corev1.LabelTopologyZone: zonal}),
		blame: func(offering.Set) (Code, string) {
			return code, fmt.Sprintf("%s leaves pool `%s` only regional nodes, which may be in any zone and so are not bought to keep pods apart", rule, q.pool.Name)
		},
	})
}

// whyClosed ends a sentence that begins with the rule's name.
func (q *inquiry) whyClosed(state *fit.State, r *fit.Rule, domains fit.RuleDomains) string {
	terms, _ := fit.PodAffinityTerms(q.group.PodGroup, fit.Affinity)
	nobody := r.Kind == fit.Affinity && state.Total(r.Counter) == 0 && !r.SelfMatch
	switch key := r.Counter.TopologyKey; {
	case nobody && len(terms) > 1:
		return "is met by no pod that meets its other affinity terms too"
	case nobody:
		return "is met by no pod"
	case key != nil && key.Label == fit.WholeCluster:
		return "cannot be shared"
	case r.Kind == fit.Affinity && len(domains.Open) > 0:
		return fmt.Sprintf("allows only %s, where pool `%s` has no node for it", listed(domains.Open), q.pool.Name)
	case r.Kind == fit.Affinity:
		return "is met by no pod with room beside it"
	case len(domains.Open) > 0:
		return fmt.Sprintf("rules out %s, and pool `%s` has no node for it in %s", listed(domains.Closed), q.pool.Name, listed(domains.Open))
	case r.MinDomains > len(domains.Closed):
		return fmt.Sprintf("rules out %s, since `minDomains: %d` is more than there are", listed(domains.Closed), r.MinDomains)
	}
	return "rules out " + listed(domains.Closed)
}

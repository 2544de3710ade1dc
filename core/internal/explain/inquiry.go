package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// wholePool is some pods, compiled against one pool's whole catalogue. Its inquiries share what it caches.
type wholePool struct {
	*fit.Problem
	typeCounts map[offering.Set]int
	sets       map[setKey]offering.Set
}

// setKey names a set of offerings that many pods ask about: those in stock, with room for an amount, or within a limit.
type setKey struct {
	code     Code
	resource corev1.ResourceName
	amount   int64
}

func (e *Explainer) compile(pool *model.Pool, pods []*model.Pod) *wholePool {
	scope := e.state.Scope
	scope.Pools, scope.OnlyForPods = lo.Intersect(scope.Pools, []*model.Pool{pool}), false
	return &wholePool{scope.Compile(e.state.Snapshot, pods, e.state.Policy, fit.ForExplaining), map[offering.Set]int{}, map[setKey]offering.Set{}}
}

func (w *wholePool) where(key setKey, keep func(*offering.Offering) bool) offering.Set {
	if w.sets[key] == nil {
		w.sets[key] = w.Offerings.Where(keep)
	}
	return w.sets[key]
}

// inquiry puts every demand of a pool and a pod to the pool's whole catalogue, one at a time.
type inquiry struct {
	*wholePool
	pool *offering.Pool
	// catalog is all that the pool's node class could launch.
	catalog offering.Set
	// allowed is what the pool's requirements leave of it.
	allowed offering.Set
	demands []demand
	// group is nil when the pool is judged alone.
	group *fit.Group
	stuck bool
}

// demand is one thing that rules offerings out.
type demand struct {
	text   string
	allows offering.Set
	// blame says why none of the offerings that are left will do.
	blame func(left offering.Set) (Code, string)
	// fix, if set, says how to change the demand so that one of the offerings will do.
	fix func(others offering.Set) string
	// ofPool is set for the pool's requirements, which are the first to be offered for change.
	ofPool bool
}

func (e *Explainer) newInquiry(whole *wholePool, g, stuck *fit.Group) *inquiry {
	pool := whole.Pools[0]
	q := &inquiry{wholePool: whole, pool: pool, group: g, stuck: stuck != nil}
	q.catalog = q.Offerings.Meeting(requirements.Set{v1.LabelNodePool: pool.Requirements[v1.LabelNodePool]})
	q.allowed = q.Offerings.And(q.catalog, q.Offerings.Meeting(pool.CatalogRequirements))
	q.addPoolRequirements()
	if g == nil {
		return q
	}
	q.addTaints()
	q.addSelectors()
	q.addDaemonClashes()
	q.addDevices()
	for d, name := range q.Dimensions {
		if !fit.CountsDevices(name) {
			q.addResource(d)
		}
	}
	q.demands = append(q.demands, demand{
		text: "in stock", allows: q.where(setKey{code: OutOfStock}, func(o *offering.Offering) bool { return !o.Unavailable }),
		blame: func(left offering.Set) (Code, string) {
			return OutOfStock, fmt.Sprintf("every type in pool `%s` that fits it (%s) is out of stock for now", pool.Name, q.listOf(left, corev1.LabelInstanceTypeStable))
		},
	})
	if stuck != nil {
		q.addRules(e.state, stuck)
		q.addRealZones(e.state, stuck)
		q.addPoolLimits(e.pools[pool.Pool].LimitIndexes, e.state.LimitsLeft)
		q.addClusterLimits(e.state)
	}
	return q
}

func (q *inquiry) verdict() Verdict {
	v := Verdict{Pool: q.pool.Name}
	if key, empty := lo.Find(slices.Sorted(maps.Keys(q.pool.CustomRequirements)), func(key string) bool { return !q.pool.CustomRequirements[key].Satisfiable() }); empty {
		v.Code, v.Reason = NodePoolRequirements, fmt.Sprintf("pool `%s` allows no value of `%s`", q.pool.Name, key)
		return v
	}
	left := q.catalog
	types := q.typesIn(left)
	v.Steps = []Step{{"the node class's catalogue", types}}
	if types == 0 {
		v.Code, v.Reason = NoInstanceTypes, fmt.Sprintf("the node class of pool `%s` offers no instance type", q.pool.Name)
		return v
	}
	for i, d := range q.demands {
		narrowed := q.Offerings.And(left, d.allows)
		if n := q.typesIn(narrowed); n < types {
			v.Steps, types = append(v.Steps, Step{d.text, n}), n
		}
		if narrowed == q.Offerings.None {
			v.Code, v.Reason = d.blame(left)
			v.Fix = q.fix(i)
			return v
		}
		left = narrowed
	}
	v.Reason, v.Fix = q.unmetMinValues(left)
	if v.Reason != "" {
		v.Code = MinValues
		return v
	}
	first, _ := left.NextSet(0)
	o := q.Offerings.List[first]
	v.Fits, v.Reason = !q.stuck, fmt.Sprintf("the cheapest type in pool `%s` that holds it is %s", q.pool.Name, priced(o))
	if q.stuck {
		v.Code = NoArrangement
		v.Reason = fmt.Sprintf("pool `%s` has types that hold it, such as %s, but no way was found to meet its spreads, "+
			"affinities and the limits together with the other pending pods'", q.pool.Name, o.Type.Name)
	}
	return v
}

// fix looks for demands without which all the others can be met. It offers the two of the
// pool's requirements that lead to the cheapest nodes, and failing those the culprit.
func (q *inquiry) fix(culprit int) string {
	type change struct {
		cheapest uint
		text     string
	}
	var changes []change
	for i, d := range q.demands {
		if d.fix == nil || !d.ofPool && (i != culprit || len(changes) > 0) {
			continue
		}
		others := q.catalog
		for j, other := range q.demands {
			if j != i {
				others = q.Offerings.And(others, other.allows)
			}
		}
		if cheapest, ok := others.NextSet(0); ok {
			changes = append(changes, change{cheapest, d.fix(others)})
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.cheapest, b.cheapest) })
	return strings.Join(lo.Map(lo.Slice(changes, 0, 2), func(c change, _ int) string { return c.text }), "; or ")
}

func (q *inquiry) unmetMinValues(left offering.Set) (reason, fix string) {
	if q.Policy.RelaxMinValues {
		return "", ""
	}
	for _, key := range slices.Sorted(maps.Keys(q.pool.CatalogRequirements)) {
		wanted, among := q.pool.CatalogRequirements[key].MinValues(), left
		if wanted <= 1 {
			continue
		}
		if !slices.Contains(q.pool.MinValues, offering.MinValues{Key: key, Count: wanted}) {
			among = q.allowed
		}
		if have := len(q.valuesIn(among, key)); have < wanted {
			return fmt.Sprintf("pool `%s` has minValues %d for `%s`, and the types that fit have only %d", q.pool.Name, wanted, shortKey(key), have),
				fmt.Sprintf("lower minValues to %d", have)
		}
	}
	return "", ""
}

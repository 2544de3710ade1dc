package monitor

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
)

// kinds holds the condition metrics. Their names and labels depend on the provider, so they
// are not in the process's registry.
type kinds struct {
	registry                 *prometheus.Registry
	node, claim, pool, class kind
	// twin has the deprecated names, which give the kind in labels.
	twin *conditionSet
}

type kind struct {
	schema.GroupKind
	*conditionSet
	// keys are the object's labels that its metrics carry.
	keys []string
}

// conditionSet is the metrics under one prefix.
type conditionSet struct {
	// extra names the labels that each has beyond its own.
	extra                      []string
	count, age, terminationAge *metrics.Family
	transitions                *prometheus.CounterVec
	duration, termination      *prometheus.HistogramVec
}

func newKinds(class schema.GroupKind) *kinds {
	k := &kinds{registry: prometheus.NewRegistry()}
	classKey := v1.NodeClassReference{Group: class.Group, Kind: class.Kind}.LabelKey()
	of := func(group, name string, keys ...string) kind {
		extra := lo.Map(keys, func(key string, _ int) string { return labelName(key) })
		return kind{schema.GroupKind{Group: group, Kind: name}, k.newSet(strings.ToLower(name)+"_", extra), keys}
	}
	k.node = of("", "Node", v1.LabelNodePool, classKey, v1.LabelInitialized)
	k.claim = of(v1.Group, "NodeClaim", v1.LabelNodePool, classKey)
	k.pool, k.class = of(v1.Group, "NodePool"), of(class.Group, class.Kind)
	k.twin = k.newSet("", []string{"group", "kind"})
	return k
}

func (k *kinds) newSet(prefix string, extra []string) *conditionSet {
	named := func(family *metrics.Family) *metrics.Family {
		return &metrics.Family{
			Name: strings.Replace(family.Name, metrics.AnyKind+"_", prefix, 1), Help: family.Help,
			Labels: slices.Concat(lo.Without(family.Labels, metrics.OwnerLabels), extra),
		}
	}
	histogram := func(f *metrics.Family) *prometheus.HistogramVec {
		return promauto.With(k.registry).NewHistogramVec(prometheus.HistogramOpts{Name: f.Name, Help: f.Help, Buckets: metrics.DurationBuckets}, f.Labels)
	}
	transitions := named(metrics.ConditionTransitions)
	return &conditionSet{
		extra: extra, count: named(metrics.ConditionCount), age: named(metrics.ConditionAge), terminationAge: named(metrics.TerminationAge),
		transitions: promauto.With(k.registry).NewCounterVec(prometheus.CounterOpts{Name: transitions.Name, Help: transitions.Help}, transitions.Labels),
		duration:    histogram(named(metrics.ConditionDuration)), termination: histogram(named(metrics.TerminationDuration)),
	}
}

// each calls visit for the object's own metrics and for their twins, with the values of the extra labels.
func (k *kinds) each(object client.Object, visit func(set *conditionSet, extra []string)) {
	of := k.class
	switch object.(type) {
	case *corev1.Node:
		of = k.node
	case *v1.NodeClaim:
		of = k.claim
	case *v1.NodePool:
		of = k.pool
	}
	visit(of.conditionSet, lo.Map(of.keys, func(key string, _ int) string { return object.GetLabels()[key] }))
	visit(k.twin, []string{of.Group, of.Kind})
}

func (k *kinds) put(p *page, now time.Time, object client.Object) {
	all := conditions.All(object)
	k.each(object, func(set *conditionSet, extra []string) {
		base := p.with(p.with(nil, set.count.Labels, object.GetNamespace(), object.GetName()), set.extra, extra...)
		for _, c := range all {
			labels := p.with(base, set.count.Labels[2:], c.Type, string(c.Status), c.Reason)
			p.add(set.count, 1, labels)
			if since := c.LastTransitionTime; !since.IsZero() {
				p.add(set.age, seconds(since.Time, now), labels)
			}
		}
		if deleted := object.GetDeletionTimestamp(); deleted != nil {
			p.add(set.terminationAge, seconds(deleted.Time, now), base)
		}
	})
}

func (k *kinds) changed(change cluster.Change) {
	before, after := conditions.All(change.Old), conditions.All(change.New)
	k.each(change.Object(), func(set *conditionSet, extra []string) {
		if deleted := change.Object().GetDeletionTimestamp(); change.New == nil && deleted != nil {
			set.termination.WithLabelValues(extra...).Observe(seconds(deleted.Time, time.Now()))
		}
		for _, now := range after {
			was := meta.FindStatusCondition(before, now.Type)
			if was != nil && was.Status == now.Status {
				continue
			}
			set.transitions.WithLabelValues(append([]string{now.Type, string(now.Status), now.Reason}, extra...)...).Inc()
			if was != nil && !was.LastTransitionTime.IsZero() {
				set.duration.WithLabelValues(append([]string{was.Type, string(was.Status)}, extra...)...).Observe(seconds(was.LastTransitionTime.Time, now.LastTransitionTime.Time))
			}
		}
	})
}

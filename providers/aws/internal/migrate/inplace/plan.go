package inplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/admission"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

// expiryMargin keeps a node from expiring while the migration runs, or just after.
const expiryMargin = time.Hour

// item is a pool, claim or class as v1 shows it, and what must change in it.
type item struct {
	*older.Conversion
	stored *unstructured.Unstructured
	script edit.Script
	isNew  bool
}

func newItem(object *unstructured.Unstructured) *item {
	it := &item{Conversion: older.Convert(edit.Of(object.Object), older.Defaults{}), stored: object}
	it.script = slices.Clone(it.Edits)
	it.script.Remove(edit.At("metadata.annotations", older.AnnotationRoundTrip))
	it.script.Prune(edit.At("metadata.annotations"))
	// The controller knows an inherited node, which it leaves alone for a day, by the version of its hash.
	if annotations := object.GetAnnotations(); annotations[poolHash.hash] != "" && annotations[poolHash.version] == "" {
		it.script.Set(edit.At("metadata.annotations", poolHash.version), firstHashVersion)
	}
	return it
}

func (it *item) String() string { return it.Kind + " " + it.stored.GetName() }

func (it *item) result() *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: it.script.Apply(it.stored.Object)}
	updateReferences(object)
	return object
}

func (it *item) changes() bool {
	return it.isNew || !reflect.DeepEqual(it.result().Object, it.stored.Object)
}

// plan is the writes that finish what the webhook cannot do, since it sees one object at a time.
// After any prefix of them, a new plan leads to the same end.
type plan struct {
	writes []*item
	notes  []string
	// moved holds the new class of each claim that gets one, by the claim's name.
	moved map[string]string
}

func newPlan(objects []*unstructured.Unstructured, now time.Time) *plan {
	p := &plan{moved: map[string]string{}}
	items := lo.Map(objects, func(object *unstructured.Unstructured, _ int) *item { return newItem(object) })
	slices.SortFunc(items, func(a, b *item) int { return cmp.Compare(a.stored.GetName(), b.stored.GetName()) })
	kinds := lo.GroupBy(items, func(it *item) string { return it.Kind })
	byName := func(it *item) string { return it.stored.GetName() }
	classes, pools := lo.KeyBy(kinds[older.KindClass], byName), lo.KeyBy(kinds[older.KindPool], byName)
	claims := lo.GroupBy(kinds[older.KindClaim], func(claim *item) string { return claim.stored.GetLabels()[v1.LabelNodePool] })

	for _, class := range kinds[older.KindClass] {
		p.share(class, lo.Filter(kinds[older.KindPool], func(pool *item, _ int) bool { return pool.Class == class.stored.GetName() }), claims, classes)
	}
	for _, pool := range kinds[older.KindPool] {
		if older.KubeletKey(pool.Kubelet) != "" && classes[pool.Class] == nil {
			pool.Notes = append(pool.Notes, older.Note{Level: older.Fault, Text: "its kubelet settings belong in its EC2NodeClass, which does not exist"})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		if pool := pools[name]; pool != nil {
			p.inheritExpiry(pool, claims[name], now)
			if n := lo.CountBy(claims[name], func(claim *item) bool {
				return poolHash.differs(claim, pool) || classHash.differs(claim, classes[claim.Class])
			}); n > 0 {
				p.notes = append(p.notes, fmt.Sprintf("%d of the nodes of %s predate an edit of it or its class. Drift is always on in v1, so they will be replaced within the budgets; "+
					`the budget {nodes: "0", reasons: [Drifted]} holds that back`, n, pool))
			}
		}
	}
	// A pool's annotation is the record that its class and claims are still to do, and a copy
	// is named after the first pool that needs it.
	slices.Reverse(kinds[older.KindPool])
	p.writes = slices.Concat(p.writes, kinds[older.KindClass], kinds[older.KindClaim], kinds[older.KindPool])
	return p
}

func (p *plan) share(class *item, pools []*item, claims map[string][]*item, classes map[string]*item) {
	has := edit.Of(class.stored.Object).At(edit.At("spec.kubelet"))
	wants := func(pool *item) edit.Value { return lo.Ternary(pool.KubeletPath != nil, pool.Kubelet, has) }
	for i, group := range older.Share(has, pools, wants) {
		kubelet := wants(group[0])
		if i == 0 {
			if older.KubeletKey(kubelet) != older.KubeletKey(has) {
				class.script = append(class.script, older.SetKubelet(kubelet)...)
				p.notes = append(p.notes, fmt.Sprintf("%s gets the kubelet settings of %s", class, group[0]))
			}
			continue
		}
		copyAs := func(name string) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: older.CopyClass(name, kubelet).Apply(class.result().Object)}
		}
		name := older.CopyName(class.stored.GetName(), group[0].stored.GetName(), func(name string) bool {
			// An earlier run may have made the copy.
			return classes[name] != nil && !reflect.DeepEqual(classes[name].stored.Object["spec"], copyAs(name).Object["spec"])
		})
		if classes[name] == nil {
			classes[name] = newItem(copyAs(name))
			classes[name].isNew = true
			p.writes = append(p.writes, classes[name])
		}
		for _, pool := range group {
			pool.script.Set(pool.ClassPath, name)
			p.notes = append(p.notes, fmt.Sprintf("%s and its nodes move to %s, a copy of %s with the pool's kubelet settings", pool, name, class))
			for _, claim := range claims[pool.stored.GetName()] {
				if claim.Class != pool.Class && claim.Class != name {
					continue
				}
				p.moved[claim.stored.GetName()] = name
				claim.script.Set(claim.ClassPath, name)
				if lo.HasKey(claim.stored.GetLabels(), awsv1.LabelNodeClass) {
					claim.script.Set(edit.At("metadata.labels", awsv1.LabelNodeClass), name)
				}
			}
		}
	}
}

// inheritExpiry gives claims the expiry that v1beta1 kept in their pool. There an expired node
// waited for budgets and protected pods, so one that is due is marked as drifted instead.
func (p *plan) inheritExpiry(pool *item, claims []*item, now time.Time) {
	expiry := v1.Span(cmp.Or(edit.Text(pool.stored.Object, edit.At("spec.template.spec.expireAfter")), "720h"))
	life, ends := expiry.Duration()
	for _, claim := range claims {
		path := edit.At("spec.expireAfter")
		switch {
		case !ends || edit.Text(claim.stored.Object, path) != string(v1.Never):
		case now.Add(expiryMargin).Sub(claim.stored.GetCreationTimestamp().Time) < life:
			claim.script.Set(path, expiry)
		default:
			claim.script.Set(edit.At("metadata.annotations", v1.AnnotationNodePoolHash), "expired")
			p.notes = append(p.notes, fmt.Sprintf("%s is due to expire; it counts as drifted instead, and is replaced within the budgets", claim))
		}
	}
}

// check returns why the plan cannot be carried out.
func (p *plan) check(ctx context.Context) error {
	verdicts, err := admission.Check(ctx, lo.Map(p.writes, func(it *item, _ int) older.Fields { return it.result().Object }))
	faults := []error{err}
	for i, it := range lo.Slice(p.writes, 0, len(verdicts)) {
		for _, fault := range it.Faults() {
			faults = append(faults, fmt.Errorf("%s: %s", it, fault.Text))
		}
		for _, fault := range verdicts[i] {
			faults = append(faults, fmt.Errorf("%s: v1 would refuse it: %w", it, fault))
		}
	}
	return errors.Join(faults...)
}

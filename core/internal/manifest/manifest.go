// Package manifest reads objects, catalogues and commitments from files. The public package of this
// name offers the part that other modules need.
//
//   - A document is one YAML document or JSON value of a file.
//   - An item is one object of a document: the document itself, or an element of its List.
//   - To admit an object is to default and check it as the API server would.
//   - An object is unrelated if its kind is not one that Dovetail reads.
//   - A foreign workload is an unrelated object that makes pods, such as a RayCluster. A stand-in is
//     a Deployment or Job that makes the same pods as one of its templates.
package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	goruntime "runtime"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Object is a typed Kubernetes object.
type Object = model.Object

// Options says how to read.
type Options struct {
	// CRDs are the custom resources to read, and Scheme holds their Go types.
	CRDs   []*apiextensionsv1.CustomResourceDefinition
	Scheme *runtime.Scheme
	// CapacityTypes are those that a NodePool may ask for. Empty means on-demand, spot and reserved.
	CapacityTypes []string
	// Namespace is given to objects that need one and name none. Empty means "default".
	Namespace string
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Admit, if set, adds to a pod what the cloud's admission would.
	Admit func(*corev1.PodSpec)
	// Trim, if set, may drop what the caller does not need from each object, as soon as it is read.
	// Unrelated, if set, is shown the JSON of each object that is passed over, and may refuse it.
	// All three are called from several goroutines.
	Trim      func(Object)
	Unrelated func(file string, kind metav1.TypeMeta, json []byte) error

	keepJSON bool
}

// Result is what was read.
type Result struct {
	// Objects are in the order of the input. Of two with the same kind, namespace and name,
	// the later is kept.
	Objects []Object
	// Files names the file of each of Objects.
	Files []string
	// Replaced are the earlier ones that were not kept.
	Replaced []Object
	// Warnings name input that was not used as written.
	Warnings []string

	scalers []*Scaler
}

const maxErrors = 20

// Read reads YAML or JSON from each path. A directory stands for the .yaml, .yml and .json
// files at any depth below it, except hidden ones. The error names the file, object and
// field of each fault. Call [Result.Scale] before planning with the objects.
func Read(ctx context.Context, paths []string, options Options) (*Result, error) {
	items, err := readItems(ctx, paths, options)
	if err != nil {
		return nil, err
	}
	return collect(items)
}

func readItems(ctx context.Context, paths []string, options Options) ([]item, error) {
	d := newDecoder(options)
	documents, err := d.readDocuments(ctx, paths, options)
	if err != nil {
		return nil, err
	}
	var items []item
	// One document at a time, so that the memory a parse takes is needed only once.
	size := 0
	for _, doc := range documents {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		more := doc.items()
		size += lo.SumBy(more, func(it item) int { return len(it.raw) })
		if size > maxInputBytes {
			return nil, fmt.Errorf("%s: %w", more[0].place, errTooLarge)
		}
		items = append(items, more...)
	}
	workqueue.ParallelizeUntil(ctx, goruntime.GOMAXPROCS(0), len(items), func(i int) { d.finish(ctx, &items[i], options) })
	return items, ctx.Err()
}

func (d *decoder) finish(ctx context.Context, it *item, options Options) {
	if it.done || it.decoded {
		return
	}
	written := it.raw
	it.err = d.decode(ctx, it)
	for _, object := range lo.Compact(append([]Object{it.object}, lo.FromPtr(it.foreign).standIns...)) {
		if options.Admit != nil {
			admitByCloud(object, options.Admit)
		}
		if options.Trim != nil {
			options.Trim(object)
		}
	}
	if it.object == nil && it.err == nil && options.Unrelated != nil {
		it.err = options.Unrelated(it.place.file, it.TypeMeta, written)
	}
	it.raw, it.decoded = lo.Ternary(options.keepJSON, written, nil), true
}

func collect(items []item) (*Result, error) {
	type first struct {
		index int
		place string
	}
	var (
		result Result
		errs   []error
		pods   int64
		seen   = map[string]first{}
	)
	for i := range items {
		it := &items[i]
		for _, warning := range it.warnings {
			result.Warnings = append(result.Warnings, it.String()+": "+warning)
		}
		if it.err != nil {
			for _, err := range split(it.err) {
				errs = append(errs, fmt.Errorf("%s: %w", it, err))
			}
			continue
		}
		if it.scaler != nil {
			result.scalers = append(result.scalers, it.scaler)
		}
		if it.object == nil {
			continue
		}
		if it.object.GetName() == "" {
			it.object.SetName(fmt.Sprintf("%s%d", it.object.GetGenerateName(), i))
		}
		key := keyOf(it.object)
		if earlier, ok := seen[key]; ok {
			if !equality.Semantic.DeepEqual(result.Objects[earlier.index], it.object) {
				result.Warnings = append(result.Warnings, fmt.Sprintf("%s: replaces the one at %s", it, earlier.place))
				result.Replaced = append(result.Replaced, result.Objects[earlier.index])
			}
			result.Objects[earlier.index], result.Files[earlier.index] = it.object, it.place.file
			seen[key] = first{earlier.index, it.place.String()}
			continue
		}
		seen[key] = first{len(result.Objects), it.place.String()}
		result.Objects, result.Files = append(result.Objects, it.object), append(result.Files, it.place.file)
	}
	result.addStandIns(items, func(object Object) bool { return lo.HasKey(seen, keyOf(object)) })
	for _, object := range result.Objects {
		// One that a server has admitted may have finished, or have made its pods already.
		if _, replicas := model.TemplateOf(object); object.GetUID() == "" {
			pods += int64(lo.FromPtr(replicas))
		}
	}
	if pods > maxPods {
		errs = append(errs, fmt.Errorf("the workloads ask for %d pods; the limit is %d", pods, maxPods))
	}
	if len(errs) > 0 {
		return nil, errors.Join(firstFaults(errs)...)
	}
	return &result, nil
}

// firstFaults keeps up to maxErrors of the faults, and counts the rest in one more.
func firstFaults(faults []error) []error {
	if len(faults) <= maxErrors {
		return faults
	}
	return append(faults[:maxErrors:maxErrors], fmt.Errorf("and %d more faults", len(faults)-maxErrors))
}

func keyOf(object Object) string {
	return object.GetObjectKind().GroupVersionKind().Kind + "/" + object.GetNamespace() + "/" + object.GetName()
}

// split takes a list of errors apart, so that each can be given its place.
func split(err error) []error {
	var joined interface{ Unwrap() []error }
	var aggregate interface{ Errors() []error }
	switch {
	case errors.As(err, &joined):
		return joined.Unwrap()
	case errors.As(err, &aggregate):
		return aggregate.Errors()
	}
	return []error{err}
}

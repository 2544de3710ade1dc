// Package admission judges converted objects as the API server would, without one.
package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	coreapis "github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/manifest"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/apis"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
)

// CRDs returns new copies of the definitions that `dovetail crds` prints.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	labels := instancetype.LabelKeys()
	return append(coreapis.CRDs(coreapis.Options{WellKnown: labels.WellKnown, RestrictedDomains: labels.RestrictedDomains}), apis.CRDs()...)
}

var reading = sync.OnceValue(func() manifest.Options {
	scheme := runtime.NewScheme()
	lo.Must0(errors.Join(v1.AddToScheme(scheme), awsv1.AddToScheme(scheme)))
	return manifest.Options{Scheme: scheme, CRDs: CRDs()}
})

// Inspect returns every document of the paths, with its faults by those definitions.
func Inspect(ctx context.Context, paths []string, stdin io.Reader) ([]manifest.Entry, error) {
	options := reading()
	options.Stdin = stdin
	return manifest.Inspect(ctx, paths, options)
}

// Check returns the faults of each v1 pool, claim or class, which may be of any type that marshals to one.
func Check[Object any](ctx context.Context, objects []Object) ([][]error, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	input, err := json.Marshal(objects)
	if err != nil {
		return nil, err
	}
	entries, err := Inspect(ctx, []string{"-"}, bytes.NewReader(input))
	if err != nil {
		return nil, err
	}
	if len(entries) != len(objects) {
		return nil, fmt.Errorf("checking %d objects gave %d verdicts", len(objects), len(entries))
	}
	return lo.Map(entries, func(entry manifest.Entry, _ int) []error { return entry.Errors }), nil
}

package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	kjson "sigs.k8s.io/json"
)

// customResource admits objects by a CRD's schema. It is compiled on first use, since CEL
// is slow to compile and most inputs lack some kinds.
type customResource struct {
	compile func() (*compiledSchema, error)
}

type compiledSchema struct {
	shape  *structural.Structural
	values validation.SchemaValidator
	rules  *cel.Validator
}

func newCustomResource(schema *apiextensionsv1.JSONSchemaProps) *customResource {
	return &customResource{compile: sync.OnceValues(func() (*compiledSchema, error) {
		var internal apiextensions.JSONSchemaProps
		if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(schema, &internal, nil); err != nil {
			return nil, err
		}
		shape, err := structural.NewStructural(&internal)
		if err != nil {
			return nil, err
		}
		values, _, err := validation.NewSchemaValidator(&internal)
		return &compiledSchema{shape, values, cel.NewValidator(shape, true, celconfig.PerCallLimit)}, err
	})}
}

// admit validates the item and replaces its JSON with the defaulted form.
func (c *customResource) admit(ctx context.Context, it *item, k kind) error {
	schema, err := c.compile()
	if err != nil {
		return fmt.Errorf("compiling the CRD: %w", err)
	}
	var object map[string]any
	repeated, err := kjson.UnmarshalStrict(it.raw, &object, kjson.DisallowDuplicateFields)
	if err != nil {
		return err
	}
	for _, fault := range repeated {
		it.warnings = append(it.warnings, fault.Error())
	}
	object["apiVersion"], object["kind"] = it.APIVersion, it.Kind

	var unknown []error
	for _, path := range pruning.PruneWithOptions(object, schema.shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		if !strings.HasPrefix(path, "status.") {
			unknown = append(unknown, unknownField(k.goType, path))
		}
	}
	if len(unknown) > 0 {
		return errors.Join(unknown...)
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, schema.shape)
	defaulting.Default(object, schema.shape)
	if it.raw, err = json.Marshal(object); err != nil {
		return err
	}

	// A status is some controller's account, not the user's request.
	delete(object, "status")
	errs := validation.ValidateCustomResource(nil, object, schema.values)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, schema.shape, object)...)
	// Rules assume values of the right type.
	if len(errs) == 0 {
		errs, _ = schema.rules.Validate(ctx, nil, schema.shape, object, nil, celconfig.RuntimeCELCostBudget)
	}
	var faults []error
	for _, fault := range errs {
		faults = append(faults, errors.New(strings.Replace(fault.Error(), fault.Field+" in body ", "", 1)))
	}
	slices.SortFunc(faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(faults...)
}

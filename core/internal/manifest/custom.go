package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	kjson "sigs.k8s.io/json"
)

// customResource admits objects by a CRD's schema, which is compiled on first use.
type customResource struct {
	compile func() (*compiledSchema, error)
}

type compiledSchema struct {
	shape  *structural.Structural
	values validation.SchemaValidator

	mu sync.Mutex
	// rules holds a validator for each set of rule-bearing fields met so far.
	rules map[string]*cel.Validator
	// all has every rule. It is compiled once the objects prove varied.
	all atomic.Pointer[cel.Validator]
}

// maxRuleSets take about as long to compile as all the rules do.
const maxRuleSets = 4

// rulesFor compiles only the rules of fields that the object has. Compiling all of a
// class's rules takes longer than planning for most inputs.
func (c *compiledSchema) rulesFor(object map[string]any) *cel.Validator {
	if all := c.all.Load(); all != nil {
		return all
	}
	shape := c.shape.DeepCopy()
	var kept []string
	dropUnusedRules(shape, []any{object}, "", &kept)
	slices.Sort(kept)
	key := strings.Join(kept, " ")

	c.mu.Lock()
	defer c.mu.Unlock()
	if rules, ok := c.rules[key]; ok {
		return rules
	}
	if len(c.rules) < maxRuleSets {
		c.rules[key] = cel.NewValidator(shape, true, celconfig.PerCallLimit)
		return c.rules[key]
	}
	if c.all.Load() == nil {
		c.all.Store(cel.NewValidator(c.shape, true, celconfig.PerCallLimit))
	}
	return c.all.Load()
}

// dropUnusedRules removes the rules of each field that has none of the values.
func dropUnusedRules(shape *structural.Structural, values []any, path string, kept *[]string) {
	if len(values) == 0 {
		shape.XValidations = nil
	} else if len(shape.XValidations) > 0 {
		*kept = append(*kept, path)
	}
	if shape.Items != nil {
		var elements []any
		for _, value := range values {
			list, _ := value.([]any)
			elements = append(elements, list...)
		}
		dropUnusedRules(shape.Items, elements, path+"[]", kept)
	}
	for name, property := range shape.Properties {
		var members []any
		for _, value := range values {
			if fields, _ := value.(map[string]any); fields[name] != nil || property.Nullable {
				members = append(members, fields[name])
			}
		}
		dropUnusedRules(&property, members, path+"."+name, kept)
		shape.Properties[name] = property
	}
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
		return &compiledSchema{shape: shape, values: values, rules: map[string]*cel.Validator{}}, err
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

	var faults []error
	for _, path := range pruning.PruneWithOptions(object, schema.shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		if !strings.HasPrefix(path, "status.") {
			faults = append(faults, unknownField(k.goType, path))
		}
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, schema.shape)
	defaulting.Default(object, schema.shape)
	if it.raw, err = json.Marshal(object); err != nil {
		return err
	}

	// A status is some controller's account, not the user's request.
	delete(object, "status")
	errs := validation.ValidateCustomResource(nil, object, schema.values)
	// A number past its format is past its bounds too, and only that fault names the field.
	if named := lo.Reject(errs, func(fault *field.Error, _ int) bool { return strings.Contains(fault.Detail, "with format int32") }); len(named) > 0 {
		errs = named
	}
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, schema.shape, object)...)
	// Rules assume values of the right type.
	if !slices.ContainsFunc(errs, blocksRules) {
		broken, _ := schema.rulesFor(object).Validate(ctx, nil, schema.shape, object, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	// Faults of the metadata's types are reported by the decode that follows.
	var head metav1.PartialObjectMetadata
	if kjson.UnmarshalCaseSensitivePreserveInts(it.raw, &head) == nil {
		head.Namespace = lo.Ternary(k.namespaced, head.Namespace, "")
		errs = append(errs, checkName(&head)...)
		errs = append(errs, checkMetadata(&head.ObjectMeta)...)
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	for _, fault := range errs {
		faults = append(faults, errors.New(strings.Replace(fault.Error(), fault.Field+" in body ", "", 1)))
	}
	return errors.Join(faults...)
}

// blocksRules names the faults after which the API server, too, leaves CEL rules unchecked.
func blocksRules(fault *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, fault.Type)
}

func checkMetadata(meta *metav1.ObjectMeta) field.ErrorList {
	path := field.NewPath("metadata")
	return slices.Concat(
		metavalidation.ValidateLabels(meta.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(meta.Annotations, path.Child("annotations")),
		apivalidation.ValidateFinalizers(meta.Finalizers, path.Child("finalizers")),
	)
}

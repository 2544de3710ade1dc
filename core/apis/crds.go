// Package apis holds the CustomResourceDefinitions of the resources that every provider shares.
package apis

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
)

//go:generate controller-gen object crd paths=./v1/... paths=./v1alpha1/... paths=./autoscaling/... output:crd:dir=crds

// The generated files lack the rules that CRDs adds, so they are not to be installed as they are.
var (
	//go:embed crds/karpenter.sh_nodepools.yaml
	nodePoolYAML []byte
	//go:embed crds/karpenter.sh_nodeclaims.yaml
	nodeClaimYAML []byte
	//go:embed crds/karpenter.sh_nodeoverlays.yaml
	nodeOverlayYAML []byte
	//go:embed crds/autoscaling.x-k8s.io_capacitybuffers.yaml
	capacityBufferYAML []byte
)

const (
	namePattern       = `[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?`
	dnsLabelPattern   = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	qualifiedPattern  = `(` + dnsLabelPattern + `(\.` + dnsLabelPattern + `)*/)?` + namePattern
	maxQualifiedName  = 316
	maxLabelValueSize = 63
)

type schema = apiextensionsv1.JSONSchemaProps

// Options fits the definitions to a provider. The zero value adds nothing.
type Options struct {
	// In RestrictedDomains, every label key is refused but those in WellKnown.
	WellKnown, RestrictedDomains []string
}

// CRDs returns new copies of the NodePool, NodeClaim, NodeOverlay and CapacityBuffer definitions.
func CRDs(options Options) []*apiextensionsv1.CustomResourceDefinition {
	pool, root := load(nodePoolYAML)
	poolKeys := keyRules{append([]string{v1.LabelCapacityType}, options.WellKnown...), append([]string{v1.Group}, options.RestrictedDomains...)}
	edit(root, "spec.template.spec", func(spec *schema) { constrainNodeSpec(spec, poolKeys) })
	edit(root, "spec.template.metadata.labels", func(labels *schema) {
		labels.XValidations = poolKeys.rules("self.all(key, %s)", "key")
		labels.AdditionalProperties.Schema.MaxLength = new(int64(maxLabelValueSize))
		labels.AdditionalProperties.Schema.Pattern = `^(` + namePattern + `)?$`
	})
	edit(root, "spec.template.spec.nodeClassRef", func(ref *schema) {
		for _, name := range []string{"group", "kind"} {
			ref.XValidations = append(ref.XValidations, apiextensionsv1.ValidationRule{
				Rule: fmt.Sprintf("self.%[1]s == oldSelf.%[1]s", name), Message: "nodeClassRef." + name + " is immutable",
			})
		}
	})

	claim, root := load(nodeClaimYAML)
	claimKeys := keyRules{append([]string{v1.LabelNodePool}, poolKeys.allowed...), poolKeys.domains}
	edit(root, "spec", func(spec *schema) { constrainNodeSpec(spec, claimKeys) })
	// Claims written by early releases of Karpenter have conditions without a reason or message.
	edit(root, "status.conditions[]", func(condition *schema) {
		condition.Required = lo.Without(condition.Required, "reason", "message")
		edit(condition, "reason", func(reason *schema) {
			reason.MinLength = nil
			reason.Pattern = `^(` + strings.Trim(reason.Pattern, "^$") + `)?$`
		})
	})

	overlay, root := load(nodeOverlayYAML)
	edit(root, "spec", claimKeys.constrain)
	buffer, _ := load(capacityBufferYAML)
	return []*apiextensionsv1.CustomResourceDefinition{pool, claim, overlay, buffer}
}

// AddToScheme registers the Go types of all of CRDs.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(v1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), v1beta1.AddToScheme(scheme))
}

func load(generated []byte) (*apiextensionsv1.CustomResourceDefinition, *schema) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	lo.Must0(yaml.Unmarshal(generated, crd))
	return crd, crd.Spec.Versions[0].Schema.OpenAPIV3Schema
}

// constrainNodeSpec adds what markers cannot: rules that depend on the provider, and rules
// on the fields of Kubernetes' own Taint type.
func constrainNodeSpec(spec *schema, keys keyRules) {
	keys.constrain(spec)
	for _, list := range []string{"taints[]", "startupTaints[]"} {
		edit(spec, list+".key", func(key *schema) { key.Pattern = `^` + qualifiedPattern + `$` })
		edit(spec, list+".value", func(value *schema) { value.Pattern = `^(` + qualifiedPattern + `)?$` })
		edit(spec, list+".effect", func(effect *schema) {
			for _, name := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute} {
				effect.Enum = append(effect.Enum, apiextensionsv1.JSON{Raw: []byte(strconv.Quote(string(name)))})
			}
		})
	}
}

// keyRules says which label keys a user may name: any outside the domains, and those allowed.
type keyRules struct{ allowed, domains []string }

func (k keyRules) constrain(spec *schema) {
	edit(spec, "requirements[].key", func(key *schema) {
		key.MaxLength = new(int64(maxQualifiedName))
		key.Pattern = `^` + qualifiedPattern + `$`
		key.XValidations = k.rules("%s", "self")
	})
}

// rules returns CEL rules that test the variable, each set in the format.
func (k keyRules) rules(format, variable string) apiextensionsv1.ValidationRules {
	rules := apiextensionsv1.ValidationRules{{
		Rule:    fmt.Sprintf(format, fmt.Sprintf("%s != %q", variable, corev1.LabelHostname)),
		Message: fmt.Sprintf("label %q is restricted", corev1.LabelHostname),
	}}
	for _, domain := range k.domains {
		var allowed []string
		for _, key := range k.allowed {
			if prefix, _, _ := strings.Cut(key, "/"); strings.HasSuffix(prefix, domain) {
				allowed = append(allowed, strconv.Quote(key))
			}
		}
		slices.Sort(allowed)
		test := fmt.Sprintf(`!%[1]s.find("^[^/]*").endsWith(%[2]q) || %[1]s in [%[3]s]`, variable, domain, strings.Join(allowed, ", "))
		rules = append(rules, apiextensionsv1.ValidationRule{
			Rule: fmt.Sprintf(format, test), Message: fmt.Sprintf("label domain %q is restricted", domain),
		})
	}
	return rules
}

// edit changes the schema at a dotted path, in which "name[]" stands for a list's items.
func edit(parent *schema, path string, change func(*schema)) {
	step, rest, deeper := strings.Cut(path, ".")
	name, isList := strings.CutSuffix(step, "[]")
	property, found := parent.Properties[name]
	lo.Must0(found, "the generated schema has no field %s", name)
	target := &property
	if isList {
		target = property.Items.Schema
	}
	if deeper {
		edit(target, rest, change)
	} else {
		change(target)
	}
	parent.Properties[name] = property
}

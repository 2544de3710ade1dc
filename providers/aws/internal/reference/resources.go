package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

var typeName = regexp.MustCompile(`^[A-Z]\w*[a-z0-9][A-Z]\w*`)

type schema = apiextensionsv1.JSONSchemaProps

// resourcesPage describes what the program's crds command prints.
func resourcesPage(program *cobra.Command) (*page, error) {
	var printed bytes.Buffer
	program.SetOut(&printed)
	program.SetArgs([]string{"crds"})
	if err := program.Execute(); err != nil {
		return nil, err
	}
	p := newPage("Resources", "The fields of each custom resource. `[]` stands for a list's items. "+
		"A required field is needed only where its parent is given. `dovetail crds` prints the whole schemas.")
	for document := range strings.SplitSeq(strings.TrimPrefix(printed.String(), "---\n"), "\n---\n") {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal([]byte(document), &crd); err != nil {
			return nil, err
		}
		version, _ := lo.Find(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })
		root := version.Schema.OpenAPIV3Schema
		p.paragraph("## " + crd.Spec.Names.Kind)
		p.paragraph(fmt.Sprintf("`%s/%s`, %s. %s", crd.Spec.Group, version.Name, strings.ToLower(string(crd.Spec.Scope))+lo.Ternary(crd.Spec.Scope == "Cluster", "-scoped", ""), prose(root.Description)))
		root.Properties = lo.OmitByKeys(root.Properties, []string{"apiVersion", "kind", "metadata"})
		p.table([]string{"Field", "Type", "Default", "Meaning", "Rules"}, fieldRows("", root))
	}
	return p, nil
}

func fieldRows(prefix string, parent *schema) [][]string {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		inner, path, rules := &field, prefix+name, rulesOf(&field)
		if field.Items != nil {
			inner, path, rules = field.Items.Schema, path+"[]", append(rules, rulesOf(field.Items.Schema)...)
		}
		if slices.Contains(parent.Required, name) {
			rules = append([]string{"required"}, rules...)
		}
		meaning, _, _ := strings.Cut(field.Description, "\n\n")
		// A field without a comment has its type's.
		subject := cmp.Or(typeName.FindString(meaning), name)
		rows = append(rows, []string{code(path), typeOf(inner), code(string(lo.FromPtr(field.Default).Raw)), prose(describe(meaning, subject)), prose(strings.Join(lo.Uniq(rules), "; "))})
		// Conditions have Kubernetes' usual fields.
		if name != "conditions" {
			rows = append(rows, fieldRows(path+".", inner)...)
		}
	}
	return rows
}

func typeOf(s *schema) string {
	switch {
	case s.XIntOrString:
		return "integer or string"
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return "map of " + typeOf(s.AdditionalProperties.Schema)
	case s.Format == "date-time":
		return "time"
	}
	return s.Type
}

func rulesOf(s *schema) []string {
	var rules []string
	if len(s.Enum) > 0 {
		rules = append(rules, "one of "+strings.Join(lo.Map(s.Enum, func(value apiextensionsv1.JSON, _ int) string {
			return code(cmp.Or(strings.Trim(string(value.Raw), `"`), `""`))
		}), ", "))
	}
	// The bounds of a 32-bit number are no news.
	if s.Minimum != nil && *s.Minimum != math.MinInt32 {
		rules = append(rules, fmt.Sprintf("at least %.0f", *s.Minimum))
	}
	if s.Maximum != nil && *s.Maximum != math.MaxInt32 {
		rules = append(rules, fmt.Sprintf("at most %.0f", *s.Maximum))
	}
	if s.MaxItems != nil {
		rules = append(rules, fmt.Sprintf("at most %d items", *s.MaxItems))
	}
	return append(rules, lo.Compact(lo.Map(s.XValidations, func(rule apiextensionsv1.ValidationRule, _ int) string { return rule.Message }))...)
}

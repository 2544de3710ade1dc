package scan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"
	kjson "sigs.k8s.io/json"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

// rule is one that an older API had, beyond its field names.
type rule struct {
	kind, message string
	broken        func(object) bool
}

func both(first, second string) func(object) bool {
	return func(o object) bool { return o.has(first) && o.has(second) }
}

func lacks(path string) func(object) bool { return func(o object) bool { return !o.has(path) } }

const (
	policyField = "spec.disruption.consolidationPolicy"
	afterField  = "spec.disruption.consolidateAfter"
)

var olderRules = []rule{
	{"Provisioner", "spec.provider and spec.providerRef exclude each other", both("spec.provider", "spec.providerRef")},
	{"Provisioner", "spec.consolidation.enabled and spec.ttlSecondsAfterEmpty exclude each other", func(o object) bool {
		enabled, _ := part[bool](o, "spec.consolidation.enabled")
		return enabled && o.has("spec.ttlSecondsAfterEmpty")
	}},
	{"AWSNodeTemplate", "spec.subnetSelector is required", lacks("spec.subnetSelector")},
	{"NodePool", policyField + ": v1beta1 has only WhenEmpty and WhenUnderutilized", func(o object) bool {
		return !slices.Contains([]string{"", "WhenEmpty", "WhenUnderutilized"}, o.text(policyField))
	}},
	{"NodePool", afterField + ": v1beta1 requires it with WhenEmpty", func(o object) bool { return o.text(policyField) == "WhenEmpty" && !o.has(afterField) }},
	{"NodePool", afterField + ": with WhenUnderutilized, v1beta1 allows only Never", func(o object) bool {
		return slices.Contains([]string{"", "WhenUnderutilized"}, o.text(policyField)) && o.has(afterField) && o.text(afterField) != "Never"
	}},
	{"NodePool", "spec.template.spec.nodeClassRef.name is required", lacks("spec.template.spec.nodeClassRef.name")},
	{"EC2NodeClass", "spec.amiFamily is required in v1beta1", lacks("spec.amiFamily")},
	{"EC2NodeClass", "spec.subnetSelectorTerms is required", lacks("spec.subnetSelectorTerms")},
	{"EC2NodeClass", "spec.securityGroupSelectorTerms is required", lacks("spec.securityGroupSelectorTerms")},
	{"EC2NodeClass", "exactly one of spec.role and spec.instanceProfile must be set", func(o object) bool { return o.has("spec.role") == o.has("spec.instanceProfile") }},
}

var olderKinds = map[string]func(object) []string{
	older.CoreAlpha + " Provisioner":       fieldFaults[older.ProvisionerSpec],
	older.CoreAlpha + " Machine":           fieldFaults[older.MachineSpec],
	older.AWSAlpha + " AWSNodeTemplate":    fieldFaults[older.NodeTemplateSpec],
	older.CoreBeta + " " + older.KindPool:  fieldFaults[older.NodePoolSpec],
	older.CoreBeta + " " + older.KindClaim: fieldFaults[older.NodeClaimSpec],
	older.AWSBeta + " " + older.KindClass:  fieldFaults[older.NodeClassSpec],
}

func fieldFaults[Spec any](o object) []string {
	unknown, err := kjson.UnmarshalStrict(lo.Must(json.Marshal(o.Object)), &older.Object[Spec]{})
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// Go's names for embedded structs are no part of the user's path.
		path := lo.Reject(strings.Split(mismatch.Field, "."), func(step string, _ int) bool { return step != "" && unicode.IsUpper(rune(step[0])) })
		return []string{fmt.Sprintf("%s: a %s is not valid here", strings.Join(path, "."), mismatch.Value)}
	}
	return lo.Map(lo.Compact(append(unknown, err)), func(fault error, _ int) string { return fmt.Sprintf("%v in %s", fault, o.GetAPIVersion()) })
}

// olderFaults returns what the alpha or beta API itself would refuse or drop.
func olderFaults(o object) []string {
	var faults []string
	if decode := olderKinds[o.GetAPIVersion()+" "+o.GetKind()]; decode != nil {
		faults = decode(o)
	} else {
		return []string{fmt.Sprintf("%s has no kind %s", o.GetAPIVersion(), o.GetKind())}
	}
	for _, r := range olderRules {
		if r.kind == o.GetKind() && r.broken(o) {
			faults = append(faults, r.message)
		}
	}
	return faults
}

package scan

import (
	"fmt"
	"slices"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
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

// olderFaults returns what the alpha or beta API itself would refuse or drop.
func olderFaults(o object) []string {
	conversion := older.Convert(edit.Of(o.Object), older.Defaults{})
	if conversion == nil {
		return []string{fmt.Sprintf("%s has no kind %s", o.GetAPIVersion(), o.GetKind())}
	}
	faults := conversion.Malformed
	for _, r := range olderRules {
		if r.kind == o.GetKind() && r.broken(o) {
			faults = append(faults, r.message)
		}
	}
	return faults
}

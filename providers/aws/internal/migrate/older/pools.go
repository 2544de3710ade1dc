package older

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
)

const (
	whenUnderutilized = "WhenUnderutilized"
	forcefulExpiry    = "in v1 a node starts to drain when it expires, whatever the budgets say"
)

var (
	nodeSpec   = edit.At("spec.template.spec")
	policyPath = edit.At("spec.disruption.consolidationPolicy")
	afterPath  = edit.At("spec.disruption.consolidateAfter")
	expiryPath = nodeSpec.To("expireAfter")
)

func (c *Conversion) provisioner(p *Object[ProvisionerSpec]) {
	spec := edit.At("spec")
	c.note(Info, nil, "a sync that prunes this Provisioner deletes all its nodes: keep it applied until they are drained")
	for _, key := range []string{"labels", "annotations"} {
		c.Edits.Move(spec.To(key), edit.At("spec.template.metadata", key))
	}
	for _, key := range []string{"requirements", "taints", "startupTaints"} {
		c.Edits.Move(spec.To(key), nodeSpec.To(key))
	}
	c.impliedRequirements(&p.Spec)

	switch inline := spec.To("provider"); {
	case p.Spec.Provider != nil && p.Spec.ProviderRef != nil:
		c.note(Fault, inline, "spec.provider and spec.providerRef exclude each other")
	case p.Spec.Provider != nil:
		c.Provider, c.Class, c.ClassPath = inline, p.Name, nodeSpec.To("nodeClassRef", "name")
		c.Edits.Remove(spec.To("providerRef"))
		c.Edits.Set(nodeSpec.To("nodeClassRef"), v1.NodeClassReference{Group: awsv1.Group, Kind: KindClass, Name: p.Name})
	default:
		c.reference(spec.To("providerRef"), nodeSpec.To("nodeClassRef"), p.Spec.ProviderRef)
	}
	c.Edits.Remove(spec.To("provider"))
	c.takeKubelet(spec.To("kubeletConfiguration"))
	c.Edits.Move(spec.To("limits", "resources"), spec.To("limits"))
	c.Edits.Remove(edit.At("status.lastScaleTime"))

	ttl := spec.To("ttlSecondsUntilExpired")
	c.Edits.Move(ttl, expiryPath)
	if seconds := p.Spec.TTLSecondsUntilExpired; seconds != nil {
		c.Edits.Set(expiryPath, fmt.Sprintf("%ds", *seconds))
		c.note(Info, ttl, forcefulExpiry)
	} else {
		c.Edits.Set(expiryPath, v1.Never)
		c.note(Kept, spec, "expireAfter: Never, since nodes did not expire and v1 defaults to 720h")
	}

	empty := spec.To("ttlSecondsAfterEmpty")
	policy, after := v1.ConsolidationPolicyWhenEmpty, v1.Never
	switch seconds := p.Spec.TTLSecondsAfterEmpty; {
	case seconds != nil && p.Spec.Consolidation.Enabled:
		c.note(Fault, empty, "spec.ttlSecondsAfterEmpty and spec.consolidation.enabled exclude each other")
	case seconds != nil:
		after = v1.Span(fmt.Sprintf("%ds", *seconds))
	case p.Spec.Consolidation.Enabled:
		policy, after = v1.ConsolidationPolicyWhenEmptyOrUnderutilized, "0s"
	default:
		c.note(Kept, spec, "consolidateAfter: Never, since no node was removed and v1 consolidates by default")
	}
	c.Edits.Move(spec.To("consolidation"), spec.To("disruption"))
	c.Edits.Move(spec.To("disruption", "enabled"), policyPath)
	c.Edits.Move(empty, afterPath)
	c.Edits.Set(policyPath, policy)
	c.Edits.Set(afterPath, after)
}

// impliedRequirements writes out what a webhook added to every Provisioner on AWS.
func (c *Conversion) impliedRequirements(spec *ProvisionerSpec) {
	constrained := slices.Concat(lo.Keys(spec.Labels), lo.Map(spec.Requirements, func(r v1.Requirement, _ int) string { return r.Key }))
	in := func(key string, values ...string) v1.Requirement {
		return v1.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
	}
	types := []string{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType, awsv1.LabelInstanceFamily, awsv1.LabelInstanceCategory, awsv1.LabelInstanceGeneration}
	var added []string
	for _, implied := range []struct {
		unless []string
		v1.Requirement
	}{
		{[]string{corev1.LabelOSStable, "beta." + corev1.LabelOSStable}, in(corev1.LabelOSStable, "linux")},
		{[]string{corev1.LabelArchStable, "beta." + corev1.LabelArchStable}, in(corev1.LabelArchStable, "amd64")},
		{[]string{v1.LabelCapacityType}, in(v1.LabelCapacityType, v1.CapacityTypeOnDemand)},
		{types, in(awsv1.LabelInstanceCategory, "c", "m", "r")},
		{types, v1.Requirement{Key: awsv1.LabelInstanceGeneration, Operator: corev1.NodeSelectorOpGt, Values: []string{"2"}}},
	} {
		if !lo.Some(constrained, implied.unless) {
			c.Edits.Append(nodeSpec.To("requirements"), implied.Requirement)
			added = append(added, fmt.Sprintf("%s %s %v", implied.Key, implied.Operator, implied.Values))
		}
	}
	if len(added) > 0 {
		c.note(Kept, edit.At("spec.requirements"), "requirements that a Provisioner got by default and a NodePool does not: %s", strings.Join(added, ", "))
	} else if spec.Requirements == nil {
		c.Edits.Set(nodeSpec.To("requirements"), []v1.Requirement{})
	}
}

func (c *Conversion) machine(m *Object[MachineSpec]) {
	c.reference(edit.At("spec.machineTemplateRef"), edit.At("spec.nodeClassRef"), m.Spec.MachineTemplateRef)
	c.claimSpec(m.Spec.Constraints)
	c.note(Info, nil, "applying this NodeClaim launches a new instance: it does not adopt the Machine's")
}

func (c *Conversion) claim(claim *Object[NodeClaimSpec]) {
	c.reference(edit.At("spec.nodeClassRef"), edit.At("spec.nodeClassRef"), claim.Spec.NodeClassRef)
	c.claimSpec(claim.Spec.Constraints)
}

// claimSpec lets the claim live for ever. A caller that knows its pool sets the pool's expiry.
func (c *Conversion) claimSpec(old Constraints) {
	if old.Requirements == nil {
		c.Edits.Set(edit.At("spec.requirements"), []v1.Requirement{})
	}
	c.takeKubelet(edit.At("spec.kubelet"))
	c.Edits.Set(edit.At("spec.expireAfter"), v1.Never)
}

func (c *Conversion) pool(p *Object[NodePoolSpec]) {
	c.reference(nodeSpec.To("nodeClassRef"), nodeSpec.To("nodeClassRef"), p.Spec.Template.Spec.NodeClassRef)
	c.takeKubelet(nodeSpec.To("kubelet"))
	if len(p.Spec.Template.Spec.Resources.Requests) > 0 {
		c.note(Fault, nodeSpec.To("resources"), "spec.template.spec.resources had to be empty, and v1 has no such field")
	}
	c.Edits.Remove(nodeSpec.To("resources"))

	old, expiry := p.Spec.Disruption, edit.At("spec.disruption.expireAfter")
	c.Edits.Move(expiry, expiryPath)
	if old.ExpireAfter != v1.Never {
		c.note(Info, expiry, "nodes expire after %s; %s", cmp.Or(old.ExpireAfter, "the default 720h"), forcefulExpiry)
	}
	switch old.ConsolidationPolicy {
	case "", whenUnderutilized:
		c.Edits.Set(policyPath, v1.ConsolidationPolicyWhenEmptyOrUnderutilized)
		switch old.ConsolidateAfter {
		case "":
			c.Edits.Set(afterPath, "0s")
		case v1.Never:
			c.note(Kept, afterPath, "consolidateAfter: Never, which Karpenter 1.0's own conversion turned into 0s")
		}
	case v1.ConsolidationPolicyWhenEmpty:
		if old.ConsolidateAfter == "" {
			c.note(Fault, policyPath, "consolidationPolicy WhenEmpty needed a consolidateAfter")
		}
	}
}

func (c *Conversion) reference(from, to edit.Path, old *Reference) {
	c.ClassPath = to.To("name")
	if old == nil {
		c.note(Fault, from, "%s is missing; if this is a patch, convert it by hand", from)
		return
	}
	group, _, versioned := strings.Cut(old.APIVersion, "/")
	if !versioned && !strings.Contains(group, ".") {
		group = awsv1.Group
	}
	kind := cmp.Or(old.Kind, KindClass)
	if kind == "AWSNodeTemplate" {
		group, kind = awsv1.Group, KindClass
	}
	if kind == KindClass {
		c.Class = old.Name
	}
	if !slices.Equal(from, to) {
		c.Edits.Move(from, to)
	}
	c.Edits.Move(to.To("apiVersion"), to.To("group"))
	c.Edits.Set(to.To("group"), group)
	if kind != old.Kind {
		c.Edits.Set(to.To("kind"), kind)
	}
}

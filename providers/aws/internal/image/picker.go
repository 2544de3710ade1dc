// Package image resolves a class's image terms, and picks the image for an instance type.
package image

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/requirements"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// Picker chooses among the images of a class's status.
type Picker []candidate

type candidate struct {
	id    string
	needs requirements.Set
}

// NewPicker returns a Picker that prefers earlier images.
func NewPicker(images []awsv1.AMI) Picker {
	picker := make(Picker, len(images))
	for i, image := range images {
		needs := lo.Map(image.Requirements, func(r corev1.NodeSelectorRequirement, _ int) v1.Requirement {
			return v1.Requirement{Key: r.Key, Operator: r.Operator, Values: r.Values}
		})
		picker[i] = candidate{image.ID, requirements.FromAPI(needs, nil)}
	}
	return picker
}

// Pick returns the ID of the image for an instance type with these labels, or "" if none suits it.
func (p Picker) Pick(labels map[string]string) string {
	for _, c := range p {
		if c.needs.Matches(labels) {
			return c.id
		}
	}
	return ""
}

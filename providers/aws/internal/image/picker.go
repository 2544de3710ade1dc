// Package image resolves a class's image terms, and picks the image for an instance type.
package image

import (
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
		picker[i] = candidate{image.ID, requirements.Set{}}
		for _, r := range image.Requirements {
			picker[i].needs.Add(r.Key, requirements.New(r.Operator, r.Values...))
		}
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

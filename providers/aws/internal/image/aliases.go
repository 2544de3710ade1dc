package image

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// variant is one of the images that an alias stands for.
type variant struct {
	parameter string
	needs     []corev1.NodeSelectorRequirement
}

// aliases gives each family's variants for a Kubernetes version and a release.
var aliases = map[string]func(version, release string) []variant{"al2023": al2023}

// SupportsAlias reports whether Resolve knows the images of an alias's family.
func SupportsAlias(name string) bool { return aliases[name] != nil }

var hardware = map[string][]corev1.NodeSelectorRequirement{
	"standard": {
		{Key: awsv1.LabelInstanceGPUCount, Operator: corev1.NodeSelectorOpDoesNotExist},
		{Key: awsv1.LabelInstanceAcceleratorCount, Operator: corev1.NodeSelectorOpDoesNotExist},
	},
	"nvidia": {{Key: awsv1.LabelInstanceGPUCount, Operator: corev1.NodeSelectorOpExists}},
	"neuron": {{Key: awsv1.LabelInstanceAcceleratorCount, Operator: corev1.NodeSelectorOpExists}},
}

func al2023(version, release string) []variant {
	var variants []variant
	for _, build := range []struct{ architecture, hardware string }{
		{"x86_64", "standard"}, {"x86_64", "nvidia"}, {"x86_64", "neuron"}, {"arm64", "standard"}, {"arm64", "nvidia"},
	} {
		name := "recommended"
		if release != "latest" {
			name = fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-%s", build.architecture, build.hardware, version, release)
		}
		variants = append(variants, variant{
			fmt.Sprintf("/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/%s/%s/image_id", version, build.architecture, build.hardware, name),
			hardware[build.hardware],
		})
	}
	return variants
}

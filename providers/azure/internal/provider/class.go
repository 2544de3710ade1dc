package provider

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
)

func specOf(class cloudprovider.NodeClass) *v1beta1.AKSNodeClassSpec {
	return &class.(*v1beta1.AKSNodeClass).Spec
}

// refusal says why the class launches nothing, or is nil.
func refusal(spec *v1beta1.AKSNodeClassSpec) error {
	kubelet, fips, trusted := lo.FromPtr(spec.Kubelet), spec.FIPSMode == "FIPS", spec.Security.TrustedLaunch != v1beta1.TrustedLaunch{}
	switch {
	case spec.LinuxOSConfig != nil:
		return errors.New("spec.linuxOSConfig is not supported")
	case spec.LocalDNS != nil:
		return errors.New("spec.localDNS is not supported")
	case fips && (spec.ImageFamily == "Ubuntu2404" || spec.ImageFamily == "Ubuntu2204" && !trusted || spec.ImageFamily == "AzureLinux" && trusted):
		return fmt.Errorf("spec.fipsMode: there is no such image of %s %s trusted launch", spec.ImageFamily, lo.Ternary(trusted, "with", "without"))
	case lo.FromPtrOr(kubelet.ImageGCHighThresholdPercent, 101) <= lo.FromPtrOr(kubelet.ImageGCLowThresholdPercent, -1):
		return errors.New("spec.kubelet.imageGCHighThresholdPercent must be above imageGCLowThresholdPercent")
	}
	return checkTags("spec.tags", spec.Tags)
}

func checkTags(field string, tags map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if len(key) > 512 || len(tags[key]) > 256 || strings.ContainsAny(key, `<>%&\?`) {
			return fmt.Errorf(`%s: the tag %.60q must have a key of at most 512 characters without <>%%&\?, and a value of at most 256`, field, key)
		}
	}
	return nil
}

// validateClass decides a class's Ready condition. AKS picks the image, so there is nothing to look up.
func validateClass(class *v1beta1.AKSNodeClass) error { return refusal(&class.Spec) }

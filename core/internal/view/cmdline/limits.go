package cmdline

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
)

// parseLimits reads a list such as "cpu=1000, memory=4Ti".
func parseLimits(text string) (corev1.ResourceList, error) {
	limits := corev1.ResourceList{}
	for _, pair := range SplitList(text) {
		name, figure, _ := strings.Cut(pair, "=")
		name, figure = strings.TrimSpace(name), strings.TrimSpace(figure)
		amount, err := decoding.ParseQuantity(figure)
		if err != nil || amount.Sign() < 0 || len(validation.IsQualifiedName(name)) > 0 {
			return nil, fmt.Errorf("--cluster-limits has %q; each entry must be a resource and a quantity of 0 or more, such as cpu=1000 or memory=4Ti", pair)
		}
		if _, repeated := limits[corev1.ResourceName(name)]; repeated {
			return nil, fmt.Errorf("--cluster-limits has %s twice", name)
		}
		limits[corev1.ResourceName(name)] = amount
	}
	return limits, nil
}

// SplitList returns the entries of a list with commas. Blank ones, which charts leave, are passed over.
func SplitList(text string) []string {
	return lo.Compact(lo.Map(strings.Split(text, ","), func(item string, _ int) string { return strings.TrimSpace(item) }))
}

// Package amount parses the quantities and percentages that a class holds as text.
package amount

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// The class's schema admits 1e-999999999, on which Kubernetes' parser never returns.
var short = regexp.MustCompile(`^\+?[0-9.]{1,40}([a-zA-Z]{0,2}|[eE][+-]?[0-9]{1,3})$`)

// Parse returns a quantity from 0 to 1Pi, so that no sum of a few overflows.
func Parse(text string) (resource.Quantity, error) {
	if short.MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.CmpInt64(1<<50) <= 0 {
			return quantity, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.60q must be a quantity from 0 to 1Pi", text)
}

// Percent returns the figure of an eviction threshold such as "7.5%", from 0 to 100.
func Percent(text string) (float64, error) {
	figure, hasSign := strings.CutSuffix(text, "%")
	if percent, err := strconv.ParseFloat(figure, 64); hasSign && err == nil && percent >= 0 && percent <= 100 {
		return percent, nil
	}
	return 0, fmt.Errorf("%.60q must be a percentage from 0 to 100", text)
}

package model

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Resources are amounts as kube-scheduler counts them: CPU in thousandths, the rest in whole units.
type Resources map[corev1.ResourceName]int64

// MaxAmount is where amounts and their sums stop growing, so that none overflows.
// It is 64 PiB.
const MaxAmount = int64(1) << 56

// ResourcesOf converts quantities, rounding up. Amounts are kept within 0 and MaxAmount.
func ResourcesOf(list corev1.ResourceList) Resources {
	out := make(Resources, len(list))
	for name, quantity := range list {
		out[name] = Amount(name, quantity)
	}
	return out
}

// Amount converts one quantity as ResourcesOf does.
func Amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	scale, unit := resource.Scale(0), 1.0
	if name == corev1.ResourceCPU {
		scale, unit = resource.Milli, 1000
	}
	switch {
	case quantity.Sign() <= 0:
		return 0
	case quantity.AsApproximateFloat64()*unit >= float64(MaxAmount):
		return MaxAmount
	}
	return quantity.ScaledValue(scale)
}

// Quantity is the inverse of Amount.
func Quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case name == corev1.ResourceMemory, name == corev1.ResourceEphemeralStorage,
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}

// Add adds other, times over.
func (r Resources) Add(other Resources, times int) {
	for name, amount := range other {
		if times > 0 && amount > MaxAmount/int64(times) {
			r[name] = MaxAmount
		} else {
			r[name] = min(r[name]+amount*int64(times), MaxAmount)
		}
	}
}

// List converts back to quantities.
func (r Resources) List() corev1.ResourceList {
	out := make(corev1.ResourceList, len(r))
	for name, amount := range r {
		out[name] = Quantity(name, amount)
	}
	return out
}

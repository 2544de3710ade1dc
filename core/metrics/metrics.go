// Package metrics lets a provider add to the controller's /metrics. Call the constructors from
// package variables: a name can be declared only once in a process.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
)

// Counter declares a counter.
func Counter(name, help string, labels ...string) *prometheus.CounterVec {
	return metrics.Counter(name, help, labels...)
}

// Gauge declares a gauge.
func Gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return metrics.Gauge(name, help, labels...)
}

// Histogram declares a histogram. Without buckets, it is of durations from 5 ms to 10 minutes.
func Histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return metrics.Histogram(name, help, buckets, labels...)
}

// Disrupting says why the provider is about to delete the claim. The reason, in snake case,
// labels karpenter_nodeclaims_disrupted_total once the deletion is seen.
//
// Deprecated: implement cloudprovider.Interrupter, and let core delete the claim.
func Disrupting(claim *v1.NodeClaim, reason string) { metrics.Disrupting(claim, reason) }

// Family describes a metric, for a reference page.
type Family struct {
	Name, Help string
	// Type is counter, gauge, histogram or summary.
	Type   string
	Labels []string
	// Detail is set for those that --disable-cluster-state-observability drops.
	Detail bool
}

// Declared returns the metrics of core and of the provider.
func Declared() []Family {
	var families []Family
	for _, family := range metrics.Declared() {
		families = append(families, Family(*family))
	}
	return families
}

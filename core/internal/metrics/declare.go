// Package metrics declares what the controller exports to Prometheus. Each declaration is also a
// row of the reference page.
//
// Counters and histograms belong to the process, as controller-runtime's do. Gauges of the
// cluster's state are only named here: the monitor works them out for each scrape.
package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Family describes a metric.
type Family struct {
	Name, Help string
	// Type is counter, gauge, histogram or summary.
	Type   string
	Labels []string
	// Detail is set for those that --disable-cluster-state-observability drops.
	Detail bool
}

// declared is written only while package variables are initialized.
var declared []*Family

// Declared returns every metric of the packages that are linked in.
func Declared() []*Family { return slices.Clone(declared) }

func declare(kind, name, help string, labels []string) *Family {
	family := &Family{Name: name, Help: help, Type: kind, Labels: labels}
	declared = append(declared, family)
	return family
}

// Counter declares and registers a counter. Like the other constructors, it is for package variables.
func Counter(name, help string, labels ...string) *prometheus.CounterVec {
	declare("counter", name, help, labels)
	return promauto.With(crmetrics.Registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// Gauge declares and registers a gauge that its owner sets.
func Gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	declare("gauge", name, help, labels)
	return promauto.With(crmetrics.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

// Histogram declares and registers a histogram. Without buckets, it is of durations from 5 ms to 10 minutes.
func Histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	declare("histogram", name, help, labels)
	if buckets == nil {
		buckets = DurationBuckets
	}
	return promauto.With(crmetrics.Registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
}

// DurationBuckets are in seconds.
var DurationBuckets = []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 150, 300, 450, 600}

func summary(name, help string, labels ...string) *prometheus.SummaryVec {
	declare("summary", name, help, labels)
	quantiles := map[float64]float64{0: 0, 0.5: 0.05, 0.9: 0.01, 0.99: 0.001, 1: 0}
	return promauto.With(crmetrics.Registry).NewSummaryVec(prometheus.SummaryOpts{Name: name, Help: help, Objectives: quantiles}, labels)
}

// state declares a gauge that is worked out for each scrape.
func state(name, help string, labels ...string) *Family { return declare("gauge", name, help, labels) }

// detail marks the metric that its argument has just declared.
func detail[T any](metric T) T {
	declared[len(declared)-1].Detail = true
	return metric
}

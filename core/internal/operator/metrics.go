package operator

import (
	"errors"
	"net/http"
	"net/http/pprof"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/monitor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
)

// addMonitor adds the metrics of the view, and the server.
func addMonitor(mgr manager.Manager, opts *Options, provider Provider, view *cluster.Cluster, policy fit.Policy) (*monitor.Monitor, error) {
	class, err := apiutil.GVKForObject(provider.NodeClass, mgr.GetScheme())
	if err != nil {
		return nil, err
	}
	watcher := monitor.New(monitor.Config{View: view, ClassKind: class.GroupKind(), Policy: policy, Detail: !opts.DisableClusterStateObservability})
	return watcher, errors.Join(mgr.Add(watcher), serveMetrics(mgr, opts, watcher))
}

// serveMetrics serves the process's registry, and then the state's gauges, on every replica.
// controller-runtime's server cannot take a second source.
func serveMetrics(mgr manager.Manager, opts *Options, state ...prometheus.Gatherer) error {
	if opts.MetricsPort == 0 {
		return nil
	}
	// An observer's would show as a second version on Karpenter's dashboards.
	if !opts.ObserveOnly {
		metrics.BuildInfo.WithLabelValues(opts.Version, runtime.Version(), runtime.GOARCH, opts.Commit).Set(1)
	}
	// prometheus.Gatherers would hash and sort every series again, though the sources share no name.
	all := prometheus.GathererFunc(func() (families []*dto.MetricFamily, err error) {
		for _, source := range append([]prometheus.Gatherer{crmetrics.Registry}, state...) {
			more, err := source.Gather()
			if err != nil {
				return nil, err
			}
			families = append(families, more...)
		}
		return families, nil
	})
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(all, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	if opts.EnableProfiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mgr.Add(&manager.Server{
		Name: "metrics", ShutdownTimeout: new(5 * time.Second),
		Server: &http.Server{Addr: opts.address(opts.MetricsPort), Handler: mux, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute},
	})
}

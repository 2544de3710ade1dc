package operator

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/handback"
)

const (
	handedBack    = "the cluster has been handed back, so this controller does nothing; `dovetail handback --cancel` lets it take over"
	handbackRetry = 2 * time.Second
)

// standAside returns once the cluster is not handed back, or ctx ends. Until then the process is
// alive but not ready, so that a rollout does not end Karpenter's pods in favour of idle ones.
func standAside(ctx context.Context, restConfig *rest.Config, opts *Options) error {
	reader, err := client.New(restConfig, client.Options{})
	if err != nil {
		return fmt.Errorf("setting up the controller for %s: %w", restConfig.Host, err)
	}
	_, marked, err := handback.Since(ctx, reader)
	if err != nil {
		return fmt.Errorf("reaching the API server at %s: %w", restConfig.Host, err)
	} else if !marked {
		return nil
	}
	if opts.HealthProbePort != 0 {
		probes := http.NewServeMux()
		probes.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) })
		probes.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, handedBack, http.StatusServiceUnavailable) })
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", opts.address(opts.HealthProbePort))
		if err != nil {
			return fmt.Errorf("serving the probes: %w", err)
		}
		server := &http.Server{Handler: probes, ReadHeaderTimeout: time.Minute}
		go func() { _ = server.Serve(listener) }()
		defer listener.Close()
		defer server.Close()
	}
	reminders := rate.Sometimes{Interval: time.Minute}
	for (marked || err != nil) && controllers.Sleep(ctx, handbackRetry) {
		reminders.Do(func() { log.FromContext(ctx).Error(err, handedBack) })
		_, marked, err = handback.Since(ctx, reader)
	}
	return nil
}

// runUntilHandback runs the manager. A handback stops it, which frees the Lease once every
// controller has ended. The process that is started in its place stands aside.
func runUntilHandback(ctx context.Context, mgr manager.Manager) error {
	life, stop := context.WithCancel(ctx)
	defer stop()
	err := mgr.Add(onEveryReplica(func(ctx context.Context) error {
		for controllers.Sleep(ctx, handback.Poll) {
			if _, marked, _ := handback.Since(ctx, mgr.GetCache()); marked {
				mgr.GetLogger().Info("stopping", "why", "the cluster has been handed back")
				stop()
				break
			}
		}
		return nil
	}))
	if err != nil {
		return err
	}
	return mgr.Start(life)
}

package operator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers"
	"github.com/dovetail-autoscaler/dovetail/core/internal/handback"
	"github.com/dovetail-autoscaler/dovetail/core/internal/tolerant"
)

const (
	handedBack    = "the cluster has been handed back; `dovetail handback --cancel` lets this controller take over"
	handbackRetry = 2 * time.Second
)

// standAside returns once the cluster is neither handed back nor a rival's, or ctx ends. Until then the
// process is alive but not ready, so that a rollout does not end Karpenter's pods in favour of idle ones.
func standAside(ctx context.Context, restConfig *rest.Config, opts *Options) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme)); err != nil {
		return fmt.Errorf("registering API types: %w", err)
	}
	restConfig = rest.CopyConfig(restConfig)
	restConfig.Wrap(tolerant.Transport(scheme))
	reader, err := client.New(restConfig, client.Options{Scheme: scheme})
	if err != nil {
		return fmt.Errorf("setting up the controller for %s: %w", restConfig.Host, err)
	}
	others := &rivals{live: reader, pools: reader, opts: opts}
	why, err := obstacle(ctx, reader, others.atStart)
	if err != nil {
		return fmt.Errorf("reaching the API server at %s: %w", restConfig.Host, err)
	} else if why == "" {
		return nil
	}
	if opts.HealthProbePort != 0 {
		probes := http.NewServeMux()
		probes.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) })
		probes.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "standing aside; the log says why", http.StatusServiceUnavailable)
		})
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
	for why != "" || err != nil {
		reminders.Do(func() { log.FromContext(ctx).Error(err, "standing aside", "why", why) })
		if !controllers.Sleep(ctx, handbackRetry) {
			break
		}
		why, err = obstacle(ctx, reader, others.atStart)
	}
	return nil
}

// obstacle returns why the controller must not act, or "".
func obstacle(ctx context.Context, reader client.Reader, rival func(context.Context) (string, error)) (string, error) {
	if _, marked, err := handback.Since(ctx, reader); marked || err != nil {
		return lo.Ternary(marked, handedBack, ""), err
	}
	return rival(ctx)
}

// runUntilHandback runs the manager. A handback or a rival stops it, which frees the Lease once every
// controller has ended. The process that is started in its place stands aside.
func runUntilHandback(ctx context.Context, mgr manager.Manager, opts *Options) error {
	others := &rivals{live: mgr.GetAPIReader(), pools: mgr.GetCache(), opts: opts}
	life, stop := context.WithCancel(ctx)
	defer stop()
	err := mgr.Add(onEveryReplica(func(ctx context.Context) error {
		for controllers.Sleep(ctx, handback.Poll) {
			if why, _ := obstacle(ctx, mgr.GetCache(), others.whileRunning); why != "" {
				mgr.GetLogger().Info("stopping", "why", why)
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

package inplace

import (
	"context"
	"time"

	"k8s.io/client-go/tools/leaderelection"
)

// The Lease is held on the controller's own terms.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	leaseRetry    = time.Second
)

// holdingLease runs work once no controller holds the Lease, and releases it only after work has returned.
func (m *Migration) holdingLease(ctx context.Context, work func(context.Context) error) error {
	leading, holders := make(chan context.Context, 1), make(chan string, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: m.Lease, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: leaseRetry, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { leading <- held },
			OnStoppedLeading: func() {},
			OnNewLeader: func(holder string) {
				select {
				case holders <- holder:
				default:
				}
			},
		},
	})
	if err != nil {
		return err
	}
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(election)
	}()
	defer func() {
		resign()
		<-ended
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case holder := <-holders:
			if holder != "" && holder != m.Lease.Identity() {
				m.say("Waiting for %s to give up the Lease %s. If that is Karpenter, scale it to zero.", holder, m.Lease.Describe())
			}
		case held := <-leading:
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(held, cancel)()
			return work(ctx)
		}
	}
}

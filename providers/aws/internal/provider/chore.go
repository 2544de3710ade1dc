package provider

import (
	"context"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const choreRetry = 5 * time.Minute

// chore is work that the manager repeats, sooner after a failure.
type chore struct {
	run        func(context.Context) error
	every      time.Duration
	leaderOnly bool
	// atOnce starts with a run, not with a wait.
	atOnce bool
	// failed says whether the last run did.
	failed bool
}

func (c chore) NeedLeaderElection() bool { return c.leaderOnly }

func (c chore) Start(ctx context.Context) error {
	for ; ; c.atOnce = false {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(lo.If(c.atOnce, time.Duration(0)).ElseIf(c.failed, choreRetry).Else(c.every)):
		}
		err := c.run(ctx)
		if c.failed = err != nil; c.failed && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Periodic work failed and will be tried again", "in", choreRetry)
		}
	}
}

package provider

import (
	"cmp"
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// choreRetry is how soon a failed reading of types or prices, or a failed sweep of templates, is repeated.
const choreRetry = 5 * time.Minute

// chore is work that is repeated until the context ends.
type chore struct {
	run func(context.Context) error
	// first is the wait before the first run. retry, if set, replaces every after a failure.
	first, every, retry time.Duration
	everyReplica        bool
}

func (c chore) NeedLeaderElection() bool { return !c.everyReplica }

func (c chore) Start(ctx context.Context) error {
	for delay := c.first; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
		delay = c.every
		if err := c.run(ctx); err != nil && ctx.Err() == nil {
			delay = cmp.Or(c.retry, c.every)
			log.FromContext(ctx).Error(err, "Periodic work failed and will be tried again", "in", delay)
		}
	}
}

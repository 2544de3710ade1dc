package provider

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const choreRetry = 5 * time.Minute

// chore is work that the manager repeats, sooner after a failure.
type chore struct {
	run        func(context.Context) error
	every      time.Duration
	leaderOnly bool
	// atOnce starts with a run, not with a wait.
	atOnce bool
	// failed says whether the run at start-up did.
	failed bool
}

func (c chore) NeedLeaderElection() bool { return c.leaderOnly }

func (c chore) Start(ctx context.Context) error {
	delay := c.every
	if c.atOnce {
		delay = 0
	} else if c.failed {
		delay = choreRetry
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
		delay = c.every
		if err := c.run(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Periodic work failed and will be tried again", "in", choreRetry)
			delay = choreRetry
		}
	}
}

// polling has the leader repeat the poll.
func polling(poll func(context.Context) error, every time.Duration) manager.RunnableFunc {
	return func(ctx context.Context) error {
		repeat(ctx, every, poll)
		return nil
	}
}

// repeat polls at once, and then at a steady pace whatever fails, until ctx ends.
func repeat(ctx context.Context, every time.Duration, poll func(context.Context) error) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := poll(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Periodic work failed and will be tried again", "in", every)
		}
	}, every)
}

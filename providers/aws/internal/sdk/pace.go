package sdk

import (
	"context"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// quotaShare leaves some of each bucket to the account's other callers.
const quotaShare = 0.9

// quota returns the size and refill rate of an action's token bucket. EC2's are the documented
// defaults. The other services' limits vary, and we need very little of them.
func quota(service, action string) (burst, perSecond float64) {
	switch {
	case service == "SQS":
		return 1000, 300
	case service != "EC2":
		return 40, 10
	case strings.HasPrefix(action, "Describe"):
		return 100, 20
	case action == "CreateTags":
		return 100, 10
	case action == "TerminateInstances":
		return 100, 5
	case action == "RunInstances":
		return 5, 2
	}
	return 50, 5
}

// Pace keeps the clients made from cfg, all together and retries included, within each action's quota.
func Pace(cfg *aws.Config) {
	var mu sync.Mutex
	buckets := map[[2]string]*rate.Limiter{}
	bucket := func(service, action string) *rate.Limiter {
		mu.Lock()
		defer mu.Unlock()
		key := [2]string{service, action}
		if buckets[key] == nil {
			burst, perSecond := quota(service, action)
			buckets[key] = rate.NewLimiter(rate.Limit(perSecond*quotaShare), int(burst*quotaShare))
		}
		return buckets[key]
	}
	wait := middleware.FinalizeMiddlewareFunc("Pace", func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		middleware.FinalizeOutput, middleware.Metadata, error,
	) {
		if err := bucket(awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)).Wait(ctx); err != nil {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, err
		}
		return next.HandleFinalize(ctx, in)
	})
	cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error { return stack.Finalize.Add(wait, middleware.After) })
}

// Package sdk configures the AWS SDK, and holds what its callers share: filters and error codes.
package sdk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	maxAttempts    = 6
	attemptTimeout = time.Minute
)

// LoadConfig follows the SDK's default chain. Each client made from the result slows down
// by itself when it is throttled, so calls with separate quotas should have separate clients.
func LoadConfig(ctx context.Context) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithAppID("dovetail"),
		// The SDK's own logger writes plain text among our structured lines.
		config.WithLogger(logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
			log.FromContext(ctx).V(1).Info("AWS SDK: " + fmt.Sprintf(format, args...))
		})),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(attemptTimeout)),
		config.WithRetryer(func() aws.Retryer {
			return retry.NewAdaptiveMode(func(o *retry.AdaptiveModeOptions) {
				o.StandardOptions = append(o.StandardOptions, func(o *retry.StandardOptions) {
					o.MaxAttempts = maxAttempts
					// The default retry budget would be spent by one throttled burst of launches.
					o.RateLimiter = ratelimit.None
				})
			})
		}))
	if err != nil {
		return cfg, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		if cfg.Region, err = regionOfInstance(ctx, cfg); err != nil {
			return cfg, err
		}
	}
	return cfg, nil
}

// Code returns the error code that AWS answered with, or "" if it gave none.
func Code(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// IsDenial reports whether IAM refused the call.
func IsDenial(err error) bool {
	return slices.Contains([]string{"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"}, Code(err))
}

// Filter matches any of the values.
func Filter(name string, values ...string) types.Filter {
	return types.Filter{Name: aws.String(name), Values: values}
}

// Selector returns the filters of one selector term. Empty fields are left out.
func Selector(tags, fields map[string]string) []types.Filter {
	var filters []types.Filter
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != "" {
			filters = append(filters, Filter(name, fields[name]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if tags[key] == "*" {
			filters = append(filters, Filter("tag-key", key))
		} else {
			filters = append(filters, Filter("tag:"+key, tags[key]))
		}
	}
	return filters
}

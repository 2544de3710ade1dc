package sdk

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
)

// Measure counts and times the calls of the clients made from cfg, and each of their attempts.
func Measure(cfg *aws.Config) {
	// The SDK builds a stack for each call, so the two halves can share these variables.
	cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error {
		attempts, status := 0, 0
		labels := func(ctx context.Context) []string {
			return []string{awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx), strconv.Itoa(status)}
		}
		call := middleware.InitializeMiddlewareFunc("MeasureCall", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
			middleware.InitializeOutput, middleware.Metadata, error,
		) {
			began := time.Now()
			out, metadata, err := next.HandleInitialize(ctx, in)
			metrics.Requests.WithLabelValues(labels(ctx)...).Inc()
			metrics.RequestDuration.WithLabelValues(labels(ctx)...).Observe(time.Since(began).Seconds())
			metrics.Retries.WithLabelValues(labels(ctx)...).Observe(float64(max(attempts-1, 0)))
			return out, metadata, err
		})
		attempt := middleware.DeserializeMiddlewareFunc("MeasureAttempt", func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
			middleware.DeserializeOutput, middleware.Metadata, error,
		) {
			began := time.Now()
			out, metadata, err := next.HandleDeserialize(ctx, in)
			attempts, status = attempts+1, 0
			if response, ok := out.RawResponse.(*smithyhttp.Response); ok && response.Response != nil {
				status = response.StatusCode
			}
			metrics.Attempts.WithLabelValues(labels(ctx)...).Inc()
			metrics.AttemptDuration.WithLabelValues(labels(ctx)...).Observe(time.Since(began).Seconds())
			return out, metadata, err
		})
		if err := stack.Initialize.Add(call, middleware.After); err != nil {
			return err
		}
		return stack.Deserialize.Add(attempt, middleware.After)
	})
}

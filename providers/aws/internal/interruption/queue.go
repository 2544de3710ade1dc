package interruption

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
)

const (
	// readers let a storm of warnings be heard forty at a time.
	readers     = 4
	waitSeconds = 20
	// hiddenSeconds is how soon a message that could not be acted on comes again.
	hiddenSeconds = 20
	retryAfter    = 10 * time.Second
)

// SQS is the part of SQS that the standard IAM policy allows.
type SQS interface {
	GetQueueUrl(context.Context, *sqs.GetQueueUrlInput, ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error)
	ReceiveMessage(context.Context, *sqs.ReceiveMessageInput, ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error)
	DeleteMessage(context.Context, *sqs.DeleteMessageInput, ...func(*sqs.Options)) (*sqs.DeleteMessageOutput, error)
}

// Queue reads interruption messages. It deletes those about other instances too, so it cannot be shared.
type Queue struct {
	API     SQS
	Name    string
	Handler *Handler
}

// Watch reads until ctx ends. A queue that is missing or forbidden is logged and asked for again.
func (q *Queue) Watch(ctx context.Context, report cloudprovider.ReportFunc) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := q.listen(ctx, report); ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Interruptions are not being heard", "queue", q.Name)
		}
	}, retryAfter)
}

// listen returns the first failure to read.
func (q *Queue) listen(ctx context.Context, report cloudprovider.ReportFunc) error {
	queue, err := q.API.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.Name})
	if err != nil {
		return fmt.Errorf("finding the queue: %w", err)
	}
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group sync.WaitGroup
	for range readers {
		group.Go(func() {
			for reading.Err() == nil {
				got, err := q.API.ReceiveMessage(reading, &sqs.ReceiveMessageInput{
					QueueUrl: queue.QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: waitSeconds, VisibilityTimeout: hiddenSeconds,
				})
				if err != nil {
					stop(fmt.Errorf("receiving messages: %w", err))
					return
				}
				parallel.ForEach(got.Messages, func(message types.Message, _ int) {
					if err := q.consume(ctx, queue.QueueUrl, message, report); err != nil && ctx.Err() == nil && !errors.Is(err, errTooEarly) {
						log.FromContext(ctx).Error(err, "An interruption message will be read again", "messageID", aws.ToString(message.MessageId))
					}
				})
			}
		})
	}
	group.Wait()
	return context.Cause(reading)
}

// consume deletes a message only once all that it asks is done.
func (q *Queue) consume(ctx context.Context, url *string, message types.Message, report cloudprovider.ReportFunc) error {
	ctx, cancel := context.WithTimeout(ctx, hiddenSeconds*time.Second)
	defer cancel()
	notices, err := parse(aws.ToString(message.Body))
	if err != nil {
		log.FromContext(ctx).Info("Discarding an unreadable interruption message", "messageID", aws.ToString(message.MessageId), "cause", err.Error())
	}
	first := lo.FirstOrEmpty(notices)
	metrics.MessagesReceived.WithLabelValues(cmp.Or(string(first.kind), "no_op")).Inc()
	var failures []error
	for _, n := range notices {
		news, err := q.Handler.prepare(ctx, n)
		failures = append(failures, err, report(ctx, news...))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if !first.time.IsZero() {
		metrics.MessageAge.WithLabelValues().Observe(max(q.Handler.Clock.Since(first.time).Seconds(), 0))
	}
	if _, err := q.API.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: message.ReceiptHandle}); err != nil {
		return fmt.Errorf("deleting the message: %w", err)
	}
	metrics.MessagesDeleted.WithLabelValues().Inc()
	return nil
}

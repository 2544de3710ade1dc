package sdk_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

var _ = It("A call that is throttled twice counts as one request and three attempts", func(ctx context.Context) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) <= 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write([]byte("{}"))
	}))
	defer server.Close()
	cfg := aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{},
		Retryer: func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) },
	}
	sdk.Measure(&cfg)
	Expect(sqs.NewFromConfig(cfg).GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("queue")})).Error().To(Succeed())

	read := func(metric prometheus.Metric) *dto.Metric {
		value := &dto.Metric{}
		Expect(metric.Write(value)).To(Succeed())
		return value
	}
	Expect(read(metrics.Requests.WithLabelValues("SQS", "GetQueueUrl", "200")).GetCounter().GetValue()).To(Equal(1.0))
	Expect(read(metrics.Attempts.WithLabelValues("SQS", "GetQueueUrl", "200")).GetCounter().GetValue()).To(Equal(1.0))
	Expect(read(metrics.Attempts.WithLabelValues("SQS", "GetQueueUrl", "503")).GetCounter().GetValue()).To(Equal(2.0))
	Expect(read(metrics.Retries.WithLabelValues("SQS", "GetQueueUrl", "200").(prometheus.Metric)).GetHistogram().GetSampleSum()).To(Equal(2.0))

	call := read(metrics.RequestDuration.WithLabelValues("SQS", "GetQueueUrl", "200").(prometheus.Metric)).GetHistogram()
	refused := read(metrics.AttemptDuration.WithLabelValues("SQS", "GetQueueUrl", "503").(prometheus.Metric)).GetHistogram()
	Expect([]uint64{call.GetSampleCount(), refused.GetSampleCount()}).To(Equal([]uint64{1, 2}))
	Expect(refused.GetSampleSum()).To(And(BeNumerically(">", 0), BeNumerically("<", call.GetSampleSum())), "a call's time covers its attempts")
})

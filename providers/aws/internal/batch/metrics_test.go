package batch_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/batch"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
)

var _ = It("A batch is timed from its first member until it is sent", func(ctx context.Context) {
	limits := batch.Limits{Name: "timed", Idle: 20 * time.Millisecond, Longest: time.Hour, Size: 2, InFlight: 1}
	var waited dto.Metric
	b := batch.New(limits, func(context.Context, []int) []batch.Result[int] {
		return batch.Same(1, 0, metrics.BatchTime.WithLabelValues(limits.Name).(prometheus.Metric).Write(&waited))
	})
	Expect(b.Do(ctx, "", 1)).Error().To(Succeed())
	Expect(waited.GetHistogram()).To(And(HaveField("GetSampleCount()", BeEquivalentTo(1)), HaveField("GetSampleSum()", BeNumerically(">=", limits.Idle.Seconds()))))
})

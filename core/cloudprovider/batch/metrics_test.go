package batch

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

var _ = It("A batch is timed from its first member until it is sent", func(ctx context.Context) {
	limits := Limits{Name: "timed", Idle: 20 * time.Millisecond, Timeout: time.Hour, Size: 2, InFlight: 1}
	var waited dto.Metric
	b := New(limits, func(context.Context, []int) []Result[int] {
		return Same(1, 0, batchTime.WithLabelValues(limits.Name).(prometheus.Metric).Write(&waited))
	})
	Expect(b.Do(ctx, "", 1)).Error().To(Succeed())
	Expect(waited.GetHistogram()).To(And(HaveField("GetSampleCount()", BeEquivalentTo(1)), HaveField("GetSampleSum()", BeNumerically(">=", limits.Idle.Seconds()))))
})

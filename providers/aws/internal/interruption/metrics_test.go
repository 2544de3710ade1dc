package interruption_test

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
)

func count(counter *prometheus.CounterVec, label string) float64 {
	GinkgoHelper()
	var metric dto.Metric
	Expect(counter.WithLabelValues(label).Write(&metric)).To(Succeed())
	return metric.GetCounter().GetValue()
}

var _ = DescribeTable("A node that is replaced for its status is counted when core removes it,",
	func(ctx context.Context, status types.InstanceStatus, category string) {
		metrics.Unhealthy.Reset()
		w := newWorld()
		status.InstanceId = new("i-1")
		w.statuses = []types.InstanceStatus{status}
		Expect(w.poll(ctx)).To(Succeed())
		Expect(count(metrics.Unhealthy, category)).To(BeZero())
		w.reported()[0].OnRemoval()
		Expect(count(metrics.Unhealthy, category)).To(Equal(1.0))
	},
	EntryDescription("under %[2]s"),
	Entry(nil, types.InstanceStatus{InstanceStatus: failing(time.Hour)}, "InstanceStatus"),
	Entry(nil, types.InstanceStatus{SystemStatus: failing(time.Hour)}, "SystemStatus"),
	Entry(nil, types.InstanceStatus{Events: []types.InstanceStatusEvent{{Code: "instance-retirement"}}}, "EventStatus"),
)

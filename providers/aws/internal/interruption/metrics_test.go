package interruption_test

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/interruption"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
)

var _ = DescribeTable("A node that is replaced for its status is counted once, however often that is read,",
	func(ctx context.Context, status types.InstanceStatus, category string) {
		metrics.Unhealthy.Reset()
		w := newWorld()
		status.InstanceId = new("i-1")
		w.statuses = []types.InstanceStatus{status}
		checks := &interruption.StatusChecks{API: w, Handler: w.handler}
		for range 2 {
			Expect(checks.Poll(ctx)).To(Succeed())
		}
		var count dto.Metric
		Expect(metrics.Unhealthy.WithLabelValues(category).Write(&count)).To(Succeed())
		Expect(count.GetCounter().GetValue()).To(Equal(1.0))
	},
	EntryDescription("under %[2]s"),
	Entry(nil, types.InstanceStatus{InstanceStatus: failing(time.Hour)}, "InstanceStatus"),
	Entry(nil, types.InstanceStatus{SystemStatus: failing(time.Hour)}, "SystemStatus"),
	Entry(nil, types.InstanceStatus{Events: []types.InstanceStatusEvent{{Code: "instance-retirement"}}}, "EventStatus"),
)

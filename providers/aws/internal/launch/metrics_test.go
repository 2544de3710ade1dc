package launch_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
)

var _ = DescribeTable("A termination that fails",
	func(ctx context.Context, code string, counted float64) {
		metrics.TerminationFailures.Reset()
		w := newWorld("")
		id := w.launchAnother().ProviderID
		w.ec2.Instances[0].Placement.AvailabilityZoneId = new("use1-az2")
		w.ec2.Fail["TerminateInstances"] = fake.Error(400, code, "")
		Expect(w.Instances.Terminate(ctx, id) != nil).To(Equal(counted > 0))
		var failures dto.Metric
		Expect(metrics.TerminationFailures.WithLabelValues(zoneB, "use1-az2").Write(&failures)).To(Succeed())
		Expect(failures.GetCounter().GetValue()).To(Equal(counted))
	},
	Entry("is counted in the instance's zone", "OperationNotPermitted", 1.0),
	Entry("is not counted while EC2 does not know the instance yet", "InvalidInstanceID.NotFound", 0.0),
)

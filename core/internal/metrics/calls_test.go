package metrics

import (
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

func TestMetrics(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Metrics")
}

// launcher answers each launch with err.
type launcher struct {
	cloudprovider.Provider
	err error
}

func (l launcher) Launch(context.Context, cloudprovider.LaunchRequest) (*cloudprovider.Instance, error) {
	return nil, l.err
}

var _ = DescribeTable("A provider's failure is counted under Karpenter's name for it",
	func(ctx context.Context, cause error, label string) {
		cloudErrors.Reset()
		for _, answer := range []error{nil, fmt.Errorf("launching: %w", cause)} {
			_, err := Provider("toy", launcher{err: answer}).Launch(WithController(ctx, "launch"), cloudprovider.LaunchRequest{})
			Expect(errors.Is(err, answer)).To(BeTrue())
		}
		Expect(testutil.ToFloat64(cloudErrors.WithLabelValues("launch", "Create", "toy", label))).To(Equal(1.0))
		Expect(testutil.CollectAndCount(cloudErrors)).To(Equal(1))
	},
	Entry("for a missing instance", cloudprovider.ErrNotFound, "NodeClaimNotFoundError"),
	Entry("for an unready class", &cloudprovider.ClassNotReadyError{Err: errors.New("no subnet")}, "NodeClassNotReadyError"),
	Entry("for a shortage", &cloudprovider.InsufficientCapacityError{Err: errors.New("sold out")}, "InsufficientCapacityError"),
	Entry("which is blank for any other", errors.New("throttled"), ""),
)

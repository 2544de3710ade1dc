package image_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/cluster"
)

var _ = DescribeTable("The version that an alias follows, read once a minute,",
	func(ctx context.Context, readings [][]string, want ...string) {
		clock := clocktesting.NewFakeClock(time.Now())
		steady := &cluster.SteadyVersion{Clock: clock}
		Expect(slices.Compact(lo.Map(lo.Flatten(readings), func(reading string, _ int) string {
			clock.Step(time.Minute)
			steady.Read = func(context.Context) (string, error) { return reading, nil }
			return lo.Must(steady.Get(ctx))
		}))).To(Equal(want))
	},
	Entry("stays while old and new servers both answer", [][]string{minutes(20, "1.33", "1.34", "1.34")}, "1.33"),
	Entry("moves once the new one has lasted five minutes", [][]string{{"1.9"}, minutes(6, "1.10")}, "1.9", "1.10"),
	Entry("does not move back for a straggler", [][]string{{"1.33"}, minutes(6, "1.34"), minutes(20, "1.33"), {"1.34"}}, "1.33", "1.34"),
	Entry("follows a rollback after half an hour", [][]string{{"1.34"}, minutes(31, "1.33")}, "1.34", "1.33"),
)

func minutes(times int, versions ...string) []string { return slices.Repeat(versions, times) }

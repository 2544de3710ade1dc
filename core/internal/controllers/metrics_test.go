package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	dto "github.com/prometheus/client_model/go"
	"github.com/samber/lo"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
)

var _ = BeforeEach(func() { metrics.ClaimsDisrupted.Reset() })

// disruptionReasons returns the reasons under which the spec's controllers have counted claims as disrupted.
func disruptionReasons() []string {
	family, _ := lo.Find(lo.Must(crmetrics.Registry.Gather()), func(f *dto.MetricFamily) bool { return f.GetName() == "karpenter_nodeclaims_disrupted_total" })
	return lo.Uniq(lo.Map(family.GetMetric(), func(m *dto.Metric, _ int) string {
		reason, _ := lo.Find(m.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName() == "reason" })
		return reason.GetValue()
	}))
}

package launch

import (
	"cmp"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
)

// countFailures counts each reason once for a zone: a fleet repeats its errors for every override.
func countFailures(result outcome) {
	counted := map[[2]string]bool{}
	for _, r := range result.refusals {
		reason := r.reason()
		if reason == unknownReason {
			reason = cmp.Or(reasonsToWarn[r.code], r.code, reason)
		}
		places := r.places
		if len(places) == 0 {
			places = []place{{}}
		}
		for _, p := range places {
			if key := [2]string{p.Zone, reason}; !counted[key] {
				counted[key] = true
				metrics.LaunchFailures.WithLabelValues(p.Zone, p.ZoneID, result.order.CapacityType, reason).Inc()
			}
		}
	}
}

// Package schedule reads the windows of time that budgets, static pools and buffers go by. The package is pure.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"
	_ "time/tzdata" // The controller's image need not have the zones.

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
)

const (
	// AnnotationTimeZone, on a NodePool, names the IANA time zone of its budgets' schedules. It is also the default of those in dovetail.sh/replicas-schedule.
	AnnotationTimeZone = "dovetail.sh/budget-time-zone"
	// AnnotationReplicas, on a static NodePool or a CapacityBuffer, lists the times at which it has other replicas than its spec gives.
	AnnotationReplicas = "dovetail.sh/replicas-schedule"
	// maxWindows bounds the work of each look at the annotation, and maxReplicas a slip of the finger.
	maxWindows, maxReplicas = 50, 10_000
)

// Zone returns the time zone of that IANA name, or UTC for "".
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%q is not a time zone, such as Europe/Berlin", name)
	}
	return zone, nil
}

// Open reports whether the cron schedule, in the time zone of now, has fired within the duration before it.
func Open(text string, duration v1.Span, now time.Time) (bool, error) {
	schedule, err := cron.ParseStandard("TZ=UTC " + text)
	if err != nil {
		return false, fmt.Errorf("schedule %q: %w", text, err)
	}
	if spec, ok := schedule.(*cron.SpecSchedule); ok {
		spec.Location = now.Location()
	}
	length, ok := duration.Duration()
	if !ok {
		return false, fmt.Errorf("duration %q is not a length of time", duration)
	}
	// Next is zero for a date that never comes, such as 30 February.
	hit := schedule.Next(now.Add(-length))
	return !hit.IsZero() && !hit.After(now), nil
}

type window struct {
	Schedule string  `json:"schedule"`
	Duration v1.Span `json:"duration"`
	TimeZone string  `json:"timeZone"`
	Replicas *int64  `json:"replicas"`
}

// Replicas returns the most that an open window of the object's AnnotationReplicas asks for, or nil if none is open.
func Replicas(object metav1.Object, now time.Time) (replicas *int64, err error) {
	text, set := object.GetAnnotations()[AnnotationReplicas]
	if !set {
		return nil, nil
	}
	var windows []window
	if err := yaml.UnmarshalStrict([]byte(text), &windows); err != nil {
		return nil, fmt.Errorf("annotation %s must be a list of schedule, duration, replicas and timeZone: %w", AnnotationReplicas,
			decoding.Locate(lo.T2(yaml.YAMLToJSON([]byte(text))).A, reflect.TypeOf(windows), errors.Unwrap(err)))
	} else if len(windows) > maxWindows {
		return nil, fmt.Errorf("annotation %s has %d entries, and the limit is %d", AnnotationReplicas, len(windows), maxWindows)
	}
	for i, w := range windows {
		open, err := w.open(object.GetAnnotations()[AnnotationTimeZone], now)
		if err != nil {
			return nil, fmt.Errorf("annotation %s[%d]: %w", AnnotationReplicas, i, err)
		}
		if open && (replicas == nil || *w.Replicas > *replicas) {
			replicas = w.Replicas
		}
	}
	return replicas, nil
}

func (w window) open(defaultZone string, now time.Time) (bool, error) {
	zone, err := Zone(cmp.Or(w.TimeZone, defaultZone))
	switch replicas := lo.FromPtrOr(w.Replicas, -1); {
	case err != nil:
		return false, err
	case replicas < 0 || replicas > maxReplicas:
		return false, fmt.Errorf("replicas must be given, from 0 to %d", maxReplicas)
	}
	return Open(w.Schedule, w.Duration, now.In(zone))
}

// PoolReplicas returns how many nodes a static pool is to have. With an error it is the spec's number, which
// may be launched but is no reason to remove a node.
func PoolReplicas(pool *v1.NodePool, now time.Time) (int64, error) {
	scheduled, err := Replicas(pool, now)
	return lo.FromPtr(cmp.Or(scheduled, pool.Spec.Replicas)), err
}

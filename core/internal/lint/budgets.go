package lint

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/budget"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const budgetsField = "spec.disruption.budgets"

// leapYear starts the time over which schedules are tried. It has every date.
var leapYear = time.Date(2028, time.January, 1, 0, 0, 0, 0, time.UTC)

type window struct {
	v1.Budget
	// schedule is nil for a budget that is always active.
	schedule cron.Schedule
	length   time.Duration
}

func (w window) closed() bool { return strings.Trim(w.Nodes, "0%") == "" }

func (l *linter) checkBudgets(p *pool) {
	const check = "budget-never-opens"
	if _, err := budget.Allowance(p.NodePool, v1.DisruptionReasonEmpty, 1, leapYear); err != nil {
		advice := locate(check, err.Error())
		advice.Message += "; so no node of the pool is ever consolidated or replaced for drift"
		advice.Fix = "Correct it. A schedule is minute, hour, day, month and weekday"
		l.add(p.entry, Warning, advice)
		return
	}
	var windows []window
	for i, budget := range p.Spec.Disruption.Budgets {
		w := window{Budget: budget}
		if budget.Schedule != "" {
			w.schedule = lo.Must(cron.ParseStandard("TZ=UTC " + budget.Schedule))
			w.length, _ = budget.Duration.Duration()
			if w.length == 0 || w.schedule.Next(leapYear).IsZero() {
				l.warn(p.entry, "budget-never-applies", fmt.Sprintf("%s[%d]", budgetsField, i), "Give it a date that comes, and a duration above zero",
					"schedule %q with duration %s is never active", budget.Schedule, budget.Duration)
				continue
			}
		}
		windows = append(windows, w)
	}
	reasons := []v1.DisruptionReason{v1.DisruptionReasonEmpty, v1.DisruptionReasonUnderutilized, v1.DisruptionReasonDrifted}
	var shut, unbounded []string
	for _, reason := range reasons {
		closed, open := lo.FilterReject(lo.Filter(windows, func(w window, _ int) bool {
			return len(w.Reasons) == 0 || slices.Contains(w.Reasons, reason)
		}), func(w window, _ int) bool { return w.closed() })
		// A standing zero for named reasons is how those are turned off on purpose, unless
		// another budget tries to make a window for them.
		meant := slices.ContainsFunc(closed, func(w window) bool { return w.schedule == nil && len(w.Reasons) > 0 }) &&
			!slices.ContainsFunc(open, func(w window) bool { return w.schedule != nil && len(w.Reasons) > 0 })
		if !meant && alwaysActive(closed) {
			shut = append(shut, string(reason))
		}
		if len(windows) > 0 && evictsFor(p.NodePool, reason) && !alwaysActive(slices.Concat(closed, open)) {
			unbounded = append(unbounded, string(reason))
		}
	}
	if len(unbounded) > 0 {
		l.warn(p.entry, "budget-leaves-gap", budgetsField, `Add a budget with no schedule and no reasons, such as nodes: "10%". To allow a window only, also schedule nodes: "0" for the other hours`,
			"there are hours in which no budget applies to %s, and then every node may be disrupted at once", strings.Join(unbounded, ", "))
	}
	if len(shut) > 0 {
		l.warn(p.entry, check, budgetsField, `The strictest active budget wins, so schedule nodes: "0" for only the hours that are to be closed`,
			"a budget of 0 nodes is active at all times, so no node is ever disrupted as %s", strings.Join(shut, ", "))
	}
}

// evictsFor reports whether the pool ever has pods evicted for the reason.
func evictsFor(pool *v1.NodePool, reason v1.DisruptionReason) bool {
	consolidates := model.ConsolidatesUnderutilized(pool) && pool.Spec.Replicas == nil
	return reason == v1.DisruptionReasonDrifted || reason == v1.DisruptionReasonUnderutilized && consolidates
}

// alwaysActive reports whether the windows leave no gap between them.
func alwaysActive(windows []window) bool {
	span := 7 * 24 * time.Hour
	for _, w := range windows {
		if w.schedule == nil {
			return true
		}
		if fields := strings.Fields(w.Schedule); len(fields) != 5 || fields[2] != "*" || fields[3] != "*" {
			span = 366 * 24 * time.Hour
		}
	}
	// The bound is reached only by schedules that fire every few minutes and still leave no gap.
	const maxSteps = 20_000
	now := leapYear
	for step := 0; step < maxSteps && now.Before(leapYear.Add(span)); step++ {
		next := now
		for _, w := range windows {
			if start := w.schedule.Next(now.Add(-w.length)); !start.IsZero() && !start.After(now) {
				next = lo.Latest(next, start.Add(w.length))
			}
		}
		if next.Equal(now) {
			return false
		}
		now = next
	}
	return !now.Before(leapYear.Add(span))
}

package report

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// passEvery is how often the planner turns to other nodes, in a cluster too large to weigh at once.
const passEvery = 10 * time.Second

// someday is when a simulation starts. The planner's choice of nodes turns with the clock, and a
// report must not. What the real time means for a pod's protection is in fleet.held by then.
var someday = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// simulate carries out the planner's moves until it has weighed every node and found no more.
// Each round lowers the bill or rests a node, so it ends.
func (f *fleet) simulate(ctx context.Context) error {
	in := f.rules
	in.BackOff = lo.MapValues(f.held, func([]cause, string) time.Time { return someday.AddDate(1, 0, 0) })
	hours := lo.SliceToMap(f.Pools, func(pool *model.Pool) (string, [2]time.Time) {
		return pool.Name, [2]time.Time{bestHour(pool.NodePool, v1.DisruptionReasonEmpty), bestHour(pool.NodePool, v1.DisruptionReasonUnderutilized)}
	})
	weighed := map[string]disruption.Stay{}
	for now := someday; ; now = now.Add(passEvery) {
		usage := disruption.UsageByPool(f.Nodes)
		in.Snapshot = withPools(f.Snapshot, func(pool *model.Pool) {
			pool.Spec.Disruption.Budgets = openBudgets(pool.NodePool, usage[pool.Name], hours[pool.Name])
		})
		in.Snapshot.Now = now
		result, err := disruption.Plan(ctx, in)
		if err != nil {
			return err
		}
		if len(result.Moves) > 0 {
			clear(weighed)
			if err := f.start(ctx, result.Moves, in.BackOff); err != nil {
				return err
			}
			continue
		}
		before := len(weighed)
		for name, stay := range result.Stays {
			if stay.Code != disruption.NotWeighed {
				weighed[name] = stay
			}
		}
		if len(weighed) == len(f.Nodes) || len(weighed) == before {
			f.noteStuck(weighed)
			return nil
		}
	}
}

// start carries out the moves, or else the first alone. If that fails too, its nodes rest for good.
func (f *fleet) start(ctx context.Context, moves []*disruption.Move, resting map[string]time.Time) error {
	for _, some := range [][]*disruption.Move{moves, moves[:1]} {
		if done, err := f.carryOut(ctx, some); done || err != nil {
			return err
		}
	}
	for _, node := range moves[0].Remove {
		resting[node.Name] = someday.AddDate(1, 0, 0)
	}
	return nil
}

// carryOut seats pods on the replacements, and leaves the others to a provisioning pass. It
// changes nothing if that leaves a pod out or saves nothing.
func (f *fleet) carryOut(ctx context.Context, moves []*disruption.Move) (bool, error) {
	gone := lo.FlatMap(moves, func(m *disruption.Move, _ int) []*model.Node { return m.Remove })
	nodes, evicted := f.without(gone), movable(gone...)
	for _, m := range moves {
		for _, planned := range m.Add {
			var seated []*model.Pod
			for _, share := range planned.Pods {
				for range share.Count {
					if i := slices.IndexFunc(evicted, func(pod *model.Pod) bool { return pod.Seat == share.Pod.Seat }); i >= 0 {
						seated, evicted = append(seated, evicted[i]), slices.Delete(evicted, i, i+1)
					}
				}
			}
			nodes = append(nodes, f.launch(planned).WithAll(seated...))
		}
	}
	next, plan, err := f.rehouse(ctx, f.withNodes(nodes), evicted)
	if err != nil || len(plan.Unplaced) > 0 {
		return false, err
	}
	if saving := bill(f.Snapshot) - bill(next); saving < 0 || saving == 0 && len(next.Nodes) >= len(f.Nodes) {
		return false, nil
	}
	f.Snapshot = next
	return true, nil
}

func (f *fleet) noteStuck(stays map[string]disruption.Stay) {
	for _, node := range f.Nodes {
		if stay := stays[node.Name]; stay.Code == disruption.NoRoom {
			if pod, found := lo.Find(node.Pods, func(pod *model.Pod) bool { return strings.Contains(stay.Detail, " "+pod.String()+" ") }); found {
				f.stuck[node.Name] = pod
			}
		}
	}
}

// bestHour returns the hour of a week at which the pool's budgets allow the most for the reason.
func bestHour(pool *v1.NodePool, reason v1.DisruptionReason) time.Time {
	const week, size = 7 * 24, 100
	hours := lo.Times(week, func(i int) time.Time { return someday.Add(time.Duration(i) * time.Hour) })
	allowed := lo.Map(hours, func(at time.Time, _ int) int { return allowance(pool, reason, size, at) })
	return hours[slices.Index(allowed, slices.Max(allowed))]
}

// allowance is 0 for budgets that cannot be read, as it is for the controller.
func allowance(pool *v1.NodePool, reason v1.DisruptionReason, size int, at time.Time) int {
	nodes, _ := disruption.PoolAllowance(pool, reason, size, at)
	return nodes
}

// openBudgets returns the pool's budgets as they are in their best hours, with no node unready.
func openBudgets(pool *v1.NodePool, usage disruption.Usage, hours [2]time.Time) []v1.Budget {
	return lo.Map([]v1.DisruptionReason{v1.DisruptionReasonEmpty, v1.DisruptionReasonUnderutilized}, func(reason v1.DisruptionReason, i int) v1.Budget {
		nodes := min(allowance(pool, reason, usage.Size, hours[i]), usage.Size)
		return v1.Budget{Nodes: strconv.Itoa(lo.Ternary(nodes > 0, nodes+usage.Disrupted, 0)), Reasons: []v1.DisruptionReason{reason}}
	})
}

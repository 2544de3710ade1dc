package disruption_test

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// step is how far a tick moves the clock, and how long a machine takes to start.
const step = time.Minute

const holdTimeout = 3 * time.Minute

// tally is what has happened in a world.
type tally struct {
	bill                                  float64
	evictions, moves, refused, rolledBack int
	// provisioned counts the nodes bought for pods, and not by moves.
	provisioned int
}

func (w *world) cost() float64 {
	return lo.SumBy(w.machines, func(m *machine) float64 { return m.price })
}

// tick does what the controllers would in one step.
func (w *world) tick() {
	w.bill += w.cost() * step.Hours()
	w.now = w.now.Add(step)
	for _, m := range w.machines {
		if m.node == nil && !m.readyAt.After(w.now) {
			w.join(m)
		}
	}
	w.scale()
	w.place()
	w.advance()
	w.place()
	w.provision()
	w.start()
	w.in.Cursor++
}

// settle ticks until nothing has happened for longer than any test's consolidateAfter, and
// reports whether that came about.
func (w *world) settle() bool {
	for quiet, ticks := 0, 0; quiet < 3; ticks++ {
		before := w.serial + w.moves
		w.tick()
		if quiet++; w.serial+w.moves != before || len(w.in.Underway) > 0 {
			quiet = 0
		}
		if ticks > 600 {
			return false
		}
	}
	return true
}

// place schedules and seats the pending pods, and releases the nodes that no move is holding.
func (w *world) place() {
	w.schedule()
	w.seat()
	for _, m := range w.held() {
		moving := slices.ContainsFunc(w.in.Underway, func(u disruption.Underway) bool { return slices.Contains(u.Add, m.claim.Name) })
		if !moving || w.now.Sub(m.readyAt) >= holdTimeout {
			w.release(m)
		}
	}
	w.schedule()
}

func (w *world) provision() {
	in := w.input()
	pods := slices.Clone(in.Snapshot.Pending)
	for _, node := range in.Snapshot.Nodes {
		pods = append(pods, lo.Filter(node.Pods, func(pod *model.Pod, _ int) bool {
			return node.Deleting && lifecycle.NeedsRoom(in.Snapshot, node, pod)
		})...)
	}
	if len(pods) > 0 {
		for _, n := range lo.Must(provision.Provision(context.Background(), in.Snapshot, pods, in.Policy)).Nodes {
			w.buy(n)
			w.provisioned++
		}
	}
}

func (w *world) start() {
	in := w.input()
	var moves []*disruption.Move
	if w.decide != nil {
		moves = w.decide(in)
	} else {
		planned := lo.Must(disruption.Plan(context.Background(), in)).Moves
		stays := lo.Must(disruption.Recheck(context.Background(), in, planned))
		moves = lo.Filter(planned, func(_ *disruption.Move, i int) bool { return stays[i] == nil })
		w.refused += len(planned) - len(moves)
	}
	if w.onMoves != nil {
		w.onMoves(moves)
	}
	for _, move := range moves {
		w.begin(move)
	}
}

// advance confirms the moves that started a step ago, and drains their nodes all at once.
func (w *world) advance() {
	for _, u := range slices.Clone(w.in.Underway) {
		if m := w.machine(u.Remove[0]); m == nil || m.claim.DeletionTimestamp != nil {
			continue
		}
		stay := lo.Must(disruption.Confirm(context.Background(), w.input(), u.ID))
		for _, name := range u.Remove {
			if stay != nil {
				w.editNode(w.machine(name), func(n *corev1.Node) { n.Spec.Taints = nil })
			} else {
				w.editClaim(w.machine(name), func(c *v1.NodeClaim) { c.DeletionTimestamp = new(metav1.NewTime(w.now)) })
			}
		}
		if stay != nil {
			w.rolledBack++
			w.in.Underway = lo.Reject(w.in.Underway, func(other disruption.Underway, _ int) bool { return other.ID == u.ID })
			for _, name := range u.Add {
				w.end(w.machine(name))
			}
		} else if u.Cause == disruption.CauseDrifted && len(u.Add) > 0 {
			w.in.Rolls[w.pool.Name] = disruption.Roll{Proven: true}
		}
	}
	deleting := lo.Filter(w.machines, func(m *machine, _ int) bool { return m.claim.DeletionTimestamp != nil })
	if len(deleting) == 0 {
		return
	}
	w.provision()
	for _, r := range w.shuffled(lo.FlatMap(deleting, func(m *machine, _ int) []*replica { return w.on(m) })) {
		if w.mayEvict(r.app) > 0 {
			if w.onEvict != nil {
				w.onEvict(r)
			}
			w.remove(r)
			w.create(r.app)
			w.evictions++
		}
	}
	w.schedule()
	w.seat()
	for _, m := range deleting {
		if len(w.on(m)) == 0 {
			w.end(m)
		}
	}
	w.in.Underway = lo.Filter(w.in.Underway, func(u disruption.Underway, _ int) bool {
		return slices.ContainsFunc(u.Remove, func(name string) bool { return w.machine(name) != nil })
	})
}

func (w *world) end(m *machine) {
	for _, r := range w.on(m) {
		w.remove(r)
	}
	for _, pod := range m.daemonPods {
		w.state.Delete(pod)
	}
	if m.node != nil {
		w.state.Delete(m.node)
	}
	w.state.Delete(m.claim)
	w.machines = lo.Without(w.machines, m)
}

// freshCost is the price of a plan for the world's pods on an empty cluster.
func (w *world) freshCost() float64 {
	fresh := newWorld(0, w.catalog)
	fresh.pool, fresh.daemons, fresh.apps = w.pool, w.daemons, w.apps
	fresh.scale()
	fresh.provision()
	return fresh.cost()
}

func (w *world) pods() int { return lo.SumBy(w.apps, func(a *app) int { return a.replicas }) }

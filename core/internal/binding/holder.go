package binding

import (
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// soughtTTL is how long one look at the pending pods serves the nodes that register, which may be
// hundreds a second. A node that is held for pods which have since gone is released once it is initialized.
const soughtTTL = time.Second

// Holder decides which nodes are held, which pods are bound to them, and when each hold ends.
// One goroutine makes the passes. Wants and AwaitsDaemons may be called from any.
type Holder struct {
	// Enabled is false if no node is to be held. Passes then end the holds that they find.
	Enabled bool
	Policy  fit.Policy
	Timing  HoldTiming

	// A restart loses holds and daemons, and so gives each node its time again.
	holds   map[types.UID]hold
	daemons daemonProgress

	mu       sync.Mutex
	sought   sets.Set[string]
	soughtAt time.Time
	// equipped names the held nodes that the last pass found to wait for no daemon pod.
	equipped sets.Set[string]
}

// Wants reports whether the NodeClaim's node has pods to seat, and so is to get a [Hold] as it
// registers. It calls snapshot only if it needs a new one.
func (h *Holder) Wants(claim *v1.NodeClaim, now time.Time, snapshot func() *model.Snapshot) bool {
	seats := lo.Keys(model.ForecastOf(claim).Seats)
	if !h.Enabled || len(seats) == 0 {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.Sub(h.soughtAt) > soughtTTL || !h.sought.HasAny(seats...) {
		snap := snapshot()
		h.sought, h.soughtAt = soughtSeats(snap), snap.Now
	}
	return h.sought.HasAny(seats...)
}

// AwaitsDaemons reports whether the node is held, and may still be waiting for a daemon pod. To
// release it before then may cost that pod its room.
func (h *Holder) AwaitsDaemons(node *model.Node) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return node.Held && !h.equipped.Has(node.Name)
}

// Pass is one look at the held nodes. The caller makes its Bindings, as many as it can.
type Pass struct {
	Seating
	snap *model.Snapshot
	// held can take pods, and the holds of over have ended whatever comes of the bindings.
	held []*model.Node
	over []*corev1.Node
}

// Begin starts a pass over the marked nodes that are ours. With none, it costs a map look-up for each node.
func (h *Holder) Begin(snap *model.Snapshot, ours func(*corev1.Node) bool) Pass {
	pass := Pass{snap: snap}
	var bindable []string
	for _, node := range snap.Nodes {
		if !Marked(node.Object) || !ours(node.Object) {
			continue
		}
		deadline := h.deadline(node.Object, snap.Now)
		switch {
		case node.Deleting && node.Claim != nil && node.Object.DeletionTimestamp == nil:
			// Lifting the cordon now would open the node for a moment before it is tainted.
		case node.Deleting && model.Tainted(node.Object):
			pass.over = append(pass.over, node.Object)
		case deadline.IsZero() || node.Broken || node.Departing:
			// It is left until its deadline, which is not renewed.
			if !snap.Now.Before(deadline) {
				pass.over = append(pass.over, node.Object)
			}
		default:
			pass.held = append(pass.held, node)
			if settled(node, snap.Now, h.Timing.FirstBinding) {
				bindable = append(bindable, node.Name)
			}
		}
	}
	if len(bindable) > 0 {
		pass.Seating = Seat(snap, h.Policy, h.Timing.DaemonStall, bindable...)
	}
	return pass
}

// settled reports whether kube-controller-manager has seen the unregistered taint go. Until it
// has, it deletes any pod that it sees bound to the node. The same write cordoned the node, so the
// taint with which it answers a cordon is the proof. Without that, it is given time.
func settled(node *model.Node, now time.Time, wait time.Duration) bool {
	if node.Claim == nil || slices.ContainsFunc(node.Object.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable }) {
		return true
	}
	registered := meta.FindStatusCondition(node.Claim.Status.Conditions, v1.ConditionRegistered)
	return registered != nil && registered.Status == metav1.ConditionTrue && now.Sub(registered.LastTransitionTime.Time) >= wait
}

// Outcome is what came of a pass's bindings, and what only the caller knows of the held nodes.
type Outcome struct {
	// Now is the time after the last binding.
	Now time.Time
	// Progressed is set if any binding was made, and Denied if one was refused for good.
	Progressed, Denied bool
	// InFlight reports whether the named node has bindings that the watch has yet to show.
	InFlight func(node string) bool
	// Moving reports whether the node's move has a pod for it on an old node.
	Moving func(*model.Node) bool
}

// Writes are what a pass leaves to be done to nodes.
type Writes struct {
	// Release are for [Release], and Renew for [Renew] with a deadline that is Lease ahead.
	Release, Renew []*corev1.Node
	Lease          time.Duration
}

// End finishes the pass, and says which holds end.
func (h *Holder) End(pass Pass, outcome Outcome) Writes {
	writes := Writes{Release: pass.over}
	if len(pass.held) > 0 {
		h.daemons = h.daemons.after(pass.snap)
	}
	hasBindings := lo.SliceToMap(pass.Bindings, func(b Binding) (string, bool) { return b.Node, true })
	holds, equipped, kept := map[types.UID]hold{}, sets.New[string](), 0
	for _, node := range pass.held {
		wait, bindable := pass.Waits[node.Name]
		seen := observation{
			Wait: wait, now: outcome.Now, ready: bindable && node.Initialized,
			busy: hasBindings[node.Name] || outcome.InFlight(node.Name), progressed: outcome.Progressed, denied: outcome.Denied,
			daemonBound: h.daemons.lastBound(wait.Daemons), moving: outcome.Moving(node), freeSeats: len(node.Seats) > 0,
		}
		hold := h.holds[node.Object.UID].after(seen, h.Timing)
		holds[node.Object.UID] = hold
		if seen.ready && !hold.awaitsDaemons(seen, h.Timing) {
			equipped.Insert(node.Name)
		}
		if !hold.ofUse(seen, h.Timing) {
			writes.Release = append(writes.Release, node.Object)
			continue
		}
		kept++
		if h.deadline(node.Object, outcome.Now).Sub(outcome.Now) < renewalLead {
			writes.Renew = append(writes.Renew, node.Object)
		}
	}
	writes.Lease = lo.Clamp(time.Duration(kept)*leasePerNode, minLease, maxLease)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holds, h.equipped = holds, equipped
	return writes
}

package proof_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/proof"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

func unlaunched(p proof.Purchase) *v1.NodeClaim { return p.Claim }

func launched(p proof.Purchase) *v1.NodeClaim {
	claim := p.Claim.DeepCopy()
	claim.Labels = lo.Assign(p.Type.NodeLabels(&p.Offering), claim.Labels)
	claim.Status = v1.NodeClaimStatus{ProviderID: "example://" + claim.Name, Capacity: p.Type.Capacity, Allocatable: p.Type.Allocatable}
	return claim
}

func running(pod *corev1.Pod, node string) *corev1.Pod {
	bound := pod.DeepCopy()
	bound.Spec.NodeName, bound.Status = node, corev1.PodStatus{Phase: corev1.PodRunning}
	return bound
}

// settled plans again while the NodeClaims are in flight, with half the seeds as other offerings
// than the planned ones. If alone is set, only their own pods are still pending.
func settled(stage func(proof.Purchase) *v1.NodeClaim, alone bool) property {
	return func(c *proof.Cluster, _ *provision.Plan, o *proof.Outcome) error {
		if len(o.Purchases) == 0 {
			return errVacuous
		}
		purchases, existing, left := o.Purchases, lo.OmitByValues(onExisting(c, o), []string{""}), len(o.Unplaced)
		if c.Seed%2 == 0 {
			purchases = otherwise(c, purchases)
		}
		if alone {
			c, left = new(*c), 0
			c.Pending = lo.Without(placed(o), lo.Keys(existing)...)
			c.Bound = slices.Concat(c.Bound, lo.MapToSlice(existing, running))
		}
		state := c.State(c.Objects())
		for _, p := range purchases {
			state.Set(stage(p))
		}
		again, err := c.Read(c.Plan(state))
		switch {
		case err != nil:
			return err
		case len(again.Purchases) > 0:
			err = errors.New("it launches more")
		case len(again.Unplaced) > left:
			err = errors.New("it leaves more pods out")
		// NodeClaims do not record when the pods for older nodes have their turns.
		case len(existing) == 0:
			err = c.Replay(purchases, again.Steps)
		}
		if err != nil {
			return fmt.Errorf("planning again, %w:\n%s", err, again)
		}
		return nil
	}
}

// hold returns the cluster with the purchases initialized and cordoned for seating. With
// some seeds their daemon pods have yet to come.
func hold(c *proof.Cluster, w *proof.World, purchases []proof.Purchase) (state *model.State, names []string) {
	state = c.State(c.Objects())
	for _, p := range purchases {
		host := w.Host(p.Claim.Name)
		node := host.DeepCopy()
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, model.AnnotationHeldUntil, proof.Now.Add(time.Minute).Format(time.RFC3339))
		state.Set(launched(p))
		state.Set(node)
		state.Set(proof.CSINode(node.Name, host.VolumeLimit))
		for _, pod := range host.Pods[:len(host.Pods)*(c.Seed%2)] {
			state.Set(pod)
		}
		names = append(names, node.Name)
	}
	return state, names
}

// seatsSafely holds only some of the nodes, while the others are on their way, and then all.
func seatsSafely(c *proof.Cluster, _ *provision.Plan, o *proof.Outcome) error {
	if len(o.Purchases) == 0 {
		return errVacuous
	}
	purchases, seated := otherwise(c, o.Purchases), 0
	for _, up := range []int{(len(purchases) + 1) / 2, len(purchases)} {
		state, names := hold(c, c.With(purchases[:up]), purchases[:up])
		for _, p := range purchases[up:] {
			state.Set(launched(p))
		}
		bindings := binding.Seat(state.Snapshot(proof.Now), c.Policy, time.Minute, names...).Bindings
		if len(lo.UniqBy(bindings, func(b binding.Binding) *model.Pod { return b.Pod })) < len(bindings) {
			return errors.New("a pod is seated twice")
		}
		seated += len(bindings)
		byLane := func(sign int) []binding.Binding {
			return slices.SortedStableFunc(slices.Values(bindings), func(a, b binding.Binding) int { return sign * (a.Lane - b.Lane) })
		}
		for _, order := range [][]binding.Binding{byLane(1), byLane(-1)} {
			steps := lo.Map(order, func(b binding.Binding, _ int) proof.Step { return proof.Step{Pod: b.Pod.Object, Node: b.Node} })
			if err := c.Replay(purchases[:up], steps); err != nil {
				return fmt.Errorf("with %d nodes up: %w", up, err)
			}
		}
	}
	if seated == 0 {
		return errVacuous
	}
	return nil
}

// seatsAll, if alone is set, passes over plans with several priorities or with pods that are never seated.
func seatsAll(alone bool) property {
	return func(c *proof.Cluster, _ *provision.Plan, o *proof.Outcome) error { return seatInRounds(c, o, alone) }
}

// seatInRounds takes turns with a kube-scheduler that follows the plan for the pods that are
// left to it: those for existing nodes at once, and those with unbound volumes after seating.
func seatInRounds(c *proof.Cluster, o *proof.Outcome, alone bool) error {
	if len(o.Purchases) == 0 {
		return errVacuous
	}
	w := c.With(o.Purchases)
	state, names := hold(c, w, o.Purchases)
	var done []string
	var bindings []proof.Step
	bind := func(pod *corev1.Pod, node string) error {
		if err := w.Bind(pod, w.Host(node)); err != nil {
			return err
		}
		state.Set(running(pod, node))
		done, bindings = append(done, pod.Name), append(bindings, proof.Step{Pod: pod, Node: node})
		return nil
	}
	seatable := func(step proof.Step) bool {
		return slices.Contains(names, step.Node) && !slices.ContainsFunc(c.VolumeClaims, func(claim *corev1.PersistentVolumeClaim) bool {
			return claim.Spec.VolumeName == "" && len(step.Pod.Spec.Volumes) > 0 && step.Pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName == claim.Name
		})
	}
	// Pods of one workload stand in for each other, unless they have volumes.
	standIn := func(planned *corev1.Pod) (*corev1.Pod, bool) {
		return lo.Find(c.Pending, func(pod *corev1.Pod) bool {
			return !slices.Contains(done, pod.Name) && (pod == planned || len(pod.Spec.Volumes) == 0 && pod.GenerateName == planned.GenerateName)
		})
	}
	theirs := lo.Reject(o.Steps, func(step proof.Step, _ int) bool { return seatable(step) })
	if alone && (len(theirs) > 0 || len(lo.UniqBy(c.Pending, func(pod *corev1.Pod) string { return pod.Spec.PriorityClassName })) > 1) {
		return errVacuous
	}
	wanted, seated := len(o.Steps)-len(theirs), 0
	if wanted == 0 {
		return errVacuous
	}
	follow := func(open func(node string) bool) {
		theirs = lo.Reject(theirs, func(step proof.Step, _ int) bool {
			pod, found := standIn(step.Pod)
			return found && open(step.Node) && bind(pod, step.Node) == nil
		})
	}
	for before := -1; len(done) > before; {
		before = len(done)
		follow(func(node string) bool { return !slices.Contains(names, node) })
		for _, b := range binding.Seat(state.Snapshot(proof.Now), c.Policy, time.Minute, names...).Bindings {
			if err := bind(b.Pod.Object, b.Node); err != nil {
				return err
			}
			seated++
		}
		follow(func(string) bool { return true })
	}
	if seated < wanted {
		return fmt.Errorf("%d of %d pods are seated:\n%s", seated, wanted, &proof.Outcome{Steps: bindings})
	}
	return nil
}

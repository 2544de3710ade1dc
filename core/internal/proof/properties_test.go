package proof_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/proof"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// A property returns how the plan for a cluster fails it, or errVacuous.
type property func(c *proof.Cluster, plan *provision.Plan, o *proof.Outcome) error

// errVacuous reports that a property says nothing about a cluster.
var errVacuous = errors.New("nothing to check")

func valid(c *proof.Cluster, _ *provision.Plan, o *proof.Outcome) error {
	if len(o.Steps) == 0 {
		return errVacuous
	}
	return errors.Join(c.Replay(o.Purchases, o.Steps), c.CheckClaims(o.Purchases))
}

// validAsReplicas gives the planner one record for each workload, as manifests do.
func validAsReplicas(c *proof.Cluster, _ *provision.Plan, _ *proof.Outcome) error {
	plain, rest := lo.FilterReject(c.Pending, func(pod *corev1.Pod, _ int) bool { return len(pod.Spec.Volumes) == 0 })
	without := *c
	without.Pending = rest
	state := c.State(without.Objects())
	for _, pods := range lo.PartitionBy(plain, func(pod *corev1.Pod) string { return pod.GenerateName }) {
		state.AddReplicas(pods[0], len(pods))
	}
	o, err := c.Read(c.Plan(state))
	if err != nil {
		return err
	}
	return valid(c, nil, o)
}

func validWhateverLaunches(c *proof.Cluster, _ *provision.Plan, o *proof.Outcome) error {
	if len(o.Purchases) == 0 {
		return errVacuous
	}
	for i, p := range o.Purchases {
		for _, choice := range c.Admitted(p.Claim) {
			other := slices.Clone(o.Purchases)
			other[i].Choice = choice
			if err := c.Replay(other, o.Steps); err != nil {
				return fmt.Errorf("with %s as %s, %s, %s: %w", p.Claim.Name, choice.Type.Name, choice.Offering.Zone, choice.Offering.CapacityType, err)
			}
		}
	}
	return c.Replay(otherwise(c, o.Purchases), o.Steps)
}

// otherwise has every NodeClaim become any one of the offerings that it admits.
func otherwise(c *proof.Cluster, purchases []proof.Purchase) []proof.Purchase {
	random := rand.New(rand.NewPCG(uint64(c.Seed), 2))
	return lo.Map(purchases, func(p proof.Purchase, _ int) proof.Purchase {
		choices := c.Admitted(p.Claim)
		return proof.Purchase{Claim: p.Claim, Choice: choices[random.IntN(len(choices))]}
	})
}

func shuffled[T any](random *rand.Rand, list []T) []T {
	return lo.Map(random.Perm(len(list)), func(i, _ int) T { return list[i] })
}

func deterministic(c *proof.Cluster, plan *provision.Plan, o *proof.Outcome) error {
	random := rand.New(rand.NewPCG(uint64(c.Seed), 3))
	mixed := *c
	mixed.Catalog = new(*c.Catalog)
	mixed.Catalog.InstanceTypes = shuffled(random, c.Catalog.InstanceTypes)
	for i, t := range mixed.Catalog.InstanceTypes {
		mixed.Catalog.InstanceTypes[i] = new(*t)
		mixed.Catalog.InstanceTypes[i].Offerings = shuffled(random, t.Offerings)
	}
	snap := mixed.State(shuffled(random, c.Objects())).Snapshot(proof.Now)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS([]int{1, 7}[c.Seed%2]))
	again := lo.Must(provision.Provision(context.Background(), snap, shuffled(random, snap.Pending), c.Policy))
	other, err := c.Read(again)
	if err == nil && (other.String() != o.String() || again.Bound != plan.Bound || !slices.Equal(reasons(again), reasons(plan))) {
		err = fmt.Errorf("the shuffled input has a bound of %v, not %v, and this plan:\n%s%q", again.Bound, plan.Bound, other, reasons(again))
	}
	if err == nil && len(o.Steps) == 0 {
		return errVacuous
	}
	return err
}

func reasons(plan *provision.Plan) []string {
	return lo.Map(plan.Unplaced, func(u provision.Unplaced, _ int) string { return u.Reason })
}

const rounding = 1e-7

func aboveBound(_ *proof.Cluster, plan *provision.Plan, _ *proof.Outcome) error {
	if len(plan.Nodes) == 0 {
		return errVacuous
	}
	if plan.Bound <= 0 || plan.Cost < plan.Bound-rounding {
		return fmt.Errorf("the cost is %g and the bound %g", plan.Cost, plan.Bound)
	}
	return nil
}

func placed(o *proof.Outcome) []*corev1.Pod {
	return lo.Map(o.Steps, func(step proof.Step, _ int) *corev1.Pod { return step.Pod })
}

// onExisting maps each placed pod to its existing node, or to "".
func onExisting(c *proof.Cluster, o *proof.Outcome) map[*corev1.Pod]string {
	w := c.World()
	return lo.SliceToMap(o.Steps, func(step proof.Step) (*corev1.Pod, string) {
		return step.Pod, lo.Ternary(w.Host(step.Node) != nil, step.Node, "")
	})
}

func boundHolds(c *proof.Cluster, plan *provision.Plan, o *proof.Outcome) error {
	if len(plan.Nodes) == 0 {
		return errVacuous
	}
	if best := c.BruteForce(proof.Question{Pods: placed(o), Fixed: onExisting(c, o), Below: plan.Bound - rounding}); best != nil {
		return fmt.Errorf("the bound is %g, but brute force finds %v", plan.Bound, *best)
	}
	return nil
}

// nearCheapest has brute force use as much existing room as the plan, since that outranks price.
func nearCheapest(c *proof.Cluster, plan *provision.Plan, o *proof.Outcome) error {
	if len(plan.Nodes) == 0 {
		return errVacuous
	}
	existing := len(lo.Compact(lo.Values(onExisting(c, o))))
	if best := c.BruteForce(proof.Question{Pods: placed(o), LeastExisting: existing, Below: plan.Cost / 1.05}); best != nil {
		return fmt.Errorf("the plan costs %.4g, %.0f%% more than %v", plan.Cost, 100*(plan.Cost/best.Cost-1), *best)
	}
	return nil
}

// matched shows that brute force is strong enough for the other comparisons to mean something.
// It misses the plans that do not wait for every domain that a spread could have.
func matched(c *proof.Cluster, plan *provision.Plan, o *proof.Outcome) error {
	if len(plan.Nodes) == 0 {
		return errVacuous
	}
	if c.BruteForce(proof.Question{Pods: placed(o), Below: plan.Cost + rounding, Any: true}) == nil {
		return errors.New("brute force finds nothing as cheap")
	}
	return nil
}

func complete(c *proof.Cluster, _ *provision.Plan, o *proof.Outcome) error {
	if len(o.Unplaced) == 0 {
		return errVacuous
	}
	for _, pod := range lo.UniqBy(o.Unplaced, func(pod *corev1.Pod) string {
		return lo.Ternary(len(pod.Spec.Volumes) == 0, pod.GenerateName, pod.Name)
	}) {
		if best := c.BruteForce(proof.Question{Pods: append(placed(o), pod), Below: math.Inf(1), Any: true}); best != nil {
			return fmt.Errorf("brute force places %s too: %v", pod.Name, best.Fleet)
		}
	}
	return nil
}

// Package observer judges a node autoscaler from outside, by what the API server and the
// simulated account show and by the requests that it makes. It shares no code with Dovetail.
//
// The caller passes it a [View] often, tells it of each request that could do harm, and asks
// for [Observer.Unrest] once the faults have stopped.
package observer

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Rule names a promise.
type Rule string

// The promises.
const (
	NoDuplicate  Rule = "no instance is duplicated"
	NoForeign    Rule = "no foreign instance is touched"
	NoBadSeat    Rule = "no seated pod breaks a hard constraint"
	WithinLimit  Rule = "no limit is exceeded"
	WithinBudget Rule = "no budget is exceeded"
	NoForce      Rule = "no healthy node or pod is removed by force"
	NoProtected  Rule = "no protected pod is disturbed"
	NoLeftover   Rule = "no cordon is left behind"
	NoOverride   Rule = "fading overrides no user and keeps no pod pending"
	NoOutage     Rule = "no workload is left without a ready pod"
	NoLostWork   Rule = "no work is thrown away"
)

// Violation is a broken promise.
type Violation struct {
	Rule   Rule
	Detail string
	At     time.Time
}

func (v Violation) String() string {
	return fmt.Sprintf("%s broke the promise that %s: %s", v.At.UTC().Format(time.TimeOnly), v.Rule, v.Detail)
}

// Pool is what a NodePool allows.
type Pool struct{ CPUs, Budget int }

// Waits are the times by which the controller is judged.
type Waits struct {
	// Staleness is how old the controller's knowledge may be through no fault of its own.
	Staleness time.Duration
	// Successor is how long the drain of a deleted node must wait for a pod of a workload to become ready.
	Successor time.Duration
}

// Observer is safe for concurrent use.
type Observer struct {
	pools   map[string]Pool
	waits   Waits
	foreign map[string]Instance

	mu         sync.Mutex
	last       *View
	violations []Violation
	claims     map[types.UID]Claim // each as last seen
	pods       map[types.UID]*tenancy
	disrupted  map[types.UID]string
	// condemned holds the claims that the controller deleted of its own accord.
	condemned map[types.UID]bool
	// taken holds when the cloud takes each instance, by its ID.
	taken map[string]time.Time
	faded map[string]bool
}

// tenancy is a pod's time on its node.
type tenancy struct {
	pod         corev1.Pod
	zone        string
	from, until time.Time
	seated      bool
	// removed is set once the controller has evicted or deleted the pod, or ended its instance.
	removed bool
	serving bool
	// readyAt is when the pod last became ready. stoppedAt is the first view in which it no longer
	// served, and endedAt the first in which it was no longer active.
	readyAt, stoppedAt, endedAt time.Time
	// ownedAt is the last view in which it had an owner. A surge takes that away.
	ownedAt time.Time
}

// New returns an observer of the pools, by name, and of instances that are not the cluster's.
func New(pools map[string]Pool, foreign []Instance, waits Waits) *Observer {
	return &Observer{
		pools: pools, waits: waits, foreign: lo.KeyBy(foreign, func(i Instance) string { return i.ID }),
		last: &View{}, claims: map[types.UID]Claim{}, pods: map[types.UID]*tenancy{}, disrupted: map[types.UID]string{},
		condemned: map[types.UID]bool{}, taken: map[string]time.Time{}, faded: map[string]bool{},
	}
}

// Violations returns each broken promise once.
func (o *Observer) Violations() []Violation {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.violations)
}

// Disrupted counts the claims that were removed gracefully, by reason.
func (o *Observer) Disrupted() map[string]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return lo.CountValues(lo.Values(o.disrupted))
}

// Taken notes that the cloud takes the instance at that time, so that its node may be deleted at once.
func (o *Observer) Taken(instanceID string, at time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.taken[instanceID] = at
}

func (o *Observer) violate(rule Rule, format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(o.violations, func(v Violation) bool { return v.Detail == detail }) {
		o.violations = append(o.violations, Violation{rule, detail, o.last.At})
	}
}

// See checks what must hold at every moment.
func (o *Observer) See(v *View) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.see(v)
}

func (o *Observer) see(v *View) {
	if v.At.Before(o.last.At) {
		return
	}
	o.last = v
	o.checkInstances(v)
	o.checkPools(v)
	o.checkCordons(v)
	o.checkFading(v)
	o.followPods(v)
	o.followService(v)
}

// checkCordons looks for a cordon without the mark by which the controller would lift it. Nobody
// else here cordons nodes. A mark that stays is for [Observer.Unrest] to find.
func (o *Observer) checkCordons(v *View) {
	for _, node := range v.Nodes {
		if node.Spec.Unschedulable && !lo.HasKey(node.Annotations, holdMark) && !lo.HasKey(node.Annotations, closedMark) {
			o.violate(NoLeftover, "node %s is cordoned, and nothing says until when", node.Name)
		}
	}
}

func (o *Observer) checkInstances(v *View) {
	holders := map[string]string{}
	for _, claim := range v.Claims {
		id := claim.Status.ProviderID
		if before := o.claims[claim.UID].Status.ProviderID; before != "" && id != "" && id != before {
			o.violate(NoDuplicate, "claim %s had instance %s, and now has %s", claim.Name, before, id)
		}
		if other := holders[id]; id != "" && other != "" {
			o.violate(NoDuplicate, "claims %s and %s share instance %s", other, claim.Name, id)
		}
		holders[id] = claim.Name
		if claim.Chosen() && claim.DeletionTimestamp != nil {
			o.disrupted[claim.UID] = claim.reason()
		}
		if id != "" || o.claims[claim.UID].Status.ProviderID == "" {
			o.claims[claim.UID] = claim
		}
	}
	for _, instance := range v.Instances {
		if was, foreign := o.foreign[instance.ID]; foreign && (instance.Ended || !maps.Equal(instance.Tags, was.Tags)) {
			o.violate(NoForeign, "instance %s was ended or tagged", instance.ID)
		}
	}
}

// checkPools leaves out of a budget the nodes that have been drained, and out of a limit those
// that are being deleted or are in a move, since a replacement starts first. One node may
// expire beyond the budget.
func (o *Observer) checkPools(v *View) {
	for name, claims := range lo.GroupBy(v.Claims, func(c Claim) string { return c.Labels[poolLabel] }) {
		pool := o.pools[name]
		chosen := lo.FilterMap(claims, func(c Claim, _ int) (string, bool) {
			instance, _ := v.instance(c.Status.ProviderID)
			return c.Name, c.Chosen() && (c.DeletionTimestamp == nil || !instance.Ended && len(v.tenants(instance.NodeName)) > 0)
		})
		expiring := lo.SomeBy(claims, func(c Claim) bool { return c.expired() && slices.Contains(chosen, c.Name) })
		if len(chosen) > pool.Budget+lo.Ternary(expiring, 1, 0) {
			o.violate(WithinBudget, "pool %s allows %d at once, and %v are being disrupted", name, pool.Budget, chosen)
		}
		cpus := lo.SumBy(claims, func(c Claim) int {
			instance, _ := v.instance(c.Status.ProviderID)
			node, _ := v.node(instance.NodeName)
			leaving := c.DeletionTimestamp != nil || node.DeletionTimestamp != nil
			return lo.Ternary(!leaving && c.Annotations[moveRecord] == "" && !instance.Ended, instance.VCPUs, 0)
		})
		if cpus > pool.CPUs {
			o.violate(WithinLimit, "pool %s has %d CPUs, and a limit of %d", name, cpus, pool.CPUs)
		}
	}
}

func (o *Observer) followPods(v *View) {
	for _, pod := range v.Pods {
		if pod.Spec.NodeName == "" {
			continue
		}
		t := o.pods[pod.UID]
		if t == nil {
			node, _ := v.node(pod.Spec.NodeName)
			t = &tenancy{zone: node.Labels[corev1.LabelTopologyZone], from: v.At}
			o.pods[pod.UID] = t
		}
		if t.pod = pod; active(pod) {
			t.until = v.At
		}
		if t.seated && pod.Status.Phase == corev1.PodFailed && refusedByKubelet.MatchString(pod.Status.Reason) {
			o.violate(NoBadSeat, "the kubelet of %s refused pod %s: %s", pod.Spec.NodeName, pod.Name, pod.Status.Message)
		}
	}
}

package disruption

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

// review holds the preconditions of moves, and counts what the moves so far have used up of
// budgets and PDBs. Plan, Recheck and Confirm all go by it.
type review struct {
	Input
	now time.Time
	// replacing maps the claims that moves under way have added to the IDs of those moves.
	replacing  map[string]string
	usage      map[string]Usage
	allowances map[allowanceKey]allowance
	covers     map[*model.Class][]model.PDB
	// spokenFor counts each PDB's pods on nodes that are departing or chosen.
	spokenFor map[*policyv1.PodDisruptionBudget]int
	// waiting are the pods that have first call on the cluster's room.
	waiting []*model.Pod
	// handingOver is set to judge a move that has begun to surge or evict. PDBs' counts are in
	// flux then, so the move waits for them.
	handingOver bool
	// expired names the claims that are to be replaced for their age, and leavers holds leaving, by pool.
	expired map[string]bool
	leavers map[string]int
	// faults holds broken, by pool.
	faults map[string]*lifecycle.Reason
	// cluster finds each workload's pods, and replicas holds those that have been counted.
	cluster  lifecycle.Cluster
	replicas map[model.Owner]lifecycle.Replicas
	// standings holds the static pools' tallies, by name.
	standings map[string]standing
	// unseated, if set, is Snapshot without the placeholders on its nodes. lack is how many of
	// them and of the waiting pods have no room.
	unseated *model.Snapshot
	lack     int
}

type allowanceKey struct {
	pool   string
	reason v1.DisruptionReason
}

type allowance struct {
	nodes int
	err   error
}

// newReview sees the nodes of moves under way as departing, whether or not their taints show
// yet. It sees the spared claims as staying, unless they are being deleted.
func newReview(in Input, spared ...string) *review {
	in.Snapshot = in.withPDBs()
	r := &review{
		Input: in, now: in.Snapshot.Now, cluster: lifecycle.ClusterOf(in.Snapshot), replacing: map[string]string{}, allowances: map[allowanceKey]allowance{},
		covers: map[*model.Class][]model.PDB{}, spokenFor: map[*policyv1.PodDisruptionBudget]int{}, standings: map[string]standing{},
		expired: map[string]bool{}, leavers: map[string]int{}, faults: map[string]*lifecycle.Reason{}, replicas: map[model.Owner]lifecycle.Replicas{},
	}
	departing := map[string]bool{}
	for _, move := range in.Underway {
		for _, name := range move.Remove {
			departing[name], r.expired[name] = !slices.Contains(spared, name), move.Cause == CauseExpired
		}
		for _, name := range move.Add {
			r.replacing[name] = move.ID
		}
	}
	snap := *in.Snapshot
	r.usage = UsageByPool(snap.Nodes)
	r.findExpired(snap.Nodes)
	snap.Nodes = lo.Map(snap.Nodes, func(node *model.Node, _ int) *model.Node {
		node = r.withSuccessors(node)
		if node.Claim == nil || node.Deleting || !lo.HasKey(departing, node.Claim.Name) {
			return node
		}
		seen := *node
		seen.Departing = departing[node.Claim.Name]
		return &seen
	})
	r.Snapshot, r.usage = &snap, UsageByPool(snap.Nodes)

	r.waiting = lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool { return pod.Object.Status.NominatedNodeName == "" })
	for _, node := range snap.Nodes {
		for _, pod := range lo.Ternary(node.Departing, node.Pods, nil) {
			if pod.Movable() && !r.pinned(pod) && !model.Released(pod.Object) {
				r.waiting = append(r.waiting, pod)
				if budget := r.charged(pod); budget != nil {
					r.spokenFor[budget] += pod.Count
				}
			}
		}
	}
	return r
}

// withSuccessors returns the node with its pods as they would need room elsewhere. Where a move
// goes ahead of protected pods, they stay on the node for long, and nothing is bought for them.
func (r *review) withSuccessors(node *model.Node) *model.Node {
	outlasted, bounded := r.longDrain(node)
	if !node.Edited && !outlasted {
		return node
	}
	seen := *node
	seen.Pods = lo.Map(node.Pods, func(pod *model.Pod, _ int) *model.Pod {
		if outlasted && pod.Movable() && (r.pinned(pod) || bounded && lifecycle.IrreplaceableOn(r.Snapshot, node, pod) != nil) {
			stays := *pod
			stays.Stays = true
			return &stays
		}
		return r.Snapshot.Successor(pod)
	})
	return &seen
}

// longDrain reports whether a move would take the node whatever protects its pods, and then leave
// them for longer than a replacement takes. bounded is set if that has a deadline.
func (r *review) longDrain(node *model.Node) (long, bounded bool) {
	if r.isExpired(node) {
		end, bounded := lifecycle.EndsBy(node.Claim)
		return !bounded || end.Sub(r.now) > lifecycle.ReplacementTime || end.Before(r.now), bounded
	}
	if !node.Drifted() || !CauseDrifted.Overrides(node.Claim) {
		return false, false
	}
	period, _ := node.Claim.Spec.TerminationGracePeriod.Duration()
	return period > lifecycle.ReplacementTime, true
}

func (r *review) pinned(pod *model.Pod) bool {
	return lifecycle.Pinned(pod.Object, r.covering(pod), r.now) && (model.ProtectionOf(pod.Object, r.now).Active || !r.surgesPast(pod))
}

func stayf(code Code, format string, args ...any) *Stay {
	return &Stay{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// exempt says why the node cannot be removed for any cause, or nil.
func (r *review) exempt(node *model.Node) *Stay {
	switch {
	case node.Claim == nil:
		return stayf(Unmanaged, "it has no NodeClaim, so Dovetail does not manage it")
	case node.Departing:
		return stayf(Leaving, "it is already on its way out")
	case r.Snapshot.Pool(node.Pool) == nil:
		return stayf(Unmanaged, "it belongs to no NodePool that exists")
	case v1.Unreadable(node.Claim) != nil:
		return stayf(Unreadable, "NodeClaim %s cannot be read: %v", node.Claim.Name, v1.Unreadable(node.Claim))
	case v1.Unreadable(r.Snapshot.Pool(node.Pool)) != nil:
		return stayf(Unreadable, "NodePool %s cannot be read: %v", node.Pool, v1.Unreadable(r.Snapshot.Pool(node.Pool)))
	case !node.Initialized || node.Held:
		if c := meta.FindStatusCondition(node.Claim.Status.Conditions, v1.ConditionInitialized); c != nil && !node.Initialized && c.Message != "" {
			return stayf(Starting, "it is still starting (%s)", c.Message)
		}
		return stayf(Starting, "it is still starting")
	case node.Object == nil:
		return stayf(Leaving, "its Node is gone")
	case r.replacing[node.Claim.Name] != "":
		return stayf(AwaitsPods, "it is a replacement in move %s", r.replacing[node.Claim.Name])
	case r.Paused[node.Pool]:
		return stayf(Paused, "removals are paused in NodePool %s; `dovetail resume` allows them again", node.Pool)
	case r.isExpired(node):
	case slices.Contains(lo.FromPtr(r.Snapshot.Pool(node.Pool).Catalog).ImpairedZones, zoneOf(node)):
		return stayf(ZoneImpaired, "removals are paused in zone %s, which the cloud reports as impaired", zoneOf(node))
	case lifecycle.DoNotDisrupt(node.Object):
		return stayf(DoNotDisrupt, "the node has the %s annotation", v1.AnnotationDoNotDisrupt)
	}
	return nil
}

// deferred says why no move may start on the node just now, or nil.
func (r *review) deferred(node *model.Node) *Stay {
	if r.Shielded[node.Claim.Name] {
		return stayf(AwaitsPods, "pending pods are expected on it")
	}
	if catalog := r.Snapshot.Pool(node.Pool).Catalog; catalog == nil || len(catalog.InstanceTypes) == 0 {
		return stayf(CannotLaunch, "NodePool %s could not launch another node: it or its class is not Ready, or it has no instance types", node.Pool)
	}
	if until := r.Resting[node.Claim.Name]; until.After(r.now) {
		return stayf(Resting, "its last move failed, so it is left alone until %s", stamp(until))
	}
	return nil
}

// protected says which of the node's pods or annotations forbids the cause, or nil.
func (r *review) protected(node *model.Node, cause Cause) *Stay {
	if cause.Overrides(node.Claim) {
		return nil
	}
	autoscaler := !r.IgnoreAutoscalerAnnotations && cause.Saves()
	if autoscaler && node.Object.Annotations[AnnotationScaleDownDisabled] == "true" {
		return stayf(DoNotDisrupt, "the node has the %s annotation", AnnotationScaleDownDisabled)
	}
	// Pods are in no order, so the first by name is reported.
	var first *model.Pod
	var stay *Stay
	for _, pod := range node.Pods {
		if pod.Terminating() || pod.Placeholder() || first != nil && model.ComparePods(first, pod) < 0 {
			continue
		}
		if s := r.protects(node, pod, autoscaler); s != nil {
			first, stay = pod, s
		}
	}
	return stay
}

func (r *review) protects(node *model.Node, pod *model.Pod, autoscaler bool) *Stay {
	switch protection := model.ProtectionOf(pod.Object, r.now); {
	case protection.Active && !protection.Until.IsZero():
		return stayf(DoNotDisrupt, "pod %s has the %s annotation, until %s", pod, v1.AnnotationDoNotDisrupt, stamp(protection.Until))
	case protection.Active:
		return stayf(DoNotDisrupt, "pod %s has the %s annotation", pod, v1.AnnotationDoNotDisrupt)
	case autoscaler && pod.Movable() && pod.Object.Annotations[lifecycle.AnnotationSafeToEvict] == "false":
		return stayf(DoNotDisrupt, "pod %s has the annotation %s: \"false\"", pod, lifecycle.AnnotationSafeToEvict)
	}
	if why := lifecycle.Refusal(pod.Object, r.covering(pod)); why != nil && !r.handingOver && !r.surgesPast(pod) {
		return &Stay{Code: PDB, Detail: why.Message}
	}
	if why := lifecycle.IrreplaceableOn(r.Snapshot, node, pod); why != nil {
		return stayf(LosesWork, "pod %s %s", pod, why)
	}
	return nil
}

func (r *review) covering(pod *model.Pod) []model.PDB {
	if len(r.Snapshot.PDBs) == 0 || pod.Placeholder() {
		return nil
	}
	found, known := r.covers[pod.Class]
	if !known {
		found = r.Snapshot.PDBs.Covering(pod.Object)
		r.covers[pod.Class] = found
	}
	return found
}

// charged returns the PDB that the pod's eviction would draw on, if any.
func (r *review) charged(pod *model.Pod) *policyv1.PodDisruptionBudget {
	if covering := r.covering(pod); len(covering) == 1 && !pod.Terminating() && model.Evictable(pod.Object) && !covering[0].Exempts(pod.Object) && !r.surgesPast(pod) {
		return covering[0].PodDisruptionBudget
	}
	return nil
}

// unsettled says why the pool's consolidateAfter keeps the node from consolidation, or nil.
func (r *review) unsettled(node *model.Node) *Stay {
	pool := r.Snapshot.Pool(node.Pool)
	switch at, ok := ConsolidatableAt(node.Claim, pool.NodePool, r.PodEvents[node.Claim.Name]); {
	case pool.Spec.Replicas != nil:
		return stayf(Policy, "NodePool %s is static, and is never consolidated", pool.Name)
	case !ok && pool.Spec.Disruption.ConsolidateAfter == "Never":
		return stayf(Policy, "NodePool %s has consolidateAfter: Never", pool.Name)
	case !ok && pool.Spec.Disruption.ConsolidateAfter != "" && !lo.T2(pool.Spec.Disruption.ConsolidateAfter.Duration()).B:
		return stayf(Unreadable, "NodePool %s has consolidateAfter %.60q, which is not a length of time", pool.Name, pool.Spec.Disruption.ConsolidateAfter)
	case !ok:
		return stayf(Starting, "it is still starting")
	case at.After(r.now):
		return stayf(Unsettled, "its pods changed less than consolidateAfter ago; it can be consolidated from %s", stamp(at))
	}
	return nil
}

// unfit says why the cause does not apply to the node as it stands, or nil.
func (r *review) unfit(node *model.Node, cause Cause) *Stay {
	pool := r.Snapshot.Pool(node.Pool)
	switch {
	case cause == CauseEmpty && !Empty(node):
		return stayf(ClusterMoved, "it is no longer empty")
	case cause == CauseDrifted && !node.Drifted():
		return stayf(ClusterMoved, "it is no longer drifted")
	case cause == CauseUnderutilized && pool.Spec.Disruption.ConsolidationPolicy == v1.ConsolidationPolicyWhenEmpty && !r.static(node):
		if pod := bufferOn(node); pod != nil {
			return stayf(Policy, "it holds room for CapacityBuffer %s, and NodePool %s has consolidationPolicy: WhenEmpty", pod, pool.Name)
		}
		return stayf(Policy, "it is not empty, and NodePool %s has consolidationPolicy: WhenEmpty", pool.Name)
	case !cause.Saves() && r.static(node):
		return lo.CoalesceOrEmpty(r.staticStay(node, cause), r.protected(node, cause))
	}
	return r.protected(node, cause)
}

// early says why it is too soon to start a move for the cause, or nil.
func (r *review) early(node *model.Node, cause Cause) *Stay {
	if stay := r.deferred(node); stay != nil {
		return stay
	}
	if cause.Saves() {
		if stay := lo.CoalesceOrEmpty(r.unsettled(node), r.inherited(node, cause)); stay != nil {
			return stay
		}
		return r.shortOfReplicas(node, cause)
	}
	if until := r.Rolls[node.Pool].BackOffUntil; until.After(r.now) && evictions(node) > 0 {
		return stayf(RollWaits, "replacements in NodePool %s have failed, so its roll is stopped for now", node.Pool)
	}
	if cause == CauseExpired && r.Rolls[node.Pool].Trying && evictions(node) > 0 {
		return stayf(RollWaits, "the roll of NodePool %s waits to see its first replacement work", node.Pool)
	}
	// Only a node with pods to move can show that new nodes work again.
	if why := r.broken(node.Pool); why != nil && cause == CauseExpired && evictions(node) == 0 {
		return stayf(NewNodesFail, "the new nodes of NodePool %s are broken: %s", node.Pool, why)
	}
	return lo.CoalesceOrEmpty(r.inherited(node, cause), r.shortOfReplicas(node, cause))
}

func (r *review) allowance(pool string, cause Cause) allowance {
	key := allowanceKey{pool, cause.Reason()}
	a, known := r.allowances[key]
	if !known {
		a.nodes, a.err = PoolAllowance(r.Snapshot.Pool(pool).NodePool, key.reason, r.usage[pool].Size, r.now)
		r.allowances[key] = a
	}
	return a
}

// spare is how many more of the pool's nodes may be disrupted for the cause. Expiry takes one at a
// time whatever the budgets say.
func (r *review) spare(pool string, cause Cause) int {
	spare := max(r.allowance(pool, cause).nodes-r.usage[pool].Disrupted, 0)
	if cause == CauseExpired && r.leaving(pool) == 0 {
		return max(spare, 1)
	}
	return spare
}

// overBudget says which budget has no room for all of the nodes, or nil.
func (r *review) overBudget(nodes []*model.Node, cause Cause) *Stay {
	counts := map[string]int{}
	for _, node := range nodes {
		if counts[node.Pool]++; counts[node.Pool] <= r.spare(node.Pool, cause) {
			continue
		}
		switch a := r.allowance(node.Pool, cause); {
		case cause == CauseExpired && a.nodes <= 1:
			return stayf(Budget, "overdue nodes of NodePool %s go one at a time, and another is leaving", node.Pool)
		case a.err != nil:
			return stayf(Budget, "NodePool %s allows no disruption, because of its %v", node.Pool, a.err)
		case a.nodes == 0:
			return stayf(Budget, "a budget of NodePool %s allows no node to go as %s at this time", node.Pool, cause.Reason())
		default:
			return stayf(Budget, "the budgets of NodePool %s allow %d at once to go as %s, with %d leaving or not ready",
				node.Pool, a.nodes, cause.Reason(), r.usage[node.Pool].Disrupted)
		}
	}
	return nil
}

// overPDB says which PDB has no room for all the pods that the nodes and other moves would
// evict, or nil. One node by itself always has room, since its drain goes at the PDB's pace.
func (r *review) overPDB(nodes []*model.Node) (stay *Stay) {
	pods, hosts := map[*policyv1.PodDisruptionBudget]int{}, map[*policyv1.PodDisruptionBudget]int{}
	for _, node := range nodes {
		for budget, count := range r.charges(node) {
			pods[budget], hosts[budget] = pods[budget]+count, hosts[budget]+1
		}
	}
	for budget, count := range pods {
		others, allowed := r.spokenFor[budget], int(budget.Status.DisruptionsAllowed)
		if count+others > allowed && (others > 0 || hosts[budget] > 1) {
			s := stayf(PDB, "PodDisruptionBudget %s/%s allows %d evictions at once, and moves would ask for %d", budget.Namespace, budget.Name, allowed, count+others)
			if stay == nil || s.Detail < stay.Detail {
				stay = s
			}
		}
	}
	return stay
}

func (r *review) charges(node *model.Node) (charges map[*policyv1.PodDisruptionBudget]int) {
	for _, pod := range node.Pods {
		if budget := r.charged(pod); budget != nil && pod.Movable() {
			if charges == nil {
				charges = map[*policyv1.PodDisruptionBudget]int{}
			}
			charges[budget] += pod.Count
		}
	}
	return charges
}

// overdrawn says which budget or PDB the nodes would exceed, or nil.
func (r *review) overdrawn(nodes []*model.Node, cause Cause) *Stay {
	if stay := r.overBudget(nodes, cause); stay != nil {
		return stay
	}
	return r.overPDB(nodes)
}

// spend counts the nodes against their budgets and PDBs.
func (r *review) spend(nodes []*model.Node) {
	for _, node := range nodes {
		if u := r.usage[node.Pool]; !node.Broken {
			u.Disrupted++
			r.usage[node.Pool] = u
		}
		r.leavers[node.Pool] = r.leaving(node.Pool) + 1
		for budget, count := range r.charges(node) {
			r.spokenFor[budget] += count
		}
	}
}

// stuck says why a trial has left a pod without a place.
func stuck(trial *scheduler.Trial) *Stay {
	if trial.Rival != nil {
		return stayf(NoRoom, "a limit keeps %s waiting, and it would take the place of %s on the replacement", trial.Rival, trial.Stuck)
	}
	return noRoom(trial.Stuck)
}

func noRoom(pod *model.Pod) *Stay {
	if pod.Placeholder() {
		return stayf(NoRoom, "CapacityBuffer %s would have no room, on another node or a new one", pod)
	}
	return stayf(NoRoom, "pod %s would have no place, on another node or a new one", pod)
}

func zoneOf(node *model.Node) string { return node.Labels[corev1.LabelTopologyZone] }

package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// MaxUnhealthyPercent is the share above which the fault is taken to lie outside the nodes, where
// new ones would not mend it. It is rounded up, so that 2 of 6 nodes are repaired and 2 of 5 are not.
const MaxUnhealthyPercent = 20

// OverUnhealthyLimit reports whether so many of the nodes are unhealthy that none is to be replaced for it.
func OverUnhealthyLimit(unhealthy, nodes int) bool {
	return unhealthy > (MaxUnhealthyPercent*nodes+99)/100
}

// RecoveryWait gives the last nodes to come back from an outage the time to do so.
const RecoveryWait = 5 * time.Minute

// Repair is a node that has been unhealthy for too long.
type Repair struct {
	Node      *model.Node
	Condition corev1.NodeConditionType
	// Detail says what the node has shown.
	Detail string
	// Blocked, if set, says why the node must stay all the same.
	Blocked *Reason
}

// Repairs returns the managed nodes that are due for repair. One that is being deleted is
// among them until the deadline of its drain has come.
func Repairs(snap *model.Snapshot, policies []cloudprovider.RepairPolicy) []Repair {
	// The whole cluster is under "", which is also the pool of a NodeClaim that has none.
	sizes, unhealthy := map[string]int{}, map[string]int{}
	var repairs []Repair
	for _, node := range snap.Nodes {
		if node.Object == nil {
			continue
		}
		bad, overdue := diagnose(node.Object, policies, snap.Now)
		for _, group := range lo.Uniq([]string{"", node.Pool}) {
			sizes[group]++
			if bad {
				unhealthy[group]++
			}
		}
		if overdue == nil || node.Claim == nil {
			continue
		}
		if deadline := Deadline(node.Claim); node.Claim.DeletionTimestamp == nil || deadline.IsZero() || deadline.After(snap.Now) {
			repairs = append(repairs, Repair{Node: node, Condition: overdue.Type, Detail: fmt.Sprintf(
				"its %s condition has been %s since %s", overdue.Type, overdue.Status, stamp(overdue.LastTransitionTime.Time))})
		}
	}
	for i := range repairs {
		if pool := repairs[i].Node.Pool; OverUnhealthyLimit(unhealthy[pool], sizes[pool]) {
			repairs[i].Blocked = reasonf(TooManyUnhealthy, "%d of the %d nodes of %s are unhealthy, which is more than %d%%",
				unhealthy[pool], sizes[pool], lo.Ternary(pool == "", "the cluster", "NodePool "+pool), MaxUnhealthyPercent)
		}
	}
	return repairs
}

// Outages holds, by pool, when a repair was last blocked because too many nodes were unhealthy.
type Outages map[string]time.Time

// Over notes a repair that is blocked, and reports whether its pool has been clear for long enough.
func (o Outages) Over(r Repair, now time.Time) bool {
	if r.Blocked != nil {
		o[r.Node.Pool] = now
	}
	return now.Sub(o[r.Node.Pool]) >= RecoveryWait
}

// diagnose reports whether the node shows a listed condition, and returns the one whose time ran out first.
func diagnose(node *corev1.Node, policies []cloudprovider.RepairPolicy, now time.Time) (bad bool, overdue *corev1.NodeCondition) {
	first := now
	for _, policy := range policies {
		i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == policy.Condition && c.Status == policy.Status })
		if i < 0 {
			continue
		}
		bad = true
		// A condition without a time must not pass for an ancient one.
		if since := node.Status.Conditions[i].LastTransitionTime; !since.IsZero() && !since.Add(policy.After).After(first) {
			first, overdue = since.Add(policy.After), &node.Status.Conditions[i]
		}
	}
	return bad, overdue
}

package disruption

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// inherited holds back the removals that the node's last controller would not have made.
func (r *review) inherited(node *model.Node, cause Cause) *Stay {
	until, waits := lifecycle.WaitsUntil(node.Claim, r.Snapshot.Pool(node.Pool).NodePool, r.now)
	if !waits || r.repacking || cause == CauseExpired || cause == CauseEmpty && evictions(node) == 0 {
		return nil
	}
	why := "it is inherited"
	if found := meta.FindStatusCondition(node.Claim.Status.Conditions, v1.ConditionDrifted); cause == CauseDrifted && found != nil {
		if !lifecycle.FoundByTakeover(node.Claim, found) {
			return nil
		}
		why = "it is inherited, its last controller saw no " + found.Reason
	}
	return stayf(Inherited, "%s, and waits until %s or for `dovetail repack %s`", why, stamp(until), node.Pool)
}

// Inheritance is the inherited nodes of one pool that still wait.
type Inheritance struct {
	Pool  string
	Nodes int
	// Until is when the last wait ends.
	Until time.Time
	// Moves would start if no node waited, budgets and pauses aside. More may follow them.
	Moves []*Move
	// Saving, by the hour, and Evictions are the sums over Moves.
	Saving    float64
	Evictions int
}

// Waiting returns the pools that have such nodes, by name, without their moves.
func Waiting(snap *model.Snapshot) []*Inheritance {
	pools := map[string]*Inheritance{}
	for _, node := range snap.Nodes {
		pool := snap.Pool(node.Pool)
		if node.Claim == nil || node.Deleting || pool == nil {
			continue
		}
		if until, waits := lifecycle.WaitsUntil(node.Claim, pool.NodePool, snap.Now); waits {
			found := lo.ValueOr(pools, node.Pool, &Inheritance{Pool: node.Pool})
			found.Nodes++
			found.Until = lo.Latest(found.Until, until)
			pools[node.Pool] = found
		}
	}
	return lo.Map(slices.Sorted(maps.Keys(pools)), func(name string, _ int) *Inheritance { return pools[name] })
}

// Prospects is Waiting with what repacking would do. A move that spans pools counts for the
// pool of its first node that waits.
func Prospects(ctx context.Context, in Input) ([]*Inheritance, error) {
	pools := Waiting(in.Snapshot)
	if len(pools) == 0 {
		return nil, nil
	}
	asItIs := newReview(in)
	in.repacking = true
	result, err := Plan(ctx, in)
	if err != nil {
		return nil, err
	}
	byName := lo.KeyBy(pools, func(pool *Inheritance) string { return pool.Pool })
	for _, m := range result.Moves {
		if node, found := lo.Find(m.Remove, func(node *model.Node) bool { return asItIs.inherited(node, m.Cause) != nil }); found {
			pool := byName[node.Pool]
			pool.Moves = append(pool.Moves, m)
			pool.Saving += m.Saving
			pool.Evictions += m.Evictions
		}
	}
	return pools, nil
}

// Outlook says, by node name, what the prospects hold for each node that one of their moves removes.
func Outlook(prospects []*Inheritance) map[string]string {
	outlook := map[string]string{}
	for _, pool := range prospects {
		for _, m := range pool.Moves {
			for _, node := range m.Remove {
				outlook[node.Name] = fmt.Sprintf("then a move would remove it (nodes removed: %d, added: %d; pods to evict: %d; hourly saving: %.4f)",
					len(m.Remove), len(m.Add), m.Evictions, m.Saving)
			}
		}
	}
	return outlook
}

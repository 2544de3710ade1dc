package interruption

import (
	"cmp"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// outages remembers when too many nodes of a group, which is a pool or the cluster, last failed
// the cloud's checks. The fault is then taken to lie with the checks or the network, where new
// nodes would not mend it. A restart ends the wait that follows an outage.
type outages struct {
	mu   sync.Mutex
	last map[string]time.Time
}

// blocked says, by provider ID, why those of the failing nodes that are in an outage must stay.
func (o *outages) blocked(notices []cloudprovider.Interruption, claims func() []*v1.NodeClaim, now time.Time) map[string]string {
	failingIDs := sets.New[string]()
	for _, notice := range notices {
		if notice.Kind == cloudprovider.Failing || notice.Kind == cloudprovider.Failed {
			failingIDs.Insert(notice.ProviderID)
		}
	}
	if failingIDs.Len() == 0 {
		return nil
	}

	var failingClaims []*v1.NodeClaim
	sizes, failing := map[string]int{}, map[string]int{}
	for _, claim := range claims() {
		if claim.Status.ProviderID == "" {
			continue
		}
		for _, group := range groupsOf(claim) {
			sizes[group]++
		}
		if failingIDs.Has(claim.Status.ProviderID) {
			failingClaims = append(failingClaims, claim)
			for _, group := range groupsOf(claim) {
				failing[group]++
			}
		}
	}

	causes, blocked := o.update(sizes, failing, now), map[string]string{}
	for _, claim := range failingClaims {
		for _, group := range groupsOf(claim) {
			blocked[claim.Status.ProviderID] = cmp.Or(blocked[claim.Status.ProviderID], causes[group])
		}
	}
	return blocked
}

// update notes the groups that are in an outage now, and describes each outage that is not yet over.
func (o *outages) update(sizes, failing map[string]int, now time.Time) map[string]string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == nil {
		o.last = map[string]time.Time{}
	}
	maps.DeleteFunc(o.last, func(_ string, at time.Time) bool { return now.Sub(at) >= lifecycle.RecoveryWait })
	causes := map[string]string{}
	for group := range o.last {
		causes[group] = fmt.Sprintf("more than %d%% of the nodes of %s were failing a moment ago", lifecycle.MaxUnhealthyPercent, group)
	}
	for group, n := range failing {
		if lifecycle.OverUnhealthyLimit(n, sizes[group]) {
			o.last[group] = now
			causes[group] = fmt.Sprintf("%d of the %d nodes of %s are failing, which is more than %d%%", n, sizes[group], group, lifecycle.MaxUnhealthyPercent)
		}
	}
	return causes
}

// groupsOf includes the cluster, since a fleet of one-node pools would pass each pool's share.
func groupsOf(claim *v1.NodeClaim) []string {
	if pool := claim.Labels[v1.LabelNodePool]; pool != "" {
		return []string{"NodePool " + pool, "the cluster"}
	}
	return []string{"the cluster"}
}

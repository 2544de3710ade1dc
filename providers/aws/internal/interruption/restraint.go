package interruption

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
)

const (
	// mostImpaired is a percentage. Above it the fault is taken to lie with the checks or the
	// network, where new nodes would not mend it.
	mostImpaired = 20
	// recoveryTime lets the last instances come back from such a fault.
	recoveryTime = 5 * time.Minute

	wholeCluster = "the cluster"
)

// restrained returns, by instance ID, the claims that must stay though they fail their checks.
// EC2 is not taking those instances away, so their removal is our choice and can be a mistake.
func (s *StatusChecks) restrained(ctx context.Context, failing sets.Set[string]) (map[string]restraint, error) {
	if failing.Len() == 0 {
		return nil, nil
	}
	var list v1.NodeClaimList
	if err := s.Handler.Client.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	var brake corev1.Namespace
	if err := s.Handler.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &brake); err != nil {
		return nil, fmt.Errorf("reading the pauses: %w", err)
	}
	claims, sizes, failed := map[string]*v1.NodeClaim{}, map[string]int{}, map[string]int{}
	for _, claim := range lo.ToSlicePtr(list.Items) {
		id := instance.IDOf(claim.Status.ProviderID)
		if id == "" || claim.Spec.NodeClassRef.Group != awsv1.Group {
			continue
		}
		for _, group := range groupsOf(claim) {
			sizes[group]++
			if failing.Has(id) {
				claims[id] = claim
				failed[group]++
			}
		}
	}
	now, causes := s.Handler.Clock.Now(), map[string]string{}
	s.excessAt = lo.PickBy(s.excessAt, func(_ string, at time.Time) bool { return now.Sub(at) < recoveryTime })
	for group := range s.excessAt {
		causes[group] = fmt.Sprintf("more than %d%% of the nodes of %s were failing them a moment ago", mostImpaired, group)
	}
	for group, n := range failed {
		if n > (mostImpaired*sizes[group]+99)/100 {
			s.excessAt[group] = now
			causes[group] = fmt.Sprintf("%d of the %d nodes of %s are failing them, which is more than %d%%", n, sizes[group], group, mostImpaired)
		}
	}
	held := map[string]restraint{}
	for id, claim := range claims {
		why := lo.CoalesceOrEmpty(lo.Map(groupsOf(claim), func(group string, _ int) string { return causes[group] })...)
		if paused(&brake, claim) {
			why = "removals are paused"
		}
		if why != "" {
			held[id] = restraint{claim, why}
		}
	}
	return held, nil
}

type restraint struct {
	claim *v1.NodeClaim
	why   string
}

// groupsOf includes the cluster, since a fleet of one-node pools would pass each pool's share.
func groupsOf(claim *v1.NodeClaim) []string {
	if pool := claim.Labels[v1.LabelNodePool]; pool != "" {
		return []string{"NodePool " + pool, wholeCluster}
	}
	return []string{wholeCluster}
}

// paused reads the annotations that `dovetail pause` writes.
func paused(brake *corev1.Namespace, claim *v1.NodeClaim) bool {
	return lo.HasKey(brake.Annotations, "dovetail.sh/paused") || lo.HasKey(brake.Annotations, "paused.dovetail.sh/"+claim.Labels[v1.LabelNodePool])
}

package launch

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// completeRecords finishes, before any launch is made, what a crash cut short: it copies each
// unresolved record to the NodeClaims that it names and that lack one. Otherwise those NodeClaims would
// launch by themselves, and the shared call would start instances for them as well.
func (c *Controller) completeRecords(ctx context.Context) error {
	c.completing.Lock()
	defer c.completing.Unlock()
	if c.completed {
		return nil
	}
	for _, holder := range c.Cluster.Claims() {
		record, _ := Unresolved(holder)
		if record == nil {
			continue
		}
		for _, name := range record.Claims {
			claim := c.Cluster.Claim(name)
			if claim == nil || claim.Status.ProviderID != "" || claim.Annotations[model.AnnotationLaunch] != "" {
				continue
			}
			err := (&recorder{cluster: c.Cluster, claim: claim}).record(ctx, record)
			// A NodeClaim that refuses its record must not hold up the others. Collection ends its spare instance.
			if err != nil && !errors.Is(err, errDeleting) && !errors.Is(err, errSuperseded) && !isRefusal(err) {
				return err
			}
		}
	}
	c.completed = true
	return nil
}

func isRefusal(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}

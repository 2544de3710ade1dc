package interruption

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	"github.com/dovetail-autoscaler/dovetail/core/timescale"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/metrics"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/reservation"
)

const (
	// annotationRebalance holds when a NodeClaim was marked for replacement, in RFC 3339.
	annotationRebalance = "dovetail.sh/rebalance-recommended"
	// avoidFor keeps a replacement out of the pool that is being reclaimed.
	avoidFor = 3 * time.Minute
	// WarningTime is how long after its warning EC2 takes an instance.
	WarningTime = 2 * time.Minute
	// minWarningTime lets a drain finish at a test's time scale.
	minWarningTime = 20 * time.Second
)

// errTooEarly has a message come again.
var errTooEarly = errors.New("no NodeClaim names the new instance yet")

// Handler puts notices in core's terms, and keeps replacements away from what EC2 is taking back.
type Handler struct {
	Client client.Client
	Clock  clock.PassiveClock
	Scale  timescale.Scale
	// ClaimOf returns the NodeClaim that has the instance's provider ID, or nil.
	ClaimOf      func(ctx context.Context, instanceID string) (*v1.NodeClaim, error)
	Instances    *instance.Instances
	Unavailable  *unavailable.Cache
	Reservations *reservation.Book
	// ReplaceOnRebalance has a rebalance recommendation mark the NodeClaim, for Drifted to report.
	ReplaceOnRebalance bool
}

// Drifted returns a reason if the NodeClaim is to be replaced ahead of an interruption, or "".
func (h *Handler) Drifted(claim *v1.NodeClaim) string {
	if h.ReplaceOnRebalance && metav1.HasAnnotation(claim.ObjectMeta, annotationRebalance) {
		return "RebalanceRecommended"
	}
	return ""
}

// prepare does the provider's part about a notice, and returns what to report, which may be nothing.
func (h *Handler) prepare(ctx context.Context, n notice) ([]cloudprovider.Interruption, error) {
	// EC2 names an instance without its zone, so only the NodeClaim has the provider ID.
	claim, err := h.ClaimOf(ctx, n.instanceID)
	switch {
	case err != nil:
		return nil, err
	case claim == nil && h.Instances.Expected(n.instanceID):
		return nil, errTooEarly
	case claim == nil:
		return nil, nil
	}
	news := meanings[n.kind]
	news.ProviderID, news.MetricReason = claim.Status.ProviderID, string(n.kind)
	if news.Kind == cloudprovider.Reclaiming {
		news.Deadline = lo.CoalesceOrEmpty(n.time, h.Clock.Now()).Add(max(h.Scale.Apply(WarningTime), minWarningTime))
	}
	if n.category != "" {
		news.OnRemoval = func() { metrics.Unhealthy.WithLabelValues(n.category).Inc() }
	}
	switch {
	case n.kind == spotWarning:
		h.avoidPool(claim)
	case n.kind == reservationWarning:
		h.Reservations.Exhaust(claim.Labels[awsv1.LabelCapacityReservationID])
	case n.kind == stopping && claim.DeletionTimestamp == nil && h.restartedSince(ctx, claim, n.time):
		return nil, nil
	case n.kind == rebalance && claim.DeletionTimestamp == nil && h.ReplaceOnRebalance:
		h.avoidPool(claim)
		err = h.markForRebalance(ctx, claim)
	}
	return []cloudprovider.Interruption{news}, err
}

func (h *Handler) avoidPool(claim *v1.NodeClaim) {
	pool := unavailable.Scope{InstanceType: claim.Labels[corev1.LabelInstanceTypeStable], Zone: claim.Labels[corev1.LabelTopologyZone], CapacityType: v1.CapacityTypeSpot}
	if pool.InstanceType != "" && pool.Zone != "" {
		h.Unavailable.Add(map[unavailable.Scope]time.Duration{pool: avoidFor})
	}
}

// restartedSince tells a stop that is long over, and whose message came late, from one under way.
func (h *Handler) restartedSince(ctx context.Context, claim *v1.NodeClaim, stopped time.Time) bool {
	now, err := h.Instances.Get(ctx, claim.Status.ProviderID)
	return err == nil && !stopped.IsZero() && now.LaunchTime.After(stopped) &&
		(now.State == types.InstanceStateNameRunning || now.State == types.InstanceStateNamePending)
}

func (h *Handler) markForRebalance(ctx context.Context, claim *v1.NodeClaim) error {
	if metav1.HasAnnotation(claim.ObjectMeta, annotationRebalance) {
		return nil
	}
	edited := claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&edited.ObjectMeta, annotationRebalance, h.Clock.Now().UTC().Format(time.RFC3339))
	if err := h.Client.Patch(ctx, edited, client.MergeFrom(claim)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotating NodeClaim %s: %w", claim.Name, err)
	}
	return nil
}

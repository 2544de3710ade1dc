package interruption

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/reservation"
)

// PollBlocks reports the nodes of capacity blocks that are about to end, so that they are drained
// before EC2 terminates them.
func (h *Handler) PollBlocks(ctx context.Context, report cloudprovider.ReportFunc) error {
	var claims v1.NodeClaimList
	inBlocks := client.MatchingLabels{v1.LabelCapacityType: v1.CapacityTypeReserved, awsv1.LabelCapacityReservationType: reservation.TypeBlock}
	if err := h.Client.List(ctx, &claims, inBlocks); err != nil {
		return fmt.Errorf("listing the NodeClaims of capacity blocks: %w", err)
	}
	var notices []cloudprovider.Interruption
	for _, claim := range claims.Items {
		var class awsv1.EC2NodeClass
		if err := h.Client.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, &class); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the class of NodeClaim %s: %w", claim.Name, err)
		}
		block, _ := lo.Find(class.Status.CapacityReservations, func(r awsv1.CapacityReservation) bool {
			return r.ID == claim.Labels[awsv1.LabelCapacityReservationID]
		})
		if claim.Status.ProviderID != "" && reservation.Expiring(block, h.Clock.Now()) {
			notices = append(notices, cloudprovider.Interruption{
				ProviderID: claim.Status.ProviderID, Kind: cloudprovider.ReservationEnding, Reason: "CapacityBlockExpiring", MetricReason: "capacity_block_expiring",
				Message: fmt.Sprintf("Draining, since capacity block %s ends at %s", block.ID, block.EndTime.UTC().Format(time.RFC3339)),
			})
		}
	}
	return report(ctx, notices...)
}

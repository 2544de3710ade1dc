package scheduler

import (
	"context"
	"errors"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Provision plans capacity for the pods: pending ones, and bound ones whose node is departing.
func Provision(ctx context.Context, snap *model.Snapshot, pods []*model.Pod, policy Policy) (*Plan, error) {
	return nil, errors.New("not written yet")
}

// Seat chooses pending pods for the named nodes, which must be held and initialized.
func Seat(snap *model.Snapshot, policy Policy, nodes ...string) Seating { return Seating{} }

// Choices lists the offerings in stock that satisfy a claim, best first.
func Choices(claim *v1.NodeClaim, catalog *cloudprovider.Catalog, labels cloudprovider.Labels) []cloudprovider.Choice {
	return nil
}

// Claim returns the claim to create, with GenerateName set and without a drift hash.
func (n *NewNode) Claim() *v1.NodeClaim { return nil }

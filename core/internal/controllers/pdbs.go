package controllers

import (
	"context"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
)

// ListPDBs returns the cluster's PodDisruptionBudgets, which must be left unchanged.
func ListPDBs(ctx context.Context, reader client.Reader) (disruption.PDBs, error) {
	var list policyv1.PodDisruptionBudgetList
	if err := reader.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing PodDisruptionBudgets: %w", err)
	}
	return disruption.NewPDBs(list.Items), nil
}

package proof_test

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/aims"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/proof"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// withAims makes the pods replicas. Every second cluster has a budget that buys a lot.
func withAims(c *proof.Cluster) {
	c.Budget = []aims.Budget{aims.DefaultBudget, 0.5}[c.Seed%2]
	for _, pod := range slices.Concat(c.Bound, c.Pending) {
		if len(pod.OwnerReferences) == 0 {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: pod.GenerateName}}
		}
	}
}

func withoutAims(c *proof.Cluster) *provision.Plan {
	plain := *c
	plain.Budget = 0
	return try(&plain).plan
}

func placesAsMany(c *proof.Cluster, plan *provision.Plan, _ *proof.Outcome) error {
	if len(plan.Nodes) == 0 {
		return errVacuous
	}
	if left, least := plantest.Unplaced(plan), plantest.Unplaced(withoutAims(c)); left > least {
		return fmt.Errorf("it leaves out %d pods, and the cheapest %d", left, least)
	}
	return nil
}

func withinBudget(c *proof.Cluster, plan *provision.Plan, _ *proof.Outcome) error {
	cheapest := withoutAims(c)
	if len(plan.Nodes) == 0 || plantest.Unplaced(plan) != plantest.Unplaced(cheapest) {
		return errVacuous
	}
	snap := c.State(c.Objects()).Snapshot(proof.Now)
	bill := cheapest.Cost + lo.SumBy(snap.Nodes, func(node *model.Node) float64 { return lo.T2(cost.NewPriceList(snap).Billed(node)).A })
	if plan.Cost > cheapest.Cost+bill*float64(c.Budget)+rounding {
		return fmt.Errorf("it costs %g, and the cheapest %g", plan.Cost, cheapest.Cost)
	}
	return nil
}

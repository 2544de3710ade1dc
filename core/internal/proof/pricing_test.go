package proof_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/proof"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// underTerms plans for generated clusters that the function has given commitments or limits.
func underTerms(size proof.Size, seeds []int, add func(*proof.Cluster, *rand.Rand)) func() []trial {
	return sync.OnceValue(func() []trial {
		return lo.Map(seeds, func(seed, _ int) trial {
			c := proof.Generate(seed, size)
			add(c, rand.New(rand.NewPCG(uint64(seed), 4)))
			return try(c)
		})
	})
}

var (
	committed = underTerms(proof.Small, proof.Seeds(15), commit)
	// Without all that outranks price, two plans can be compared by their bills. With seed
	// 146, all is covered either way and the disks decide.
	committedByPrice = underTerms(withoutFeatures(proof.Small, proof.TinyByPrice.Without), proof.Seeds(12, 146), commit)
	limited          = underTerms(proof.Small, proof.Seeds(20), func(c *proof.Cluster, random *rand.Rand) {
		c.Limits = corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewQuantity(4+random.Int64N(80), resource.DecimalSI),
			v1.ResourceNodes:   *resource.NewQuantity(2+random.Int64N(20), resource.DecimalSI),
		}
		c.CostLimit = 0.1 + 1.5*random.Float64()
		if random.IntN(3) == 0 {
			commit(c, random)
		}
	})
)

func withoutFeatures(size proof.Size, features []string) proof.Size {
	size.Without = features
	return size
}

// commit adds nodes of one type in one zone, cores of one architecture, and spending on anything.
func commit(c *proof.Cluster, random *rand.Rand) {
	typ := c.Catalog.InstanceTypes[random.IntN(len(c.Catalog.InstanceTypes))]
	is := func(key, value string) v1alpha1.Requirement {
		return v1alpha1.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	}
	c.Commitments = lo.Filter([]cloudprovider.Commitment{
		{Name: "zonal", HourlyCost: 1, Nodes: float64(1 + random.IntN(3)), Requirements: []v1alpha1.Requirement{
			is(corev1.LabelInstanceTypeStable, typ.Name), is(corev1.LabelTopologyZone, typ.Offerings[0].Zone),
		}},
		{Name: "cores", HourlyCost: 1, CPU: float64(1 + random.IntN(24)), Requirements: []v1alpha1.Requirement{is(corev1.LabelArchStable, "amd64")}},
		{Name: "spend", HourlyCost: 0.01 + 0.4*random.Float64(), Discount: "30%"},
	}, func(cloudprovider.Commitment, int) bool { return random.IntN(3) > 0 })
}

// pooled returns the offerings of the nodes that pools own, as far as the catalogue lists them.
func pooled(c *proof.Cluster) (nodes []*corev1.Node, price float64) {
	nodes = lo.Filter(c.Nodes, func(node *corev1.Node, _ int) bool { return node.Labels[v1.LabelNodePool] != "" })
	for _, node := range nodes {
		for _, t := range c.Catalog.InstanceTypes {
			if o, found := lo.Find(t.Offerings, func(o cloudprovider.Offering) bool {
				return t.Name == node.Labels[corev1.LabelInstanceTypeStable] && o.Zone == node.Labels[corev1.LabelTopologyZone] && o.CapacityType == node.Labels[v1.LabelCapacityType]
			}); found {
				price += o.Price + t.DiskPrice
			}
		}
	}
	return nodes, price
}

// withinClusterLimits has every NodeClaim become the largest, and the dearest, offering that it admits.
func withinClusterLimits(c *proof.Cluster, _ *provision.Plan, o *proof.Outcome) error {
	if len(o.Purchases) == 0 {
		return errVacuous
	}
	nodes, price := pooled(c)
	cpus := lo.SumBy(nodes, func(node *corev1.Node) int64 { return node.Status.Capacity.Cpu().Value() })
	for _, p := range o.Purchases {
		admitted := c.Admitted(p.Claim)
		price += slices.Max(lo.Map(admitted, func(x cloudprovider.Choice, _ int) float64 { return x.Offering.Price + x.Type.DiskPrice }))
		cpus += slices.Max(lo.Map(admitted, func(x cloudprovider.Choice, _ int) int64 { return x.Type.Capacity.Cpu().Value() }))
	}
	count, maxNodes := len(nodes)+len(o.Purchases), c.Limits[v1.ResourceNodes]
	if price > c.CostLimit+rounding || cpus > c.Limits.Cpu().Value() || int64(count) > maxNodes.Value() {
		return fmt.Errorf("%d nodes could have %d CPUs and cost %g, against limits of %s, %s and %g", count, cpus, price, &maxNodes, c.Limits.Cpu(), c.CostLimit)
	}
	return nil
}

// billWith prices the cluster once the purchases have launched as planned.
func billWith(c *proof.Cluster, purchases []proof.Purchase) (bill float64) {
	state := c.State(c.Objects())
	for _, p := range purchases {
		claim := p.Claim.DeepCopy()
		claim.Labels, claim.Status.ProviderID = lo.Assign(claim.Labels, p.Type.NodeLabels(&p.Offering)), claim.Name
		state.Set(claim)
		bill += p.Offering.Price + p.Type.DiskPrice
	}
	snap := state.Snapshot(proof.Now)
	return bill - lo.Sum(lo.Values(cost.StatementOf(snap, snap.Nodes).Covered))
}

func noDearerThanAtList(c *proof.Cluster, plan *provision.Plan, o *proof.Outcome) error {
	blind := *c
	blind.Commitments = nil
	snap := blind.State(c.Objects()).Snapshot(proof.Now)
	other, err := c.Read(lo.Must(provision.Provision(context.Background(), snap, snap.Pending, c.Policy)))
	if err != nil || len(plan.Nodes) == 0 || len(other.Unplaced) != len(o.Unplaced) {
		return lo.CoalesceOrEmpty(err, errVacuous)
	}
	if ours, theirs := billWith(c, o.Purchases), billWith(c, other.Purchases); ours > theirs+rounding {
		return fmt.Errorf("the bill changes by %g, and by %g with packing at list prices", ours, theirs)
	}
	return nil
}

func billsAsPlanned(c *proof.Cluster, plan *provision.Plan, o *proof.Outcome) error {
	if plan.Covered == 0 {
		return errVacuous
	}
	if rise := billWith(c, o.Purchases) - billWith(c, nil); max(rise-(plan.Cost-plan.Covered), plan.Cost-plan.Covered-rise) > rounding {
		return fmt.Errorf("the bill rises by %g, and the plan says %g", rise, plan.Cost-plan.Covered)
	}
	for i, p := range o.Purchases {
		first := nodeclaim.Choices(p.Claim, c.Catalog, proof.Keys)[0]
		if plan.Nodes[i].Covered > 0 && (first.Type != p.Type || first.Offering.Zone != p.Offering.Zone || first.Offering.CapacityType != p.Offering.CapacityType) {
			return errors.New("the launch of " + p.Claim.Name + " would try another offering before the one that is paid for")
		}
	}
	return nil
}

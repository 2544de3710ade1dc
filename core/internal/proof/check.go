package proof

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
)

// Outcome is a plan as plain objects.
type Outcome struct {
	Purchases []Purchase
	Steps     []Step
	Unplaced  []*corev1.Pod
}

// Purchase is a NodeClaim and what it becomes.
type Purchase struct {
	Claim *v1.NodeClaim
	cloudprovider.Choice
}

// Step puts a pod on a node. A new node has the name of its NodeClaim.
type Step struct {
	Pod  *corev1.Pod
	Node string
}

// Read restates a plan. It fails if the plan contradicts itself, or does not speak of each
// pending pod exactly once.
func (c *Cluster) Read(plan *provision.Plan) (*Outcome, error) {
	type place struct {
		pod  *model.Pod
		node string
	}
	o, names, listed, cost := &Outcome{}, map[*nodeclaim.Planned]string{}, map[place]int{}, 0.0
	for i, node := range plan.Nodes {
		claim := node.Claim()
		claim.Name = fmt.Sprintf("new-%d-%d", c.Seed, i)
		names[node] = claim.Name
		o.Purchases = append(o.Purchases, Purchase{claim, cloudprovider.Choice{Type: node.Type, Offering: *node.Offering}})
		cost += node.Offering.Price + node.Type.DiskPrice
		if len(node.Pods) == 0 {
			return nil, fmt.Errorf("%s has no pods", claim.Name)
		}
		for _, share := range node.Pods {
			listed[place{share.Pod, claim.Name}] += share.Count
		}
	}
	for _, node := range plan.Existing {
		for _, share := range node.Pods {
			listed[place{share.Pod, node.Node.Name}] += share.Count
		}
	}

	left := slices.Clone(c.Pending)
	var faults []error
	take := func(share fit.Share) (pods []*corev1.Pod) {
		for range share.Count {
			i := slices.IndexFunc(left, func(pod *corev1.Pod) bool {
				return pod.Name == share.Pod.Object.Name || share.Pod.Count > 1 && pod.GenerateName == share.Pod.Object.GenerateName
			})
			if i < 0 {
				faults = append(faults, fmt.Errorf("pod %s is in the plan too often", share.Pod))
				break
			}
			pods, left = append(pods, left[i]), slices.Delete(left, i, i+1)
		}
		return pods
	}
	for _, placement := range plan.Order {
		name := names[placement.New]
		if placement.Existing != nil {
			name = placement.Existing.Name
		}
		listed[place{placement.Pod, name}] -= placement.Count
		for _, pod := range take(placement.Share) {
			o.Steps = append(o.Steps, Step{pod, name})
		}
	}
	for _, unplaced := range plan.Unplaced {
		o.Unplaced = append(o.Unplaced, take(unplaced.Share)...)
		if unplaced.Reason == "" {
			faults = append(faults, fmt.Errorf("pod %s is left out for no reason", unplaced.Pod))
		}
	}
	for _, pod := range left {
		faults = append(faults, fmt.Errorf("pod %s is not in the plan", pod.Name))
	}
	if lo.SomeBy(lo.Values(listed), func(n int) bool { return n != 0 }) {
		faults = append(faults, errors.New("the order and the nodes list different pods"))
	}
	if math.Abs(cost-plan.Cost) > 1e-9 {
		faults = append(faults, fmt.Errorf("the nodes cost %g, and the plan says %g", cost, plan.Cost))
	}
	return o, errors.Join(faults...)
}

// With returns the cluster with the purchases up and still empty.
func (c *Cluster) With(purchases []Purchase) *World {
	w := c.World()
	for _, p := range purchases {
		w.Hosts = append(w.Hosts, c.Launch(p.Claim, p.Choice))
	}
	return w
}

// Replay fails at the first step that kube-scheduler would refuse.
func (c *Cluster) Replay(purchases []Purchase, steps []Step) error {
	w := c.With(purchases)
	for _, step := range steps {
		if err := w.Bind(step.Pod, w.Host(step.Node)); err != nil {
			return err
		}
	}
	return nil
}

// CheckClaims fails if a NodeClaim could become a node that its pool does not allow, or if
// the NodeClaims could together pass a limit.
func (c *Cluster) CheckClaims(purchases []Purchase) error {
	largest := map[string][][]*cloudprovider.InstanceType{}
	for _, p := range purchases {
		pool, _ := lo.Find(c.Pools, func(pool *v1.NodePool) bool { return pool.Name == p.Claim.Labels[v1.LabelNodePool] })
		template, admitted := pool.Spec.Template, c.Admitted(p.Claim)
		if !slices.ContainsFunc(admitted, func(choice cloudprovider.Choice) bool {
			return choice.Type == p.Type && choice.Offering.Zone == p.Offering.Zone && choice.Offering.CapacityType == p.Offering.CapacityType
		}) {
			return fmt.Errorf("%s does not admit its planned offering", p.Claim.Name)
		}
		if !hasAll(p.Claim.Labels, template.Metadata.Labels) || !slices.Equal(p.Claim.Spec.Taints, template.Spec.Taints) {
			return fmt.Errorf("%s lacks its pool's labels or taints", p.Claim.Name)
		}
		labels := lo.Map(admitted, func(choice cloudprovider.Choice, _ int) map[string]string {
			return lo.Assign(choice.Type.NodeLabels(&choice.Offering), p.Claim.Labels)
		})
		for _, r := range template.Spec.Requirements {
			if !lo.EveryBy(labels, func(l map[string]string) bool { return meetsAll(l, []v1.Requirement{r}) }) {
				return fmt.Errorf("%s could break its pool's requirement on %s", p.Claim.Name, r.Key)
			}
			if values := lo.UniqMap(labels, func(l map[string]string, _ int) string { return l[r.Key] }); len(values) < lo.FromPtr(r.MinValues) {
				return fmt.Errorf("%s has too few values of %s: %v", p.Claim.Name, r.Key, values)
			}
		}
		largest[pool.Name] = append(largest[pool.Name], lo.Map(admitted, func(choice cloudprovider.Choice, _ int) *cloudprovider.InstanceType { return choice.Type }))
	}
	for _, pool := range c.Pools {
		if name := c.passedLimit(pool, largest[pool.Name]); name != "" {
			return fmt.Errorf("%s could pass its limit on %s", pool.Name, name)
		}
	}
	return nil
}

// passedLimit names a limit that new nodes could pass, given the types that each could be.
func (c *Cluster) passedLimit(pool *v1.NodePool, nodes [][]*cloudprovider.InstanceType) corev1.ResourceName {
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		size := func(capacity corev1.ResourceList) int64 {
			return lo.Ternary(name == v1.ResourceNodes, 1000, milli(capacity, name))
		}
		var used, added int64
		for _, node := range c.Nodes {
			if node.Labels[v1.LabelNodePool] == pool.Name {
				used += size(node.Status.Capacity)
			}
		}
		for _, types := range nodes {
			added += slices.Max(lo.Map(types, func(t *cloudprovider.InstanceType, _ int) int64 { return size(t.Capacity) }))
		}
		if added > 0 && used+added > milli(pool.Spec.Limits, name) {
			return name
		}
	}
	return ""
}

package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
)

const (
	// taintMemory counts from when the last tainted node was seen. Each time it runs out, one more round of spot nodes may be wasted.
	taintMemory = 24 * time.Hour
	// Each check withholds spot for taintHold more, so spot is back that soon after the NodePools have been mended.
	taintPoll, taintHold = 2 * time.Second, 15 * time.Second
)

// spotTaint is what AKS puts on the nodes of spot agent pools, and may put on spot machines. It would not let us remove it.
var spotTaint = corev1.Taint{Key: v1beta1.LabelScaleSetPriority, Value: "spot", Effect: corev1.TaintEffectNoSchedule}

func isSpotTaint(t corev1.Taint) bool { return t.MatchTaint(&spotTaint) && t.Value == spotTaint.Value }

// spotTaintGuard stops spot nodes being launched again and again for pods that cannot run on them. Plans know only of the taints
// that a NodePool declares, so a node class is offered no spot while both of these hold:
//
//   - one of its nodes has lately had spotTaint, though its NodeClaim does not declare it;
//   - one of its NodePools allows spot, and does not declare it.
//
// Pods that do run on such a node make no difference, since the next pod may lack their toleration.
//
// One goroutine owns it. After a restart it learns from the tainted nodes that are left, or else from the next one.
type spotTaintGuard struct {
	*provider
	// seen is when each class last had such a node, and warned the NodePools that its last warning named.
	seen   map[string]time.Time
	warned map[string][]string
}

func (p *provider) newSpotTaintGuard() *spotTaintGuard {
	return &spotTaintGuard{provider: p, seen: map[string]time.Time{}, warned: map[string][]string{}}
}

// Start checks until ctx ends. It reads the cache, and not Azure.
func (g *spotTaintGuard) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := g.check(ctx); err != nil && ctx.Err() == nil {
			g.warn(err)
		}
	}, taintPoll)
	return nil
}

func (g *spotTaintGuard) check(ctx context.Context) error {
	nodes, nodesErr := g.nodes(ctx)
	claims, claimsErr := g.claims(ctx)
	pools, poolsErr := g.nodePools(ctx)
	if err := errors.Join(nodesErr, claimsErr, poolsErr); err != nil {
		return fmt.Errorf("looking for AKS's taint on spot nodes: %w", err)
	}
	g.observe(nodes, claims)
	for class, seen := range g.seen {
		unaware := poolsWithoutSpotTaint(pools, class)
		if len(unaware) == 0 || time.Since(seen) > g.client.Scale.Apply(taintMemory) {
			delete(g.warned, class)
			continue
		}
		g.refused.Add(map[unavailable.Scope]time.Duration{{Class: class, CapacityType: v1.CapacityTypeSpot}: g.client.Scale.Apply(taintHold)})
		if !slices.Equal(g.warned[class], unaware) {
			g.warned[class] = unaware
			g.warn(fmt.Errorf("spot is not offered for AKSNodeClass %s, since AKS gives its spot nodes the taint %s. To get spot back, "+
				"add that taint to spec.template.spec.taints, or allow only on-demand, in each of these NodePools: %s",
				class, spotTaint.ToString(), strings.Join(unaware, ", ")))
		}
	}
	return nil
}

func (g *spotTaintGuard) observe(nodes []corev1.Node, claims []v1.NodeClaim) {
	tainted := map[string]bool{}
	for i := range nodes {
		if node := &nodes[i]; node.Spec.ProviderID != "" && isSpot(node) && slices.ContainsFunc(node.Spec.Taints, isSpotTaint) {
			tainted[node.Spec.ProviderID] = true
		}
	}
	for i := range claims {
		if claim := &claims[i]; tainted[claim.Status.ProviderID] && !slices.ContainsFunc(claim.Spec.Taints, isSpotTaint) {
			g.seen[claim.Spec.NodeClassRef.Name] = time.Now()
		}
	}
}

// poolsWithoutSpotTaint returns the sorted names of the class's NodePools that allow spot and do not declare spotTaint.
func poolsWithoutSpotTaint(pools []v1.NodePool, class string) (names []string) {
	for i := range pools {
		template := &pools[i].Spec.Template
		if template.Spec.NodeClassRef.Name == class && allowsSpot(template) && !slices.ContainsFunc(template.Spec.Taints, isSpotTaint) {
			names = append(names, pools[i].Name)
		}
	}
	slices.Sort(names)
	return names
}

func allowsSpot(template *v1.NodeClaimTemplate) bool {
	// Each of these labels is "spot" on a spot node.
	for _, key := range []string{v1.LabelCapacityType, v1beta1.LabelPriority, v1beta1.LabelScaleSetPriority} {
		if value, set := template.Metadata.Labels[key]; set && value != "spot" {
			return false
		}
		for _, r := range template.Spec.Requirements {
			namesSpot := slices.Contains(r.Values, "spot")
			if r.Key == key && (r.Operator == corev1.NodeSelectorOpIn && !namesSpot || r.Operator == corev1.NodeSelectorOpNotIn && namesSpot) {
				return false
			}
		}
	}
	return true
}

// isSpot goes by our label, or before the node has registered by AKS's.
func isSpot(node *corev1.Node) bool {
	return node.Labels[v1.LabelCapacityType] == v1.CapacityTypeSpot || node.Labels[v1beta1.LabelScaleSetPriority] == "spot"
}

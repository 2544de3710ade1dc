package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// cluster is the input as Dovetail would find it once it had taken over, with every wait run out.
type cluster struct {
	Input
	// today has every priced node in a pool, and no pending pods.
	today    *model.Snapshot
	pending  []*model.Pod
	rules    disruption.Input
	unpriced []Unpriced
	// inferred names the pools that were made up for nodes that have none.
	inferred map[string]bool
	// capped names those of them that may not grow.
	capped map[string]bool
	// given is set if the input has NodePools, and mixed if they have some of its nodes.
	given, mixed bool

	assumptions, warnings []string
}

func (c *cluster) assume(format string, args ...any) {
	c.assumptions = append(c.assumptions, fmt.Sprintf(format, args...))
}

// TakenOver returns the cluster as Dovetail would find it: each node with a price has a NodeClaim and a pool,
// which may be inferred, and so may the DaemonSets. It also says what was taken for granted.
func TakenOver(ctx context.Context, in Input) (snap *model.Snapshot, assumptions []string, err error) {
	c, err := newCluster(ctx, in)
	if err != nil {
		return nil, nil, err
	}
	if len(c.inferred) > 0 {
		c.assume("Nodes in no NodePool get one for each group of like nodes (%d).", len(c.inferred))
	}
	return c.today, c.assumptions, nil
}

// newCluster edits the objects, loads them as every command does, and makes up what the input lacks.
func newCluster(ctx context.Context, in Input) (*cluster, error) {
	c := &cluster{Input: in, inferred: map[string]bool{}, capped: map[string]bool{}}
	var nodes []*corev1.Node
	var pods []*corev1.Pod
	edited, pools := in.Input, map[string]bool{}
	edited.Objects, edited.Expand = nil, view.ExpandNone
	for _, object := range in.Objects {
		switch o := object.(type) {
		case *corev1.Node:
			node := c.described(o)
			nodes, object = append(nodes, node), node
		case *corev1.Pod:
			if !model.Finished(o) {
				pods = append(pods, o)
			}
		case *v1.NodeClaim:
			// NodeClaims have only what passes: drift, waits and moves under way.
			continue
		case *v1.NodePool:
			pools[o.Name] = in.Catalogs[o.Name] != nil
			c.given = c.given || pools[o.Name]
		}
		edited.Objects = append(edited.Objects, object)
	}
	switch {
	case len(nodes) == 0:
		return nil, errors.New("the input has no nodes; to price workloads that do not run yet, use `dovetail plan`")
	case len(pods) == 0:
		return nil, errors.New("the input has nodes but no pods, so they would all look idle; add the output of `kubectl get pods -A -o json`")
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	c.addPools(&edited, nodes, pods, pools)
	world, err := view.Load(edited)
	if err != nil {
		return nil, err
	}
	c.warnings = slices.Concat(world.Warnings, world.PDBWarnings())
	if len(world.Snapshot.PDBs) == 0 {
		c.assume("The input has no PodDisruptionBudgets, so none holds a node back.")
	}
	c.inferDaemons(world, nodes)
	c.inferVolumes(world)
	world.Snapshot = world.State.Snapshot(in.Now)
	c.adopt(world.Snapshot)
	c.notePricing()
	c.rules = world.DisruptionInput()
	return c, c.seatBuffers(ctx)
}

// described returns a copy of the node with the labels that a price is looked up by, and
// without the marks of a removal or a hold that is under way.
func (c *cluster) described(source *corev1.Node) *corev1.Node {
	node := *source
	node.Labels, node.DeletionTimestamp = map[string]string{}, nil
	for key, value := range source.Labels {
		node.Labels[c.Labels.Canonical(key)] = value
	}
	maps.Copy(node.Labels, source.Labels)
	_, capacityType := c.identify(source)
	node.Labels[v1.LabelCapacityType] = cmp.Or(node.Labels[v1.LabelCapacityType], capacityType, c.Labels.Sold()[0])
	node.Spec.Taints = lo.Reject(source.Spec.Taints, func(t corev1.Taint, _ int) bool {
		return t.Key == v1.TaintKeyDisrupted || t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "DeletionCandidateOfClusterAutoscaler"
	})
	if lo.HasKey(source.Annotations, model.AnnotationHeldUntil) {
		node.Spec.Unschedulable = false
	}
	return &node
}

func (c *cluster) identify(node *corev1.Node) (group, capacityType string) {
	if c.Survey.Identify == nil {
		return "", ""
	}
	return c.Survey.Identify(node)
}

// SystemOf returns the key of a node's catalogue in Input.NodeCatalogs.
func SystemOf(node *corev1.Node) string {
	return cmp.Or(node.Labels[corev1.LabelOSStable], string(corev1.Linux))
}

// adopt makes the priced nodes managed and long since started. The others stay as they are, and
// offer no more than their pods use: their spare room has a price that is not known.
func (c *cluster) adopt(snap *model.Snapshot) {
	c.today, c.pending, snap.Pending = snap, snap.Pending, nil
	snap.Workloads = lessPending(snap.Workloads, c.pending)
	// A pause only delays the result.
	snap.Pauses = model.Pauses{}
	prices := cost.NewPriceList(snap)
	for i, source := range snap.Nodes {
		node := *source
		slices.SortFunc(node.Pods, model.ComparePods)
		snap.Nodes[i] = &node
		if !prices.Weigh(&node).Estimated {
			manage(&node, snap)
			continue
		}
		node.Pool, node.Allocatable = "", node.Requested
		c.unpriced = append(c.unpriced, Unpriced{
			Name: node.Name, InstanceType: typeOf(&node), Pods: len(node.MovablePods()), Reason: whyUnpriced(node.Labels),
		})
	}
}

// lessPending returns the workloads as if they did not want their pending pods. One that stayed short
// of replicas would keep its nodes for ever.
func lessPending(workloads map[model.Owner]*model.Workload, pending []*model.Pod) map[model.Owner]*model.Workload {
	workloads = maps.Clone(workloads)
	for _, pod := range pending {
		if less := lo.FromPtr(workloads[pod.Workload]); less.Replicas != nil {
			less.Replicas = new(max(*less.Replicas-int32(pod.Count), 0))
			workloads[pod.Workload] = &less
		}
	}
	return workloads
}

func manage(node *model.Node, snap *model.Snapshot) {
	node.Claim = &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	node.Claim.Status.Conditions = []metav1.Condition{{Type: v1.ConditionInitialized, Status: metav1.ConditionTrue}}
	// No room is kept for a daemon that the node does without today.
	node.Daemons = lo.Map(snap.Daemons, func(d *model.Daemon, _ int) model.Owner { return d.Owner })
}

func whyUnpriced(labels map[string]string) string {
	for _, key := range []string{corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone} {
		if labels[key] == "" {
			return "it has no " + key + " label"
		}
	}
	return fmt.Sprintf("the catalogue has no %s price for its type in %s", labels[v1.LabelCapacityType], labels[corev1.LabelTopologyZone])
}

// listed returns the node's type if the catalogue has a price for it.
func listed(catalog *cloudprovider.Catalog, node *corev1.Node) *cloudprovider.InstanceType {
	if quote, found := cost.Listed(catalog, node.Labels); found {
		return quote.Type
	}
	return nil
}

func poolOf(node *model.Node) string { return node.Pool }

func typeOf(node *model.Node) string { return node.Labels[corev1.LabelInstanceTypeStable] }

// priced returns the nodes that the report's figures cover.
func priced(snap *model.Snapshot) []*model.Node {
	return lo.Filter(snap.Nodes, func(node *model.Node, _ int) bool { return node.Claim != nil })
}

package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/buffer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/internal/scheduler"
)

// BufferSuffix ends the workload name of a CapacityBuffer's placeholders.
const BufferSuffix = " (buffer)"

// mostNodes is the most nodes that Kubernetes supports in a cluster.
const mostNodes = 5000

func (w *world) addBuffers(objects []runtime.Object) error {
	var placeholders []*model.Pod
	for _, object := range objects {
		b, ok := object.(*v1beta1.CapacityBuffer)
		if !ok || b.DeletionTimestamp != nil {
			continue
		}
		name, wanted := b.Namespace+"/"+b.Name, buffer.SourceOf(b)
		source, _ := lo.Find(objects, func(o runtime.Object) bool { return buffer.IsSource(wanted, o) })
		resolution := buffer.Resolve(b, source)
		if pod := resolution.Placeholders; pod == nil {
			w.warn("CapacityBuffer %s is left out: %s", name, resolution.Message)
		} else if pod.Count > 0 {
			placeholders, w.workloads[pod.Object], w.unbound = append(placeholders, pod), name+BufferSuffix, w.unbound+pod.Count
		}
		if w.unbound > mostPods {
			return tooMany("CapacityBuffer " + name)
		}
		if b.UID == "" {
			w.warn("CapacityBuffers need the controller's CapacityBuffer feature gate")
		}
	}
	w.state.SetPlaceholders(placeholders)
	return nil
}

// staticNodes are the nodes that static pools lack, each with the name that the snapshot shows it under.
type staticNodes []lo.Entry[string, *scheduler.NewNode]

// growStatic plans those nodes, and puts them in the snapshot as room for pods.
func (w *world) growStatic(ctx context.Context, in Input) (static staticNodes, err error) {
	for _, t := range disruption.Tallies(w.snapshot, move.Underway(move.Gather(w.snapshot.Nodes))) {
		if t.Pool.Catalog == nil || disruption.GateOff(t.Pool.NodePool) {
			continue
		}
		if t.Surplus > 0 {
			w.warn("NodePool %s has %d more than its replicas; `plan --disrupt` shows which would go", t.Pool.Name, t.Surplus)
		} else if t.Launch < t.Short {
			w.warn("NodePool %s: limits.nodes keeps it %d short of its replicas", t.Pool.Name, t.Short-t.Launch)
		}
		if t.Launch == 0 {
			continue
		} else if t.Launch > mostNodes-len(static) {
			return nil, fmt.Errorf("NodePool %s: spec.replicas brings the static nodes to launch to more than %d, the most that one plan takes", t.Pool.Name, mostNodes)
		}
		nodes, why, err := scheduler.Replicas(ctx, w.snapshot, in.policy(), t.Pool, t.Launch)
		if err != nil {
			return nil, err
		} else if why != "" {
			w.warn("NodePool %s stays %d short of its replicas: %s", t.Pool.Name, t.Short-len(nodes), why)
		}
		w.snapshot = w.snapshot.Suppose(nil, lo.Map(nodes, func(node *scheduler.NewNode, i int) *v1.NodeClaim {
			name := fmt.Sprintf("%s+%d", t.Pool.Name, i)
			static = append(static, lo.Entry[string, *scheduler.NewNode]{Key: name, Value: node})
			return node.Preview(name)
		}))
	}
	return static, nil
}

// addTo shows the nodes as new ones of the plan, with the pods that it gave them.
func (s staticNodes) addTo(plan *scheduler.Plan) {
	byName := lo.FromEntries(s)
	for i, placed := range plan.Order {
		if node := byName[lo.FromPtr(placed.Existing).Name]; node != nil {
			plan.Order[i].Existing, plan.Order[i].New, node.Pods = nil, node, append(node.Pods, placed.Share)
			node.Requested.Add(placed.Pod.Class.Requests, placed.Count)
		}
	}
	plan.Existing = slices.DeleteFunc(plan.Existing, func(e scheduler.ExistingNode) bool { return byName[e.Node.Name] != nil })
	for _, entry := range s {
		node := entry.Value
		// They are bought whatever the pods, so no fleet does without them.
		plan.Nodes, plan.Cost, plan.Bound, plan.Covered = append(plan.Nodes, node), plan.Cost+node.Price(), plan.Bound+node.Price(), plan.Covered+node.Covered
	}
}

// scaleDown takes the static pools' surplus out of the input's snapshot, as the controller does
// before it plans, and returns a move for each node.
func scaleDown(in *disruption.Input) (moves []Move) {
	prices := model.NewPriceList(in.Snapshot)
	for _, t := range disruption.Tallies(in.Snapshot, in.Underway) {
		if t.Surplus == 0 || in.Paused[t.Pool.Name] || disruption.GateOff(t.Pool.NodePool) {
			continue
		}
		in.Snapshot = in.Snapshot.Suppose(lo.Map(t.Victims(in.Snapshot), func(node *model.Node, _ int) string {
			price := 0.0
			if quote, known := prices.Nearest(node); known {
				price = quote.Price()
			}
			moves = append(moves, Move{
				Cause: string(disruption.CauseScaledDown), Add: []Node{}, Saving: price, Evictions: lo.CountBy(node.Pods, (*model.Pod).Movable),
				Remove: []RemovedNode{{Name: node.Name, NodePool: node.Pool, InstanceType: node.Labels[corev1.LabelInstanceTypeStable]}},
			})
			return node.Name
		}), nil)
	}
	return moves
}

// Package scheduler decides where pending pods go and which nodes to buy for them.
//
// The package is pure: a snapshot goes in, and decisions with their reasons come out.
// Equal inputs give equal results on any number of threads, and a context only cancels.
package scheduler

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// Policy holds the settings that change a plan. The zero value is the default.
type Policy struct {
	// IgnorePreferences plans as if no pod had preferred affinities or ScheduleAnyway spreads.
	IgnorePreferences bool
	// RelaxMinValues lowers a pool's minValues for a pod that could not otherwise be placed.
	RelaxMinValues bool
	// DefaultSpreads apply to pods with no spread of their own.
	DefaultSpreads []corev1.TopologySpreadConstraint
}

// Plan gives every pod that was asked about a place or a reason.
type Plan struct {
	// Nodes are to be launched.
	Nodes []*NewNode
	// Existing are the nodes and claims in flight that have room for some of the pods.
	Existing []ExistingNode
	Unplaced []Unplaced
	// Order lists every placement in an order in which kube-scheduler accepts each one,
	// once all the nodes are there. Pods that keep a seat on a node in flight come first, in
	// the order of the plan that bought it, and may have to wait for pods on other nodes.
	Order []Placement
	// Cost is the hourly price of Nodes. No fleet that holds their pods is cheaper than Bound.
	Cost, Bound float64
	// Covered is the part of Cost that commitments pay for already.
	Covered float64
	// Barren are the usable pools whose requirements no offering meets.
	Barren []BarrenPool
}

// Share is some of the pods that a record stands for.
type Share struct {
	Pod   *model.Pod
	Count int
}

// Placement puts pods on an existing node or on a new one.
type Placement struct {
	Share
	Existing *model.Node
	New      *NewNode
}

// NewNode is a node to launch.
type NewNode struct {
	Pool     *model.Pool
	Type     *cloudprovider.InstanceType
	Offering *cloudprovider.Offering
	// Labels are those that the node will have, without aliases.
	Labels map[string]string
	Pods   []Share
	// Requested sums the requests of the pods and of the node's daemon pods.
	Requested model.Resources
	// Types names the instance types that would serve as well, cheapest first, Type included.
	Types []string
	// Ceiling, if positive, is a price that no offering which the claim admits is above.
	Ceiling float64
	// Covered is the part of its price that commitments pay for already.
	Covered float64

	// reach is the most that the claim may take from each of the cluster's limits.
	reach            model.Resources
	standby          []string
	requirements     requirements.Set
	leastRequested   model.Resources
	daemonsRequested model.Resources
	customLabels     map[string]string
	relaxedMinValues bool
	turns            map[string][]int
}

// Price is the node's hourly price, disks included.
func (n *NewNode) Price() float64 { return cost.Quote{Type: n.Type, Offering: n.Offering}.Billed() }

// ExistingNode is the pods that go to a node or claim that exists.
type ExistingNode struct {
	Node *model.Node
	Pods []Share
}

// Unplaced is pods that have no place.
type Unplaced struct {
	Share
	Code Code
	// Reason says why in a sentence or two, with the smallest change that would help.
	Reason string
	// Quiet is set for a pod that asks for a node outside every pool, and so needs no event.
	Quiet bool
}

// BarrenPool is a pool that can launch nothing, and why.
type BarrenPool struct {
	Pool   *model.Pool
	Code   Code
	Reason string
}

// Seating says which pending pods to bind to held nodes.
type Seating struct {
	Bindings []Binding
	// Waits has an entry for each of the nodes, by name.
	Waits map[string]Wait
}

// Binding puts a pod on a node.
type Binding struct {
	Pod  *model.Pod
	Node string
	// Lane is the same, and not 0, for bindings that a spread or an affinity ties together. Make
	// those one after another and stop at a failure. All else may be made in any order.
	Lane int
}

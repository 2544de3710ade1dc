package provision

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

// Plan gives every pod that was asked about a place or a reason.
type Plan struct {
	// Nodes are to be launched.
	Nodes []*nodeclaim.Planned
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

// Placement puts pods on an existing node or on a new one.
type Placement struct {
	fit.Share
	Existing *model.Node
	New      *nodeclaim.Planned
}

// ExistingNode is the pods that go to a node or claim that exists.
type ExistingNode struct {
	Node *model.Node
	Pods []fit.Share
}

// Unplaced is pods that have no place.
type Unplaced struct {
	fit.Share
	Code explain.Code
	// Reason says why in a sentence or two, with the smallest change that would help.
	Reason string
	// Quiet is set for a pod that asks for a node outside every pool, and so needs no event.
	Quiet bool
}

// BarrenPool is a pool that can launch nothing, and why.
type BarrenPool struct {
	Pool   *model.Pool
	Code   explain.Code
	Reason string
}

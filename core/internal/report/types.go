// Package report works out what a cluster's nodes cost, what Dovetail would settle at, and what
// stands between the two. It reads nothing but its input, whoever scales the cluster.
//
// The settled fleet is the nodes that are left once consolidation has no more to do. A pin is what
// keeps a node in that fleet whatever its price, such as a PDB that allows no eviction. A what-if
// settles the fleet again after one change. A node is priced if its pool's catalogue has its price;
// the others are listed and left out of every figure. An inferred pool is one made up for nodes
// that have no NodePool.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/exposure"
	"github.com/dovetail-autoscaler/dovetail/core/internal/rightsize"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// Input is a cluster, and how to judge it.
type Input struct {
	view.Input
	Survey cloudprovider.Survey
	// NodeCatalogs, by operating system, price the nodes that are in no NodePool.
	NodeCatalogs map[string]*cloudprovider.Catalog
	// Evidence, unless it is empty, brings advice on requests.
	Evidence rightsize.Evidence
	// By, if set, fills Report.Groups.
	By Grouping
	// Method is chosen by the cluster's size if empty.
	Method Method
	// Progress is told of each step as it starts, from any goroutine. It may be nil.
	Progress func(step string)
}

// Method is how the settled fleet is found.
type Method string

// Methods.
const (
	// Simulated runs the controller's planner, pass after pass, until it finds no move.
	Simulated Method = "simulated"
	// Estimated picks nodes by the planner's rule, repacks them all at once, and adds a margin.
	Estimated Method = "estimated"
)

// Report is the answer. Costs are by the hour, and leave out Unpriced nodes and Pending pods.
type Report struct {
	Time        time.Time `json:"time"`
	CurrentCost float64   `json:"currentCost"`
	SettledCost float64   `json:"settledCost"`
	// CPUSlowdown compares the settled fleet with today's.
	CPUSlowdown Slowdown `json:"cpuSlowdown,omitempty"`
	// Margin is the part of an estimated SettledCost that allows for consolidation stopping short.
	Margin float64 `json:"margin"`
	// Bound is what the pods would cost at least, if nothing were pinned and evictions were free.
	Bound        float64 `json:"bound"`
	Method       Method  `json:"method"`
	CurrentNodes int     `json:"currentNodes"`
	SettledNodes int     `json:"settledNodes"`
	// Pods counts those on priced nodes, without daemon pods. MovedPods end up on another node.
	Pods      int `json:"pods"`
	MovedPods int `json:"movedPods"`

	// CurrentExposure and SettledExposure cover Unpriced nodes too, since a pod there keeps its workload up.
	CurrentExposure exposure.Exposure `json:"currentExposure"`
	SettledExposure exposure.Exposure `json:"settledExposure"`

	Pools []Usage `json:"pools"`
	Types []Usage `json:"instanceTypes"`
	// SettledTypes are the instance types of the settled fleet, the dearest in all first.
	SettledTypes []Usage    `json:"settledInstanceTypes"`
	Pins         []Pin      `json:"pins"`
	WhatIfs      []WhatIf   `json:"whatIfs"`
	Namespaces   []Share    `json:"namespaces"`
	Workloads    []Share    `json:"workloads"`
	Unpriced     []Unpriced `json:"unpricedNodes"`
	Pending      Pending    `json:"pending"`

	// Groups are there if By was asked for.
	By     Grouping `json:"by,omitempty"`
	Groups []Share  `json:"groups,omitempty"`
	// Rightsizing is nil if nothing says what the containers use.
	Rightsizing *Rightsizing `json:"rightsizing,omitempty"`

	// Caveats are shown beside the totals.
	Caveats     []string `json:"caveats"`
	Assumptions []string `json:"assumptions"`
	PriceSource string   `json:"priceSource,omitempty"`
	Warnings    []string `json:"warnings,omitempty"`

	// ClusterID is the UID of kube-system, if that is in the input.
	ClusterID string `json:"-"`
	// Before and After are the priced nodes, for drawing.
	Before []Node `json:"-"`
	After  []Node `json:"-"`
}

// All returns the what-if that makes every change.
func (r *Report) All() WhatIf {
	return lo.FindOrElse(r.WhatIfs, WhatIf{Cost: r.SettledCost, Nodes: r.SettledNodes}, func(w WhatIf) bool { return w.Name == everyChange })
}

// Remarks says in a few words what to know of the totals.
func (r *Report) Remarks() []string {
	return lo.Compact([]string{
		lo.Ternary(r.Method == Estimated, "estimated", ""),
		lo.Ternary(len(r.Unpriced) > 0, fmt.Sprintf("%d with no known price left out", len(r.Unpriced)), ""),
		lo.Ternary(slices.ContainsFunc(r.Caveats, func(caveat string) bool { return strings.HasPrefix(caveat, spotUnknown) }), "spot at the on-demand price", ""),
	})
}

// ByLabel reports whether Groups are other than Namespaces or Workloads.
func (r *Report) ByLabel() bool { return strings.HasPrefix(string(r.By), labelGrouping) }

// Shares returns the groups, or without any the namespaces.
func (r *Report) Shares() []Share { return lo.Ternary(r.By == "", r.Namespaces, r.Groups) }

// Usage sums up the nodes of one pool or instance type. CPU is in cores and memory in GiB.
type Usage struct {
	Name       string  `json:"name"`
	Nodes      int     `json:"nodes"`
	Cost       float64 `json:"cost"`
	IdleCost   float64 `json:"idleCost"`
	CPU        float64 `json:"cpu"`
	IdleCPU    float64 `json:"idleCPU"`
	Memory     float64 `json:"memoryGiB"`
	IdleMemory float64 `json:"idleMemoryGiB"`
}

// Pin is something that keeps nodes in the settled fleet. A node may have several.
type Pin struct {
	// Kind is PodDisruptionBudget, Annotation, Policy, Constraint or Unmanaged.
	Kind    string `json:"kind"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	Nodes   int    `json:"nodes"`
	// Cost is the price of those nodes, and IdleCost the part of it that no pod requests.
	Cost     float64 `json:"cost"`
	IdleCost float64 `json:"idleCost"`
}

// WhatIf is where the settled fleet would go on to after one change.
type WhatIf struct {
	Name  string  `json:"name"`
	Title string  `json:"title"`
	Cost  float64 `json:"cost"`
	// Saving is negative if requests that are raised cost more than the others save.
	Saving     float64 `json:"saving"`
	Nodes      int     `json:"nodes"`
	Assumption string  `json:"assumption"`
	// CPUSlowdown compares the fleet after the change with the settled one.
	CPUSlowdown Slowdown `json:"cpuSlowdown,omitempty"`
}

// Share is the part of today's cost that falls to a namespace, workload or group.
type Share = cost.Share

// Rightsizing is the advice on requests.
type Rightsizing struct {
	// Changes are in order of their saving.
	Changes []Change            `json:"changes"`
	Skipped []rightsize.Skipped `json:"skipped"`
	// Namesakes are the workloads, without a namespace, whose kind and name occur in several.
	Namesakes map[rightsize.Target]bool `json:"-"`
}

// Change is the advice for one workload.
type Change struct {
	rightsize.Advice
	// Freed is the price of the room that it frees on today's nodes, whether or not a node could then go.
	Freed float64 `json:"freed"`
	// Worth is nil for a change that was not priced by itself.
	*Worth
}

// Worth is what a change saves by itself, at list prices. Nodes is that in nodes like those which run the workload.
type Worth struct {
	Saving float64 `json:"saving"`
	Nodes  float64 `json:"nodes"`
}

// Unpriced is a node whose price is not known.
type Unpriced struct {
	Name         string `json:"name"`
	InstanceType string `json:"instanceType"`
	Pods         int    `json:"pods"`
	Reason       string `json:"reason"`
}

// Pending is the pods that have no node.
type Pending struct {
	Pods int `json:"pods"`
	// Cost is what nodes for them would add to the settled fleet.
	Cost float64 `json:"cost"`
	// Unplaced counts those that no pool can serve.
	Unplaced int `json:"unplaced"`
}

// Node is a node to draw.
type Node struct {
	Name, Pool, InstanceType string
	Price                    float64
	New, Pinned              bool
	Pods                     []Pod
}

// Pod is a pod to draw. Share is its part of the node, from 0 to 1.
type Pod struct {
	Namespace, Workload string
	Share               float64
	Daemon              bool
}

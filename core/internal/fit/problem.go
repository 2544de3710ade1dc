package fit

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/devices"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/offering"
	"github.com/dovetail-autoscaler/dovetail/core/internal/packer"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
	"github.com/dovetail-autoscaler/dovetail/core/internal/resilience"
	"github.com/dovetail-autoscaler/dovetail/core/internal/vector"
)

// Policy holds the settings that change a plan. The zero value is the default.
type Policy struct {
	// IgnorePreferences plans as if no pod had preferred affinities or ScheduleAnyway spreads.
	IgnorePreferences bool
	// RelaxMinValues lowers a pool's minValues for a pod that could not otherwise be placed.
	RelaxMinValues bool
	// IgnoreResourceClaims gives no node to a pod that has any.
	IgnoreResourceClaims bool
	// DefaultSpreads apply to pods with no spread of their own.
	DefaultSpreads []corev1.TopologySpreadConstraint
}

// Purpose says what a problem is compiled for.
type Purpose int

const (
	// ForPlanning sees the cluster as it will be: departing nodes are gone, and others have started.
	// Some surging pods still count: see plannedNodes.
	ForPlanning Purpose = iota
	// ForBinding sees it as kube-scheduler does now, and buys nothing.
	ForBinding
	// ForExplaining is planning with whole catalogues, to show what a NodePool's requirements rule out.
	ForExplaining
)

// Problem is a snapshot and some pods, compiled to numbers. Its caches fill as it is used,
// so it belongs to one goroutine.
type Problem struct {
	Snapshot *model.Snapshot
	Scope    Scope
	Policy   Policy
	purpose  Purpose

	// Existing are the nodes and NodeClaims that count, by node index.
	Existing []*model.Node
	// Pools may launch nodes, but the BarrenPools among them have no offering or miss their minValues.
	Pools       []*offering.Pool
	BarrenPools []*offering.Pool
	Dimensions  vector.Dimensions
	// PodSlots is the dimension that counts pods.
	PodSlots int
	storage  *storage
	// devices is nil unless some of the pods may be given one.
	devices *deviceRoom
	// attachLimits has, for each dimension that counts volumes, the limit by instance type.
	attachLimits []func(instanceType string) int64
	// InitialLimits is what the existing nodes leave of each limit. An offering's Draws index it.
	InitialLimits []int64
	// ClusterLimits index the limits that all pools share, and ClusterUsed is what the nodes take of them.
	ClusterLimits map[corev1.ResourceName]int
	ClusterUsed   model.Resources
	Meter         *quota.Meter
	PriceList     *cost.PriceList
	// InitialTally is the usage of nodes, and Usages that of each offering. Both are nil without commitments.
	InitialTally cost.Tally
	Usages       []cost.Usage
	// Census is nil unless the problem is for planning, and some pool has a resilience budget.
	Census *resilience.Census

	Offerings *offering.Index
	nodeSets  *nodeSets
	topology  *topology
	Daemons   []*Daemon
	Groups    []*Group
	// overheads holds the daemon pods of each offering, by its index.
	overheads []*DaemonOverhead
	// staticPods holds what those of a new node request, by pool name.
	staticPods map[string]model.Resources
	// WeightTiers are the offerings of each pool weight, heaviest first. What is set aside for
	// us is paid for already, and comes before the rest of its weight. Regional offerings come after zonal ones.
	WeightTiers []offering.Set
	// regional are the offerings that are in no known zone.
	regional offering.Set
	// nominated are pending pods, not among the groups, for which a node is being freed.
	nominated []*model.Pod

	// maxDraws is the most that one of a pool's offerings draws on each limit, by the pool's index.
	maxDraws [][]packer.Draw
	// buyable is the last answer of BuyableWithin, for buyableLimits.
	buyable       offering.Set
	buyableLimits []int64

	// FlexibleNodes is a cache for package draft, since the trials of one problem ask for the same again and again. For a set of accepted
	// offerings it holds, by an offering's index, its node with MinInstanceTypes alternatives as large as itself, or nil if there are too few.
	FlexibleNodes map[offering.Set]map[int]*NewNode

	splits map[splitKey][]DomainOfferings
	// countedBy caches the counters of the pods on nodes that are removed.
	countedBy map[*model.PodGroup][]*Counter
}

// Compile prepares the snapshot for placing the pods, which it leaves unchanged.
func Compile(snap *model.Snapshot, pods []*model.Pod, policy Policy, purpose Purpose) *Problem {
	return Scope{Pools: snap.Pools, Nodes: snap.Nodes}.Compile(snap, pods, policy, purpose)
}

// Compile is the function Compile for a part of the snapshot.
func (s Scope) Compile(snap *model.Snapshot, pods []*model.Pod, policy Policy, purpose Purpose) *Problem {
	pods = slices.Compact(slices.SortedFunc(slices.Values(pods), model.ComparePods))
	p := s.newProblem(snap, pods, policy, purpose)
	if purpose == ForPlanning {
		p.Census = resilience.NewCensus(snap, p.PriceList, pods, p.Existing)
	}
	requests := p.requestsOf(pods)
	p.addNodes(requests)
	p.addGroups(requests)
	p.reserveDomains()
	if purpose != ForBinding {
		p.checkSuccessorsSeats()
	}
	return p
}

func (s Scope) newProblem(snap *model.Snapshot, pods []*model.Pod, policy Policy, purpose Purpose) *Problem {
	if s.catalogs == nil {
		s.catalogs = offering.NewCatalogs(snap.Labels)
	}
	p := &Problem{Snapshot: snap, Scope: s, Policy: policy, purpose: purpose, Existing: s.Nodes, splits: map[splitKey][]DomainOfferings{}, countedBy: map[*model.PodGroup][]*Counter{}}
	p.PriceList, p.Meter = cost.NewPriceList(snap), quota.NewMeter(snap)
	if purpose != ForBinding {
		p.Existing = plannedNodes(s.Nodes, pods, policy)
		p.Pools = s.usablePools()
	}
	p.nominated = lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool {
		return pod.Object.Status.NominatedNodeName != "" && !slices.Contains(pods, pod)
	})
	p.storage = newStorage(snap, pods, p.Existing)
	if cluster := devices.NewCluster(snap, pods); cluster != nil {
		p.devices = &deviceRoom{Cluster: cluster, nodeSets: map[*devices.Demand]*NodeSet{}}
	}
	return p
}

// addNodes measures the nodes, existing and possible, in what the requests ask for.
func (p *Problem) addNodes(requests []*request) {
	p.Dimensions = dimensionsOf(requests, p.Snapshot.Daemons)
	p.PodSlots = slices.Index(p.Dimensions, corev1.ResourcePods)
	p.attachLimits = make([]func(string) int64, len(p.Dimensions))
	for d, name := range p.Dimensions {
		if driver, ok := DriverOf(name); ok {
			p.attachLimits[d] = p.storage.expectedLimits(driver)
		}
	}

	p.addOfferings(requests)
	p.nodeSets = newNodeSets(p.Offerings, lo.Map(p.Existing, p.schedulingView), p.Snapshot.Labels)
	p.addDaemons()
	p.addDevices(requests)
	p.measureRooms()
	p.addLimits()
	p.addCommitments()
}

// schedulingView returns the node with the labels and taints that this problem goes by.
func (p *Problem) schedulingView(node *model.Node, _ int) nodeView {
	labels := node.Labels
	if p.purpose == ForBinding && node.Initialized && node.Object != nil {
		labels = node.Object.Labels
	}
	// Its pods count for the same spreads whichever offering it becomes, so the planned one will do.
	if !node.Launched && len(node.Seats) > 0 {
		labels = p.Snapshot.Labels.WithAliases(lo.Assign(p.forecastLabels(node), labels))
	}
	return nodeView{node.Name, labels, node.Taints}
}

// forecastLabels returns those of the offering that the node's NodeClaim was planned as, if it is still listed.
func (p *Problem) forecastLabels(node *model.Node) map[string]string {
	catalog, forecast := lo.FromPtr(lo.FromPtr(p.Snapshot.Pool(node.Pool)).Catalog), node.Forecast
	typ, _ := lo.Find(catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == forecast.InstanceType })
	for _, o := range lo.FromPtr(typ).Offerings {
		if o.Zone == forecast.Zone && o.CapacityType == forecast.CapacityType {
			return typ.NodeLabels(&o)
		}
	}
	return nil
}

func (p *Problem) addGroups(requests []*request) {
	t := newTopology(p.Snapshot, p.nodeSets)
	p.topology = t
	groups := lo.Map(requests, func(r *request, _ int) *Group { return p.newGroup(r) })

	p.noteAntiAffinities(groups)
	for _, g := range groups {
		g.Rules = append(g.Rules, t.existingAntiAffinityRules(g)...)
		g.constrain()
	}
	for _, g := range groups {
		g.CountedBy = slices.Concat(t.countersOf(g.PodGroup), p.pvcCounters(g.Pods[0]), g.CountedBy)
	}
	p.Groups = mergeGroups(groups, t.counters)
	for _, d := range p.Daemons {
		d.CountedBy = t.countersOf(d.Group)
		for _, c := range d.CountedBy {
			c.Daemons = append(c.Daemons, d)
		}
	}
}

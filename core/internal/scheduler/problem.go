package scheduler

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cost"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/quota"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// purpose says what a problem is compiled for.
type purpose int

const (
	// planning sees the cluster as it will be: departing nodes are gone, and others have started.
	planning purpose = iota
	// seating sees it as kube-scheduler does now, and buys nothing.
	seating
	// explaining is planning with whole catalogues, to show what a pool's requirements rule out.
	explaining
)

// problem is a snapshot and some pods, compiled to numbers. Its caches fill as it is used,
// so it belongs to one goroutine.
type problem struct {
	snap    *model.Snapshot
	policy  Policy
	purpose purpose

	nodes   []*model.Node
	pools   []*pool
	barren  []*pool
	dims    dimensions
	storage *storage
	// attachLimits has, for each dimension that counts volumes, the limit by instance type.
	attachLimits []func(instanceType string) int64
	limits       []int64
	// clusterLimits index the limits that all pools share, and clusterUsed is what the nodes take of them.
	clusterLimits map[corev1.ResourceName]int
	clusterUsed   model.Resources
	meter         *quota.Meter
	priceList     *cost.PriceList
	// standingTally is the usage of nodes, and usages that of each offering. Both are nil without commitments.
	standingTally cost.Tally
	usages        []cost.Usage

	stock    *stock
	scopes   *scopes
	topology *topology
	daemons  []*daemon
	groups   []*group
	// overheads holds the daemon pods of each offering, by its index.
	overheads []*daemonSet
	// tiers are the offerings of each pool weight, heaviest first. What is set aside for
	// us is paid for already, and comes before the rest of its weight.
	tiers []mask
	// nominated are pending pods, not among the groups, for which a node is being freed.
	nominated []*model.Pod

	cells map[cellsKey][]cell
	// classFeeds caches the counters of the pods on nodes that are removed.
	classFeeds map[*model.Class][]*counter
}

func compile(snap *model.Snapshot, pods []*model.Pod, policy Policy, purpose purpose) *problem {
	p := &problem{snap: snap, policy: policy, purpose: purpose, nodes: snap.Nodes, cells: map[cellsKey][]cell{}, classFeeds: map[*model.Class][]*counter{}}
	p.priceList, p.meter = cost.NewPriceList(snap), quota.NewMeter(snap)
	if purpose != seating {
		p.nodes = lo.Filter(snap.Nodes, func(n *model.Node, _ int) bool { return !n.Departing })
		p.pools = usablePools(snap)
	}
	pods = slices.Compact(slices.SortedFunc(slices.Values(pods), model.ComparePods))
	p.nominated = lo.Filter(snap.Pending, func(pod *model.Pod, _ int) bool {
		return pod.Object.Status.NominatedNodeName != "" && !slices.Contains(pods, pod)
	})
	p.storage = newStorage(snap, pods, p.nodes)
	requests := requestsOf(pods, p.storage, policy)
	p.dims = dimensionsOf(requests, snap.Daemons)
	p.attachLimits = make([]func(string) int64, len(p.dims))
	for d, name := range p.dims {
		if driver, ok := driverOf(name); ok {
			p.attachLimits[d] = p.storage.expectedLimits(driver)
		}
	}

	p.addStock(requests)
	p.scopes = newScopes(p.stock, p.pools, lo.Map(p.nodes, p.schedulingView), snap.Labels)
	p.addDaemons()
	p.measureRooms()
	p.addLimits()
	p.addClusterLimits()
	p.addCommitments()
	p.addGroups(requests)
	p.awaitDomains()
	return p
}

func (p *problem) addStock(requests []*request) {
	var demands *labelDemands
	var offerings []*offering
	for _, pl := range p.pools {
		if len(pl.choices) > 0 && demands == nil {
			demands = labelDemandsOf(requests, p.snap.Daemons, p.snap.Labels)
		}
		own := pl.offerings(lo.Ternary(p.purpose == explaining, requirements.Set{}, pl.fromCatalog), pl.customs(demands))
		if _, lacking := pl.lacksVariety(own); len(own) == 0 || lacking && !p.policy.RelaxMinValues && p.purpose == planning {
			p.barren = append(p.barren, pl)
			continue
		}
		offerings = append(offerings, own...)
	}
	p.stock = newStock(offerings)
	for _, weight := range lo.Uniq(lo.Map(p.pools, func(pl *pool, _ int) int32 { return pl.Weight() })) {
		for _, allotted := range []bool{true, false} {
			tier := p.stock.where(func(o *offering) bool { return o.pool.Weight() == weight && (o.Allotment != nil) == allotted })
			if tier != p.stock.none {
				p.tiers = append(p.tiers, tier)
			}
		}
	}
}

// schedulingView returns the node with the labels and taints that this problem goes by.
func (p *problem) schedulingView(node *model.Node, _ int) nodeView {
	labels := node.Labels
	if p.purpose == seating && node.Initialized && node.Object != nil {
		labels = node.Object.Labels
	}
	// Its pods count for the same spreads whichever offering it becomes, so the planned one will do.
	if !node.Launched && len(node.Seats) > 0 {
		labels = p.snap.Labels.WithAliases(lo.Assign(p.forecastLabels(node), labels))
	}
	return nodeView{node.Name, labels, node.Taints}
}

// forecastLabels returns those of the offering that the node's claim was planned as, if it is still listed.
func (p *problem) forecastLabels(node *model.Node) map[string]string {
	catalog, forecast := lo.FromPtr(lo.FromPtr(p.snap.Pool(node.Pool)).Catalog), node.Forecast
	typ, _ := lo.Find(catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == forecast.InstanceType })
	for _, o := range lo.FromPtr(typ).Offerings {
		if o.Zone == forecast.Zone && o.CapacityType == forecast.CapacityType {
			return typ.NodeLabels(&o)
		}
	}
	return nil
}

func (p *problem) addGroups(requests []*request) {
	t := newTopology(p.snap, p.scopes)
	p.topology = t
	groups := lo.Map(requests, func(r *request, _ int) *group { return p.newGroup(r) })

	held, pending := map[*model.Class]bool{}, map[[2]string]bool{}
	for _, g := range groups {
		for name, value := range g.class.Labels {
			pending[[2]string{name, value}] = true
		}
	}
	hold := func(class *model.Class) {
		if !held[class] {
			held[class] = true
			t.hold(class, pending)
		}
	}
	for _, g := range groups {
		hold(g.class)
	}
	for _, d := range p.daemons {
		hold(d.Class)
	}
	for _, pod := range p.nominated {
		hold(pod.Class)
	}
	for _, node := range p.nodes {
		for _, class := range node.Repelling {
			hold(class)
		}
	}

	for _, g := range groups {
		g.rules = append(g.rules, t.mirrorRules(g.class)...)
		g.read()
	}
	for _, g := range groups {
		g.feeds = append(t.feedsOf(g.class), p.claimFeeds(g.pods[0])...)
	}
	p.groups = mergeGroups(groups, t.counters)
	for _, d := range p.daemons {
		d.feeds = t.feedsOf(d.Class)
		for _, c := range d.feeds {
			c.daemons = append(c.daemons, d)
		}
	}
}

func (p *problem) claimFeeds(pod *model.Pod) []*counter {
	var feeds []*counter
	for _, name := range pod.VolumeClaims {
		feeds = append(feeds, p.topology.byClaim[claimKey(pod, name)]...)
	}
	return feeds
}

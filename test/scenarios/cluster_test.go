package scenarios

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"text/template"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// feature is a set of things that a generated cluster has.
type feature uint

const (
	topology    feature = 1 << iota // spread constraints, affinities and host ports
	volumes                         // StatefulSets with zonal volumes
	protections                     // PDBs, do-not-disrupt, single replicas and Jobs
	ageing                          // drifted, expiring and inherited nodes
	inFlight                        // nodes that are starting, draining, cordoned or not ready
	spot                            // spot nodes
	pools                           // a tainted pool with GPUs and a heavier one with ARM
	limits                          // little room under the pools' limits
	overlays                        // NodeOverlays
	buffers                         // CapacityBuffers
	static                          // a pool with spec.replicas
	unmanaged                       // nodes of no pool
	backlog                         // pending pods, some too large for any running node
	everything  feature = 1<<iota - 1
)

// recipe describes a running cluster, and how to ask about it.
type recipe struct {
	seed, nodes int
	with        feature
	// flags are for every command that plans, and disruptionFlags for those that plan moves.
	flags, disruptionFlags string
	// report is the method of the report, or "" for no report.
	report string
}

// The types below are what testdata/cluster.tmpl reads.
type (
	cluster struct {
		Spot, Pools, Limits, Overlays, Buffers, Static, Volumes bool

		// CPUs is the capacity of each pool's nodes.
		CPUs  map[string]int64
		Nodes []*node
		Apps  []*app
	}
	node struct {
		Name, Pool, Zone, State string
		Labels                  map[string]string
		Type                    *cloudprovider.InstanceType
		Age                     time.Duration

		// What is left for pods, in thousandths of a CPU and MiB.
		cpu, memory int64
	}
	app struct {
		Name, Kind, Rule, Protection string
		// Peer is the app to which an affinity refers.
		Peer        string
		CPU, Memory int64
		GPU         bool
		Pods        []pod
	}
	pod struct {
		Name string
		// Node is nil for a pending pod.
		Node *node
	}
)

type generator struct {
	recipe
	random  *rand.Rand
	types   map[string]*cloudprovider.InstanceType
	cluster cluster
}

// generate returns the cluster's manifests. Equal recipes give equal bytes.
func (r recipe) generate() []byte {
	var catalog cloudprovider.Catalog
	lo.Must0(json.Unmarshal(read("testdata/catalog.json"), &catalog))
	g := &generator{
		recipe: r, random: rand.New(rand.NewPCG(uint64(r.seed), 0)),
		types: lo.KeyBy(catalog.InstanceTypes, func(t *cloudprovider.InstanceType) string { return t.Name }),
	}
	g.cluster = cluster{
		Spot: g.has(spot), Pools: g.has(pools), Limits: g.has(limits), Overlays: g.has(overlays),
		Buffers: g.has(buffers), Static: g.has(static), Volumes: g.has(volumes), CPUs: map[string]int64{},
	}
	for i := range r.nodes {
		g.addNode(i)
	}
	for i := range r.nodes + 2 {
		g.addApp(i)
	}
	manifests := template.Must(template.New("cluster.tmpl").Funcs(template.FuncMap{
		"json": func(value any) string { return string(lo.Must(json.Marshal(value))) },
		"ago":  func(age time.Duration) string { return now.Add(-age).Format(`"` + time.RFC3339 + `"`) },
		"span": time.ParseDuration,
		"add":  func(a, b int64) int64 { return a + b },
	}).ParseFiles("testdata/cluster.tmpl"))
	var text bytes.Buffer
	lo.Must0(manifests.Execute(&text, g.cluster))
	return text.Bytes()
}

func (g *generator) has(f feature) bool { return g.with&f != 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

// inTurn gives each choice of the cluster's features to every so many objects, so that a small
// cluster has them all. The rest get "".
func (g *generator) inTurn(i int, choices map[feature][]string) string {
	all := []string{"", "", ""}
	for _, f := range slices.Sorted(maps.Keys(choices)) {
		if g.has(f) {
			all = append(all, choices[f]...)
		}
	}
	return all[(i+g.seed)%len(all)]
}

func (g *generator) addNode(i int) {
	n := &node{
		Pool: "general", Zone: "us-east-1" + pick(g, "a", "b", "c"), Age: time.Duration(2+g.random.IntN(200)) * time.Hour,
		Type: g.types[pick(g, "m5", "c5", "r5", "m6a")+"."+pick(g, "large", "xlarge", "xlarge", "2xlarge", "4xlarge")],
		State: g.inTurn(i, map[feature][]string{
			protections: {"do-not-disrupt"},
			ageing:      {"drifted", "expiring", "drifted", "expired", "inherited"},
			inFlight:    {"draining", "", "launching", "cordoned", "", "draining", "not-ready", "busy"},
		}),
	}
	switch {
	case g.has(pools) && i%8 == 3:
		n.Pool, n.Type = "gpu", g.types["g4dn.xlarge"]
	case g.has(pools) && i%8 == 5:
		n.Pool, n.Type = "arm", g.types["m6g.xlarge"]
	case g.has(static) && i%4 == 2:
		n.Pool, n.Type = "static", g.types["m5.xlarge"]
	case g.has(unmanaged) && i%4 == 0:
		n.Pool, n.State = "", ""
	}
	switch n.State {
	case "launching":
		n.Age = 20 * time.Second
	case "expiring":
		n.Age = 720*time.Hour - 30*time.Minute
	case "expired":
		n.Age = 721 * time.Hour
	}
	n.Name = fmt.Sprintf("%s-%d", lo.CoalesceOrEmpty(n.Pool, "unmanaged"), i)
	n.Labels = lo.Assign(n.Type.Labels, map[string]string{corev1.LabelTopologyZone: n.Zone})
	if n.Pool != "" {
		n.Labels["karpenter.sh/nodepool"], n.Labels["karpenter.sh/capacity-type"] = n.Pool, "on-demand"
	}
	if n.Pool == "general" && g.has(spot) {
		n.Labels["karpenter.sh/capacity-type"] = pick(g, "spot", "on-demand")
	}
	// The DaemonSet takes its share first.
	n.cpu, n.memory = n.Type.Allocatable.Cpu().MilliValue()-100, n.Type.Allocatable.Memory().Value()>>20-128
	g.cluster.CPUs[n.Pool] += n.Type.Capacity.Cpu().Value()
	g.cluster.Nodes = append(g.cluster.Nodes, n)
}

func (g *generator) addApp(i int) {
	a := &app{
		Name: fmt.Sprintf("app-%d", i), Kind: "Deployment", Peer: fmt.Sprintf("app-%d", max(i-1, 0)), CPU: pick[int64](g, 100, 250, 250, 500, 1000, 1500),
		Rule: g.inTurn(i, map[feature][]string{
			topology: {"zone-spread", "host-spread", "soft-spread", "anti-affinity", "soft-anti-affinity", "affinity", "zone", "soft-zone", "host-port"},
			spot:     {"on-demand"},
		}),
		Protection: g.inTurn(i, map[feature][]string{protections: {"pdb", "single", "spent-pdb", "pdb", "", "do-not-disrupt", "", "job", "pdb"}}),
	}
	a.Memory = a.CPU * pick[int64](g, 1, 2, 4, 6)
	running, pending := 2+g.random.IntN(4), 0
	switch {
	case a.Protection == "single", a.Protection == "do-not-disrupt", a.Protection == "spent-pdb":
		running = 1
	case a.Protection == "job":
		a.Kind, running = "Job", 1
	case g.has(volumes) && i%3 == 1:
		a.Kind, pending = "StatefulSet", g.random.IntN(2)
	case g.has(pools) && i%8 == 2:
		a.GPU, running, pending = true, 1, 2
	case g.has(backlog) && i%2 == 0:
		a.CPU, a.Memory, running, pending = a.CPU+pick[int64](g, 0, 2500, 6000), a.Memory+4096, 1, 2+g.random.IntN(7)
	}
	if !g.has(backlog) {
		pending = 0
	}
	for k := range running + pending {
		p := pod{Name: fmt.Sprintf("%s-%d", a.Name, k)}
		if k < running {
			p.Node = g.bind(a)
		}
		if p.Node != nil || g.has(backlog) {
			a.Pods = append(a.Pods, p)
		}
	}
	if len(a.Pods) == 0 {
		return
	}
	g.cluster.Apps = append(g.cluster.Apps, a)
}

// bind takes room for a pod on a random node, or returns nil. It keeps the rules that depend on
// the node alone. Spreads and affinities may be broken, as they come to be in a real cluster.
func (g *generator) bind(a *app) *node {
	onePerNode := a.GPU || a.Rule == "anti-affinity" || a.Rule == "host-port"
	for _, i := range g.random.Perm(len(g.cluster.Nodes)) {
		n := g.cluster.Nodes[i]
		switch {
		case n.State == "launching", n.cpu < a.CPU, n.memory < a.Memory, a.GPU != (n.Pool == "gpu"):
		case onePerNode && slices.ContainsFunc(a.Pods, func(p pod) bool { return p.Node == n }):
		case a.Rule == "zone" && n.Zone != "us-east-1b":
		case a.Rule == "on-demand" && n.Labels["karpenter.sh/capacity-type"] != "on-demand":
		default:
			n.cpu, n.memory = n.cpu-a.CPU, n.memory-a.Memory
			return n
		}
	}
	return nil
}

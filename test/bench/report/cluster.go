package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

const podsPerNode = 30

// app is a Deployment or a DaemonSet. CPU is in thousandths, and memory in MiB.
type app struct {
	namespace, name             string
	cpu, memory                 int
	daemon, overZones, apart    bool
	guarded, blocked, annotated bool
}

type node struct {
	name, group, typ, zone string
	cpu, memory            int
	pods                   []*app
}

type cluster struct {
	nodes []*node
	apps  []*app
}

// newCluster fills node groups to about half, as a scheduler that spreads would.
func newCluster(size int, seed uint64) *cluster {
	random, c := rand.New(rand.NewPCG(seed, 0)), &cluster{}
	groups := []node{
		{group: "general", typ: "m5.4xlarge", cpu: 15890, memory: 59000},
		{group: "general", typ: "m5.2xlarge", cpu: 7910, memory: 29000},
		{group: "general", typ: "m5.4xlarge", cpu: 15890, memory: 59000},
		{group: "compute", typ: "c5.4xlarge", cpu: 15890, memory: 27000},
	}
	for _, name := range []string{"aws-node", "kube-proxy", "log-agent"} {
		c.apps = append(c.apps, &app{namespace: "kube-system", name: name, cpu: 100, memory: 128, daemon: true})
	}
	for i := range size {
		n := groups[i%len(groups)]
		n.name, n.zone, n.pods = fmt.Sprintf("ip-10-0-%d-%d.ec2.internal", i/250, i%250), "us-east-1"+string(rune('a'+i%3)), slices.Clone(c.apps[:3])
		c.nodes = append(c.nodes, &n)
	}
	namespaces := []string{"checkout", "search", "catalog", "payments", "analytics", "media", "identity", "platform"}
	roles := []string{"api", "worker", "web", "cache", "indexer", "gateway"}
	for i, left, cursor := 0, size*(podsPerNode-3), 0; left > 0; i++ {
		cpu := []int{50, 100, 100, 200, 250, 250, 500, 750}[random.IntN(8)]
		a := &app{
			namespace: namespaces[min(random.IntN(8), random.IntN(9))], name: fmt.Sprintf("%s-%d", roles[i%len(roles)], i),
			cpu: cpu, memory: cpu * (1 + random.IntN(5)), overZones: i%5 == 2, apart: i%10 == 4, guarded: i%3 == 0,
		}
		replicas := min(2+random.IntN(min(36, size)), left)
		if a.blocked, a.annotated = i%90 == 3, i%120 == 7; a.blocked || a.annotated {
			replicas = 1
		}
		c.apps = append(c.apps, a)
		// Consecutive nodes are in different zones.
		for tries := 0; replicas > 0 && tries < size; tries++ {
			if cursor = (cursor + 1) % size; c.nodes[cursor].takes(a) && random.IntN(16_000) < c.nodes[cursor].cpu {
				c.nodes[cursor].pods, replicas, left = append(c.nodes[cursor].pods, a), replicas-1, left-1
			}
		}
	}
	return c
}

func (n *node) takes(a *app) bool {
	cpu, memory := a.cpu, a.memory
	for _, pod := range n.pods {
		cpu, memory = cpu+pod.cpu, memory+pod.memory
	}
	return cpu <= n.cpu && memory <= n.memory && len(n.pods) < 58
}

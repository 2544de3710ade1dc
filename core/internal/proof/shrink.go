package proof

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Shrink returns the least of the cluster that it can find on which the test still fails.
func (c *Cluster) Shrink(fails func(*Cluster) bool) *Cluster {
	least := *c
	for shrunk := true; shrunk; {
		shrunk = false
		try := func(change func(*Cluster)) {
			next := least
			if change(&next); next.String() != least.String() && fails(&next) {
				least, shrunk = next, true
			}
		}
		for _, pod := range slices.Backward(slices.Concat(least.Bound, least.Pending)) {
			try(func(c *Cluster) { c.Pending, c.Bound = lo.Without(c.Pending, pod), lo.Without(c.Bound, pod) })
		}
		for _, node := range least.Nodes {
			try(func(c *Cluster) {
				c.Nodes = lo.Without(c.Nodes, node)
				c.Bound = lo.Reject(c.Bound, func(pod *corev1.Pod, _ int) bool { return pod.Spec.NodeName == node.Name })
			})
		}
		for _, set := range least.DaemonSets {
			try(func(c *Cluster) { c.DaemonSets = lo.Without(c.DaemonSets, set) })
		}
		for _, pool := range least.Pools {
			try(func(c *Cluster) { c.Pools = lo.Without(c.Pools, pool) })
		}
		for _, t := range least.Catalog.InstanceTypes {
			try(func(c *Cluster) {
				c.Catalog = new(*c.Catalog)
				c.Catalog.InstanceTypes = lo.Without(c.Catalog.InstanceTypes, t)
			})
		}
		for _, workload := range lo.UniqMap(least.Pending, func(pod *corev1.Pod, _ int) string { return pod.GenerateName }) {
			for _, simplify := range simplifications {
				try(func(c *Cluster) {
					c.Pending = lo.Map(c.Pending, func(pod *corev1.Pod, _ int) *corev1.Pod {
						if pod.GenerateName == workload {
							pod = pod.DeepCopy()
							simplify(&pod.Spec)
						}
						return pod
					})
				})
			}
		}
	}
	return &least
}

var simplifications = []func(*corev1.PodSpec){
	func(s *corev1.PodSpec) { s.NodeSelector = nil },
	func(s *corev1.PodSpec) { s.Affinity.NodeAffinity = nil },
	func(s *corev1.PodSpec) { s.Affinity.PodAffinity = nil },
	func(s *corev1.PodSpec) { s.Affinity.PodAntiAffinity = nil },
	func(s *corev1.PodSpec) { s.TopologySpreadConstraints = lo.Drop(s.TopologySpreadConstraints, 1) },
	func(s *corev1.PodSpec) { s.TopologySpreadConstraints = lo.DropRight(s.TopologySpreadConstraints, 1) },
	func(s *corev1.PodSpec) { s.Tolerations = nil },
	func(s *corev1.PodSpec) { s.Volumes = nil },
	func(s *corev1.PodSpec) { s.InitContainers = nil },
	func(s *corev1.PodSpec) { s.Containers[0].Ports = nil },
	func(s *corev1.PodSpec) { s.Priority, s.PriorityClassName = nil, "" },
}

// String describes the cluster briefly, for someone who has to work out a failure.
func (c *Cluster) String() string {
	var b strings.Builder
	for _, t := range c.Catalog.InstanceTypes {
		fmt.Fprint(&b, "type ", t.Name)
		for _, o := range t.Offerings {
			if !o.Unavailable {
				fmt.Fprintf(&b, " %s/%s=%.4g", o.Zone, o.CapacityType, o.Price)
			}
		}
		b.WriteString("\n")
	}
	for _, pool := range c.Pools {
		t := pool.Spec.Template
		fmt.Fprintln(&b, pool.Name, "weight", lo.FromPtr(pool.Spec.Weight), "limits", brief(pool.Spec.Limits), brief(t.Metadata.Labels), brief(t.Spec.Requirements), brief(t.Spec.Taints))
	}
	for _, set := range c.DaemonSets {
		fmt.Fprintln(&b, set.Name, brief(set.Spec.Template.Spec))
	}
	for _, node := range c.Nodes {
		fmt.Fprintln(&b, describeNode(node), brief(node.Spec.Taints))
	}
	described := map[string]bool{}
	for _, pod := range slices.Concat(c.Pending, c.Bound) {
		fmt.Fprint(&b, "pod ", pod.Namespace, "/", pod.Name, " ", pod.Spec.NodeName, lo.Ternary(pod.DeletionTimestamp != nil, " terminating", ""))
		for _, name := range claimNames(pod, 0) {
			claim := c.volumeClaim(name)
			fmt.Fprint(&b, " ", name, "@", *claim.Spec.StorageClassName)
			if volume, bound := lo.Find(c.Volumes, func(v *corev1.PersistentVolume) bool { return v.Name == claim.Spec.VolumeName }); bound {
				fmt.Fprint(&b, volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values)
			}
		}
		if spec := pod.Spec; pod.GenerateName != "" && !described[pod.GenerateName] {
			described[pod.GenerateName], spec.Volumes = true, nil
			fmt.Fprint(&b, " ", brief(pod.Labels), " ", brief(spec))
		}
		b.WriteString("\n")
	}
	return b.String()
}

func describeNode(node *corev1.Node) string {
	return fmt.Sprint(node.Name, lo.Compact(lo.Map([]string{v1.LabelNodePool, corev1.LabelInstanceTypeStable, labelZone, v1.LabelCapacityType, labelRack, labelTeam},
		func(key string, _ int) string { return node.Labels[key] })))
}

var abbreviations = strings.NewReplacer(`"`, "", "DuringSchedulingIgnoredDuringExecution", "", `"image":"pause",`, "", `"name":"main",`, "",
	"topology.kubernetes.io/", "", "kubernetes.io/", "", "example.com/", "", "karpenter.sh/", "")

func brief[T any](value T) string { return abbreviations.Replace(string(lo.Must(json.Marshal(value)))) }

// String describes the outcome briefly.
func (o *Outcome) String() string {
	var b strings.Builder
	for _, p := range o.Purchases {
		fmt.Fprintln(&b, p.Claim.Name, p.Type.Name, p.Offering.Zone, p.Offering.CapacityType, brief(p.Claim.Labels), brief(p.Claim.Spec.Requirements))
	}
	for _, step := range o.Steps {
		fmt.Fprintln(&b, step.Pod.Name, "on", step.Node)
	}
	for _, pod := range o.Unplaced {
		fmt.Fprintln(&b, pod.Name, "is left out")
	}
	return b.String()
}

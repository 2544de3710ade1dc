package proof

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// Question asks brute force for the cheapest fleet that runs some pods.
type Question struct {
	Pods []*corev1.Pod
	// Fixed says, for the pods in it, which existing node they go to, or "" for a new one.
	Fixed map[*corev1.Pod]string
	// LeastExisting is how many of the pods must go to existing nodes.
	LeastExisting int
	// Below is a cost that the answer must be under. Any is set if it need not be the cheapest.
	Below float64
	Any   bool
}

// Answer is a fleet, in words, and its cost.
type Answer struct {
	Cost  float64
	Fleet []string
}

// option is one node that a pool can launch.
type option struct {
	Purchase
	pool  *v1.NodePool
	empty *Host
	price float64
}

type search struct {
	*World
	Question
	options []*option
	// launchable are the nodes that each pod could have for itself.
	launchable map[*corev1.Pod][]*Host
	place      map[*corev1.Pod]*Host
	best       *Answer
}

// BruteForce tries every way to share the pods among existing and new nodes, every offering
// for each new node, and every order. It returns nil if none works.
//
// Beside kube-scheduler's filters it keeps two rules of the planner's: a spread also counts
// the empty domains that the pod could launch a node in, and a hostname spread's minimum is 0.
func (c *Cluster) BruteForce(q Question) *Answer {
	s := &search{World: c.World(), Question: q, options: c.options(), launchable: map[*corev1.Pod][]*Host{}, place: map[*corev1.Pod]*Host{}}
	for _, pod := range q.Pods {
		s.launchable[pod] = []*Host{}
		for _, o := range s.options {
			if s.refusesAlone(pod, o.empty) == "" {
				s.launchable[pod] = append(s.launchable[pod], o.empty)
			}
		}
		s.launchable[pod] = lo.UniqBy(s.launchable[pod], s.looks)
	}
	s.share(q.Pods, nil)
	return s.best
}

// options lists all that the pools can launch, cheapest first.
func (c *Cluster) options() (options []*option) {
	for _, pool := range c.Pools {
		template, values := pool.Spec.Template, []string{""}
		for _, r := range template.Spec.Requirements {
			if r.Key == labelRack {
				values = r.Values
			}
		}
		for _, rack := range values {
			claim := &v1.NodeClaim{Spec: v1.NodeClaimSpec{NodeClaimTemplateSpec: template.Spec}}
			claim.Name = "imagined"
			claim.Labels = lo.Assign(lo.OmitByValues(map[string]string{v1.LabelNodePool: pool.Name, labelRack: rack}, []string{""}), template.Metadata.Labels)
			for _, choice := range c.Admitted(claim) {
				options = append(options, &option{Purchase{claim, choice}, pool, c.Launch(claim, choice), choice.Offering.Price + choice.Type.DiskPrice})
			}
		}
	}
	slices.SortStableFunc(options, func(a, b *option) int { return cmp.Compare(a.price, b.price) })
	return options
}

// looks is the same for new nodes that no pod on another node can tell apart.
func (s *search) looks(host *Host) string {
	var looks []string
	for _, pod := range slices.Concat(s.Pods, s.Bound) {
		for _, term := range slices.Concat(affinityTerms(pod), antiAffinityTerms(pod)) {
			looks = append(looks, host.Labels[term.TopologyKey])
		}
		for _, spread := range hardSpreads(pod) {
			looks = append(looks, host.Labels[spread.TopologyKey], fmt.Sprint(selectsNode(pod, host.Node), toleratesNode(pod, host.Node)))
		}
		if len(pod.Spec.Volumes) > 0 {
			looks = append(looks, host.Labels[labelZone])
		}
	}
	return fmt.Sprint(looks)
}

// share gives each pod an existing node, or a place in a group that will have a new one.
func (s *search) share(pods []*corev1.Pod, groups [][]*corev1.Pod) {
	if len(pods) == 0 {
		if len(s.Pods)-len(lo.Flatten(groups)) >= s.LeastExisting {
			s.buy(groups, lo.Map(groups, s.holders), nil, 0)
		}
		return
	}
	pod := pods[0]
	name, fixed := s.Fixed[pod]
	for _, host := range s.Hosts {
		if (!fixed || name == host.Name) && s.refusesAlone(pod, host) == "" {
			s.place[pod] = host
			s.share(pods[1:], groups)
		}
	}
	if name != "" {
		return
	}
	for i := range groups {
		joined := slices.Clone(groups)
		joined[i] = append(slices.Clone(groups[i]), pod)
		s.share(pods[1:], joined)
	}
	s.share(pods[1:], append(slices.Clone(groups), []*corev1.Pod{pod}))
}

// holders lists the options with room for the group, without those that only cost more.
func (s *search) holders(group []*corev1.Pod, _ int) []*option {
	return lo.UniqBy(lo.Filter(s.options, func(o *option, _ int) bool {
		host := *o.empty
		return lo.EveryBy(group, func(pod *corev1.Pod) bool {
			defer func() { host.Pods = append(slices.Clip(host.Pods), pod) }()
			return s.refusesAlone(pod, &host) == ""
		})
	}), func(o *option) string {
		if len(o.pool.Spec.Limits) > 0 {
			return s.looks(o.empty) + o.pool.Name + o.Type.Name
		}
		return s.looks(o.empty)
	})
}

// buy chooses an option for each group in turn.
func (s *search) buy(groups [][]*corev1.Pod, holders [][]*option, bought []*option, cost float64) {
	rest := holders[len(bought):]
	least := cost + lo.SumBy(rest, func(options []*option) float64 {
		if len(options) == 0 {
			return math.Inf(1)
		}
		return options[0].price
	})
	if least >= s.Below || s.Any && s.best != nil {
		return
	}
	if len(rest) == 0 {
		if s.order(s.Pods, 0, map[int]bool{}) {
			s.Below, s.best = cost, &Answer{Cost: cost, Fleet: lo.Map(s.Pods, func(pod *corev1.Pod, _ int) string {
				return fmt.Sprint(pod.Name, " on ", describeNode(s.place[pod].Node))
			})}
		}
		return
	}
	for _, o := range rest[0] {
		next := append(slices.Clip(bought), o)
		if s.passedLimit(o.pool, lo.FilterMap(next, func(b *option, _ int) ([]*cloudprovider.InstanceType, bool) {
			return []*cloudprovider.InstanceType{b.Type}, b.pool == o.pool
		})) != "" {
			continue
		}
		node := *o.empty.Node
		node.Name = fmt.Sprint("new-", len(bought))
		node.Labels = lo.Assign(node.Labels, map[string]string{corev1.LabelHostname: node.Name})
		host := &Host{Node: &node, VolumeLimit: o.empty.VolumeLimit, Pods: slices.Clip(o.empty.Pods)}
		for _, pod := range groups[len(bought)] {
			s.place[pod] = host
		}
		s.Hosts = append(s.Hosts, host)
		if s.peaceful(slices.Concat(groups[:len(next)]...)) {
			s.buy(groups, holders, next, cost+o.price)
		}
		s.Hosts = s.Hosts[:len(s.Hosts)-1]
	}
}

// peaceful reports whether the pods pass the filters that no further pod or node could help.
func (s *search) peaceful(pods []*corev1.Pod) bool {
	if len(pods) == 0 {
		return true
	}
	pod, host := pods[0], s.place[pods[0]]
	return s.volumesReach(pod, host) && s.keepsAway(pod, host) && while(pod, host, func() bool { return s.peaceful(pods[1:]) })
}

// order reports whether the pods not yet done can go to their places in some order.
func (s *search) order(pods []*corev1.Pod, done int, failed map[int]bool) bool {
	if done == 1<<len(pods)-1 {
		return true
	}
	for i, pod := range pods {
		host, next := s.place[pod], done|1<<i
		if next != done && !failed[next] && s.Refuses(pod, host) == "" && s.keepsSpreads(pod, host, s.launchable[pod]) &&
			while(pod, host, func() bool { return s.order(pods, next, failed) }) {
			return true
		}
	}
	failed[done] = true
	return false
}

// while asks a question with the pod on the host.
func while(pod *corev1.Pod, host *Host, ask func() bool) bool {
	host.Pods = append(host.Pods, pod)
	defer func() { host.Pods = host.Pods[:len(host.Pods)-1] }()
	return ask()
}

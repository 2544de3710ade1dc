package lint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
)

// steadyMillicores is about what a small burstable type can sustain.
const steadyMillicores = 400

// service is a workload whose pods run until they are stopped.
type service struct {
	entry    *manifest.Entry
	template *corev1.PodTemplateSpec
	declared *int32
}

func (s *service) String() string { return s.entry.Kind + " " + s.entry.Name }

func (l *linter) readWorkload(entry *manifest.Entry) {
	switch o := entry.Object.(type) {
	case *appsv1.Deployment:
		l.services = append(l.services, &service{entry, &o.Spec.Template, o.Spec.Replicas})
	case *appsv1.StatefulSet:
		l.services = append(l.services, &service{entry, &o.Spec.Template, o.Spec.Replicas})
	case *appsv1.ReplicaSet:
		if metav1.GetControllerOf(o) == nil {
			l.services = append(l.services, &service{entry, &o.Spec.Template, o.Spec.Replicas})
		}
	case nil:
		// A HorizontalPodAutoscaler, or KEDA's ScaledObject.
		var scaler struct {
			Metadata struct{ Namespace string }
			Spec     struct {
				ScaleTargetRef               struct{ Kind, Name string }
				MinReplicas, MinReplicaCount int
			}
		}
		if bytes.Contains(entry.JSON, []byte("scaleTargetRef")) && json.Unmarshal(entry.JSON, &scaler) == nil {
			target := scaler.Spec.ScaleTargetRef
			name := cmp.Or(target.Kind, "Deployment") + " " + cmp.Or(scaler.Metadata.Namespace, metav1.NamespaceDefault) + "/" + target.Name
			l.scalers[name] = append(l.scalers[name], autoscaler{entry, max(1, scaler.Spec.MinReplicas, scaler.Spec.MinReplicaCount)})
		}
	}
}

// autoscaler sets the replicas of a service.
type autoscaler struct {
	entry *manifest.Entry
	least int
}

// means is false if an object that refers to the service is nearer to another of its name, and so is another cluster's.
func (l *linter) means(entry *manifest.Entry, s *service) bool {
	namesakes := lo.Filter(l.services, func(other *service, _ int) bool {
		return other.entry.Name == s.entry.Name && other.entry.Kind == s.entry.Kind
	})
	// Of two that are as near, the first is kept.
	return nearest(entry.File, append([]*service{s}, namesakes...), func(s *service) *manifest.Entry { return s.entry })[0] == s
}

// replicas is the fewest pods that the service runs.
func (l *linter) replicas(s *service) int {
	for _, a := range nearest(s.entry.File, l.scalers[s.String()], func(a autoscaler) *manifest.Entry { return a.entry }) {
		if l.means(a.entry, s) {
			return a.least
		}
	}
	return int(lo.FromPtrOr(s.declared, 1))
}

// request sums over the containers. A limit stands in for a missing request.
func (s *service) request(name corev1.ResourceName) int64 {
	return lo.SumBy(s.template.Spec.Containers, func(c corev1.Container) int64 {
		amount := lo.ValueOr(c.Resources.Requests, name, c.Resources.Limits[name])
		return amount.MilliValue()
	})
}

// copies is how many of the service's pods the node has room for.
func (s *service) copies(n node) int {
	copies := n.Allocatable.Pods().Value()
	for _, c := range s.template.Spec.Containers {
		for name := range lo.Assign(c.Resources.Limits, c.Resources.Requests) {
			if need, have := s.request(name), n.Allocatable[name]; need > 0 {
				copies = min(copies, have.MilliValue()/need)
			}
		}
	}
	return int(copies)
}

// homes returns the nodes that the service's pods could get from the heaviest pools that take them.
func (l *linter) homes(s *service) map[*pool][]node {
	spec := &s.template.Spec
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec})
	homes, heaviest := map[*pool][]node{}, int32(0)
	var candidate corev1.Node
	for _, p := range nearest(s.entry.File, l.pools, func(p *pool) *manifest.Entry { return p.entry }) {
		weight := lo.FromPtr(p.Spec.Weight)
		_, repelled := corehelpers.FindMatchingUntoleratedTaint(logr.Discard(), p.Spec.Template.Spec.Taints, spec.Tolerations,
			func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, false)
		if repelled || weight < heaviest {
			continue
		}
		nodes := lo.Filter(p.nodes, func(n node, _ int) bool {
			candidate.Labels = n.labels
			matches, _ := affinity.Match(&candidate)
			return matches && s.copies(n) > 0
		})
		if len(nodes) == 0 {
			continue
		}
		if weight > heaviest {
			clear(homes)
		}
		homes[p], heaviest = nodes, weight
	}
	return homes
}

func (l *linter) checkBurstable() {
	burstable := func(n node) bool { return l.Burstable != nil && l.Burstable(n.InstanceType) }
	if !slices.ContainsFunc(l.pools, func(p *pool) bool { return slices.ContainsFunc(p.nodes, burstable) }) {
		return
	}
	exposed := map[*pool][]string{}
	for _, s := range l.services {
		if s.request(corev1.ResourceCPU)*int64(l.replicas(s)) < steadyMillicores {
			continue
		}
		for p, nodes := range l.homes(s) {
			if slices.ContainsFunc(nodes, burstable) {
				exposed[p] = append(exposed[p], s.String())
			}
		}
	}
	for p, services := range exposed {
		types := typeNames(lo.Filter(p.nodes, func(n node, _ int) bool { return burstable(n) }))
		l.warn(p.entry, "burstable-types", requirementsField, "Add the requirement "+cmp.Or(l.NotBurstable, "that leaves them out"),
			"%s can land on burstable types (%s), which under steady load are throttled or cost more than their listed price", some(services), some(types))
	}
}

package lint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// steadyMillicores is about what a small burstable type can sustain.
const steadyMillicores = 400

// service is a workload whose pods run until they are stopped.
type service struct {
	entry    *manifest.Entry
	pod      *corev1.Pod
	requests model.Resources
	declared *int32
}

func (l *linter) addService(entry *manifest.Entry) {
	template, replicas := model.TemplateOf(entry.Object)
	pod := model.PodFromTemplate(entry.Object.GetNamespace(), entry.Object.GetName(), template)
	l.services = append(l.services, &service{entry, pod, model.PodGroupOf(pod).Requests, replicas})
}

func (s *service) String() string { return s.entry.Kind + " " + s.entry.Name }

func (l *linter) readWorkload(entry *manifest.Entry) {
	switch o := entry.Object.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet:
		l.addService(entry)
	case *appsv1.ReplicaSet:
		if metav1.GetControllerOf(o) == nil {
			l.addService(entry)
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
	entry       *manifest.Entry
	minReplicas int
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
			return a.minReplicas
		}
	}
	return int(lo.FromPtrOr(s.declared, 1))
}

// copies is how many of the service's pods the node has room for.
func (s *service) copies(n node) int {
	return fit.Copies(s.requests, n.allocatable, nil)
}

// hosts returns the nodes that the service's pods could get from the heaviest pools that take them.
func (l *linter) hosts(s *service) map[*pool][]node {
	affinity := nodeaffinity.GetRequiredNodeAffinity(s.pod)
	hosts, heaviest := map[*pool][]node{}, int32(0)
	var candidate corev1.Node
	for _, p := range nearest(s.entry.File, l.pools, func(p *pool) *manifest.Entry { return p.entry }) {
		weight := lo.FromPtr(p.Spec.Weight)
		_, untolerated := fit.Untolerated(p.Spec.Template.Spec.Taints, s.pod.Spec.Tolerations, fit.BlockingEffects)
		if untolerated || weight < heaviest {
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
			clear(hosts)
		}
		hosts[p], heaviest = nodes, weight
	}
	return hosts
}

func (l *linter) checkBurstable() {
	burstable := func(n node) bool { return l.Burstable != nil && l.Burstable(n.InstanceType) }
	if !slices.ContainsFunc(l.pools, func(p *pool) bool { return slices.ContainsFunc(p.nodes, burstable) }) {
		return
	}
	exposed := map[*pool][]string{}
	for _, s := range l.services {
		if s.requests[corev1.ResourceCPU]*int64(l.replicas(s)) < steadyMillicores {
			continue
		}
		for p, nodes := range l.hosts(s) {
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

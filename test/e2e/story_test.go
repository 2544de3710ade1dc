package e2e_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const storyLabel = "example.com/story"

// story is one test's share of the cluster. Its name is its namespace, the prefix of its pools'
// names, and the value of a label that keeps its pods on its nodes.
type story string

func begin(ctx context.Context, name string) story {
	GinkgoHelper()
	s := story(name)
	Expect(cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(cluster.Client.DeleteAllOf(ctx, object("policy/v1", "PodDisruptionBudget"), client.InNamespace(name))).To(Succeed())
		Expect(cluster.Client.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(name))).To(Succeed())
		Expect(cluster.Client.DeleteAllOf(ctx, object("karpenter.sh/v1", "NodePool"), client.MatchingLabels{storyLabel: name})).To(Succeed())
		Expect(cluster.Err()).To(Succeed())
	})
	return s
}

func object(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
}

// pool describes a NodePool. Its fields are YAML.
type pool struct {
	name, requirements, taints, startupTaints, limits, weight, consolidateAfter string
	class, capacity, budget                                                     string
}

const generalTypes = `{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}, ` +
	`{key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}`

func types(names ...string) string {
	return "{key: node.kubernetes.io/instance-type, operator: In, values: [" + strings.Join(names, ", ") + "]}"
}

func (s story) addPool(ctx context.Context, p pool) {
	GinkgoHelper()
	create(ctx, fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %[1]s.%[2]s, labels: {%[3]s: %[1]s}}
spec:
  weight: %[4]s
  limits: {%[5]s}
  disruption: {consolidateAfter: %[6]s, budgets: [{nodes: %[12]q}]}
  template:
    metadata: {labels: {%[3]s: %[1]s}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %[10]s}
      taints: [%[7]s]
      startupTaints: [%[9]s]
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [%[11]s]}, %[8]s]
`, s, lo.CoalesceOrEmpty(p.name, "main"), storyLabel, lo.CoalesceOrEmpty(p.weight, "1"), p.limits,
		lo.CoalesceOrEmpty(p.consolidateAfter, "Never"), p.taints, lo.CoalesceOrEmpty(p.requirements, generalTypes), p.startupTaints,
		lo.CoalesceOrEmpty(p.class, "default"), lo.CoalesceOrEmpty(p.capacity, "on-demand"), lo.CoalesceOrEmpty(p.budget, "100%")))
}

type podOption func(app string, spec *corev1.PodSpec)

func selecting(key, value string) podOption {
	return func(_ string, spec *corev1.PodSpec) { spec.NodeSelector[key] = value }
}

func appSelector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func spreadOverZones(app string, spec *corev1.PodSpec) {
	spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: appSelector(app),
	}}
}

func onePerNode(app string, spec *corev1.PodSpec) {
	spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: appSelector(app)}},
	}}
}

func (s story) deploy(ctx context.Context, app string, replicas int32, cpu, memory string, options ...podOption) {
	GinkgoHelper()
	spec := corev1.PodSpec{
		NodeSelector: map[string]string{storyLabel: string(s)},
		Containers: []corev1.Container{{Name: "main", Image: "pause", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
		}}},
	}
	for _, option := range options {
		option(app, &spec)
	}
	Expect(cluster.Client.Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: string(s), Name: app},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: appSelector(app),
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: appSelector(app).MatchLabels}, Spec: spec},
		},
	})).To(Succeed())
}

func (s story) scale(ctx context.Context, app string, replicas int) {
	GinkgoHelper()
	Expect(cluster.Scale(ctx, string(s), app, replicas)).To(Succeed())
}

// placement is a running pod, in a form that is short enough to read in a failure.
type placement struct {
	App, Pod, Node, Type, Zone, Pool, Arch string
}

func (s story) running() []placement {
	var placements []placement
	for _, m := range cluster.Fleet().Machines {
		for _, pod := range m.Pods {
			if m.Node != nil && pod.Namespace == string(s) && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
				placements = append(placements, placement{
					pod.Labels["app"], pod.Name, m.NodeName, m.Type, m.Zone, m.Tags[v1.LabelNodePool], m.Node.Status.NodeInfo.Architecture,
				})
			}
		}
	}
	return placements
}

func (s story) refused() []string {
	return lo.FilterMap(cluster.Fleet().Failed, func(pod *corev1.Pod, _ int) (string, bool) {
		return pod.Name + ": " + pod.Status.Message, pod.Namespace == string(s)
	})
}

// launched includes instances that have ended.
func (s story) launched() []awssim.Instance {
	return lo.Filter(cluster.AWS.Instances(), func(i awssim.Instance, _ int) bool {
		return strings.HasPrefix(i.Tags[v1.LabelNodePool], string(s)+".")
	})
}

func (s story) launchedTypes() []string {
	return lo.Map(s.launched(), func(i awssim.Instance, _ int) string { return i.Type })
}

// live returns the provider IDs of the instances that have not been terminated.
func (s story) live() []string {
	return lo.FilterMap(s.launched(), func(i awssim.Instance, _ int) (string, bool) { return i.ProviderID(), i.Live() })
}

// nodes returns the names of the story's Nodes that pass the test.
func (s story) nodes(test func(*corev1.Node) bool) func() []string {
	return func() []string {
		return lo.FilterMap(cluster.Fleet().Nodes, func(node *corev1.Node, _ int) (string, bool) {
			return node.Name, node.Labels[storyLabel] == string(s) && test(node)
		})
	}
}

func removeTaint(ctx context.Context, name, key string) error {
	var node corev1.Node
	if err := cluster.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return err
	}
	node.Spec.Taints = lo.Reject(node.Spec.Taints, func(taint corev1.Taint, _ int) bool { return taint.Key == key })
	return cluster.Client.Update(ctx, &node)
}

func anyNode(*corev1.Node) bool { return true }

func closed(node *corev1.Node) bool { return node.Spec.Unschedulable || len(node.Spec.Taints) > 0 }

func daemonsRun(s story) func(Gomega) {
	return func(g Gomega) {
		for _, m := range cluster.Fleet().Machines {
			if lo.Contains(s.live(), m.ProviderID()) {
				g.Expect(lo.CountBy(m.Pods, local.IsDaemon)).To(Equal(1), "daemon pods on %s", m.NodeName)
			}
		}
	}
}

// claims returns the provider ID of each of a story's NodeClaims, or with no story, of all.
func claims(ctx context.Context, s story) ([]string, error) {
	list := &unstructured.UnstructuredList{Object: object("karpenter.sh/v1", "NodeClaimList").Object}
	if err := cluster.Client.List(ctx, list); err != nil {
		return nil, err
	}
	var typed v1.NodeClaimList
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &typed)
	return lo.FilterMap(typed.Items, func(claim v1.NodeClaim, _ int) (string, bool) {
		return claim.Status.ProviderID, s == "" || claim.Labels[storyLabel] == string(s)
	}), err
}

// complaints returns the FailedScheduling events that kube-scheduler did not write.
func (s story) complaints(ctx context.Context) func() ([]string, error) {
	return func() ([]string, error) {
		var events corev1.EventList
		err := cluster.Client.List(ctx, &events, client.InNamespace(s), client.MatchingFields{"reason": "FailedScheduling"})
		return lo.FilterMap(events.Items, func(event corev1.Event, _ int) (string, bool) {
			return event.Message, event.ReportingController != corev1.DefaultSchedulerName
		}), err
	}
}

func activity() local.Activity {
	GinkgoHelper()
	counted, err := cluster.Activity()
	Expect(err).NotTo(HaveOccurred())
	return counted
}

// seated counts the pods that anyone but kube-scheduler has bound.
func seated() int {
	GinkgoHelper()
	return lo.Sum(lo.Values(lo.OmitBy(activity().Bindings, func(agent string, _ int) bool { return strings.HasPrefix(agent, "kube-scheduler") })))
}

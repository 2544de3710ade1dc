package sim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

func TestSim(t *testing.T) {
	RegisterFailHandler(Fail)
	format.MaxLength = 500
	RunSpecs(t, "Simulator")
}

var (
	start = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)
	// onlyM keeps a pool to the types whose CPU costs $0.05.
	onlyM    = Is(FamilyKey, "In", "m")
	onDemand = Is(v1.LabelCapacityType, "In", v1.CapacityTypeOnDemand)
)

func near(value float64) OmegaMatcher { return BeNumerically("~", value, 1e-9) }

// pool is named "default", and takes the fields of its spec.disruption.
func pool(disruption string, requirements ...string) *v1.NodePool {
	return Pool("default", "disruption: {"+disruption+"}", Requiring(requirements...))
}

// replicas have a ReplicaSet that is not in the cluster.
func replicas(name string, count int, cpu, spec string, edits ...podtest.Edit) Replicas {
	return Pods(name, count, "cpu: "+cpu, spec).With(func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, Controller: new(true)}}
		podtest.Ready(pod)
		for _, edit := range edits {
			edit(pod)
		}
	})
}

func pinned(cpu string) Replicas { return replicas("pinned", 1, cpu, "", podtest.Protected("true")) }

// machine returns a managed node of the pool "default", with its NodeClaim and pods. The offering is
// an instance type, which a zone and then a capacity type may follow, as in "m4 b spot".
func machine(name, offering string, pods ...Replicas) []runtime.Object {
	words := strings.Fields(offering)
	words = append(words, []string{"a", v1.CapacityTypeOnDemand}[len(words)-1:]...)
	node := Bought(name, "default", words[0], ZoneKey, words[1], v1.LabelCapacityType, words[2], FamilyKey, words[0][:1])
	return append([]runtime.Object{node, ClaimOf(node)}, lo.Map(slices.Concat(pods...).On(name), func(pod *corev1.Pod, _ int) runtime.Object { return pod })...)
}

func fleet(p *v1.NodePool, machines ...[]runtime.Object) Cluster {
	return Given(p).Plus(slices.Concat(machines...)...).Selling(lo.Ternary(
		slices.ContainsFunc(p.Spec.Template.Spec.Requirements, func(r v1.Requirement) bool { return r.Key == v1.LabelCapacityType }),
		Catalog(v1.CapacityTypeOnDemand, v1.CapacityTypeSpot), Catalog()))
}

func labelsOf(nodes []*model.Node, key string) []string {
	return lo.Map(nodes, func(node *model.Node, _ int) string { return node.Labels[key] })
}

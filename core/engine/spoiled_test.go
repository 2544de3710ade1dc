package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/validate"
)

// like returns hostile JSON values to put in the place of a sound one.
func like(sound string) []string {
	switch {
	case sound[0] != '"':
		return []string{`"x"`, `0`, `-1`, `2147483647`, `-2147483648`, `9223372036854775807`}
	case sound == `""` || sound[1] == '{':
		return []string{`"{"`, `"{\"version\":1}"`,
			`"{\"version\":1,\"seats\":{\"x\":9223372036854775807},\"turns\":{\"x\":[-1]},\"daemons\":{\"cpu\":-9223372036854775807},\"ceiling\":1e308}"`}
	case strings.ContainsAny(sound[1:2], "-0123456789"):
		return []string{
			`null`, `"-1"`, `"1e30"`, `"8Ei"`, `"9223372036854775807"`, `"1n"`, `"1e999999999"`, `"NaN"`, `"-100%"`, `"+999999999%"`,
			`"99999999999999999999h"`, `"9999-12-31T23:59:59Z"`, `"0 0 30 2 *"`,
		}
	}
	return []string{`null`, `"a b"`, lo.Ternary(sound == `"In"` || sound == `"Exists"`, `"Gt"`, `"kubernetes.io/hostname"`)}
}

// sample holds testdata/cluster.yaml as JSON with a mark in the place of each value.
type sample struct {
	scheme        *runtime.Scheme
	objects       []string
	kinds         []runtime.Object
	paths, values []string
}

var loadSample = sync.OnceValue(func() *sample {
	s := &sample{scheme: runtime.NewScheme()}
	lo.Must0((&runtime.SchemeBuilder{clientgoscheme.AddToScheme, apis.AddToScheme}).AddToScheme(s.scheme))
	var mark func(path string, text json.RawMessage) json.RawMessage
	mark = func(path string, text json.RawMessage) json.RawMessage {
		var members map[string]json.RawMessage
		var items []json.RawMessage
		switch {
		case json.Unmarshal(text, &members) == nil:
			for _, key := range slices.Sorted(maps.Keys(members)) {
				members[key] = mark(path+"."+key, members[key])
			}
			return lo.Must(json.Marshal(members))
		case json.Unmarshal(text, &items) == nil:
			return lo.Must(json.Marshal(lo.Map(items, func(item json.RawMessage, i int) json.RawMessage { return mark(fmt.Sprintf("%s[%d]", path, i), item) })))
		case strings.Count(path, ".") == 1:
			return text
		}
		s.paths, s.values = append(s.paths, path), append(s.values, string(text))
		return []byte(`"@"`)
	}
	var objects []json.RawMessage
	lo.Must0(yaml.Unmarshal(lo.Must(os.ReadFile("testdata/cluster.yaml")), &objects))
	for _, text := range objects {
		var head metav1.PartialObjectMetadata
		lo.Must0(json.Unmarshal(text, &head))
		s.kinds, s.objects = append(s.kinds, lo.Must(s.scheme.New(head.GroupVersionKind()))), append(s.objects, string(mark(head.Kind+"/"+head.Name, text)))
	}
	return s
})

// spoiled returns the sample with other values at some paths, as the controller would come to see it.
func spoiled(changes map[string]string) engine.Input {
	s, next := loadSample(), 0
	in := engine.Input{Now: time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC), Catalogs: map[string]*cloudprovider.Catalog{}}
	catalog := &cloudprovider.Catalog{InstanceTypes: []*cloudprovider.InstanceType{machine("small", "2", 0.1), machine("large", "8", 3.2)}}
	for _, t := range catalog.InstanceTypes {
		t.Offerings = append(t.Offerings, cloudprovider.Offering{Zone: "south", CapacityType: v1.CapacityTypeOnDemand, Price: t.Offerings[0].Price})
	}
	class := v1.NodeClassReference{Group: "cloud.example", Kind: "Class", Name: "default"}
	for i, marked := range s.objects {
		parts := strings.Split(marked, `"@"`)
		for j := range parts[1:] {
			parts[j] += lo.ValueOr(changes, s.paths[next], s.values[next])
			next++
		}
		object := s.kinds[i].DeepCopyObject()
		kept, faults := decoding.DropUnfit([]byte(strings.Join(parts, "")), reflect.TypeOf(object))
		lo.Must0(json.Unmarshal(kept, object))
		if meta := object.(metav1.Object); len(faults) > 0 {
			meta.SetAnnotations(lo.Assign(meta.GetAnnotations(), map[string]string{v1.AnnotationUnreadable: faults[0].Error()}))
		}
		if pool, ok := object.(*v1.NodePool); ok && validate.Pool(pool, nil) == nil && pool.Spec.Template.Spec.NodeClassRef.LabelKey() == class.LabelKey() {
			in.Catalogs[pool.Name] = catalog
		}
		in.Objects = append(in.Objects, object)
	}
	apart := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "the-bystanders"}}
	apart.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "apart", Effect: corev1.TaintEffectNoSchedule}}
	in.Catalogs[apart.Name], apart.Spec.Template.Spec.NodeClassRef = catalog, class
	in.Objects = append(in.Objects, apart, object("v1 Pod", "name: bystander",
		"spec: {nodeSelector: {karpenter.sh/nodepool: the-bystanders}, tolerations: [{key: apart, operator: Exists}], "+oneCPU+"}"))
	return in
}

// survives holds the engine to what must be so for any cluster.
func survives(g Gomega, changes map[string]string) {
	in, ctx := spoiled(changes), context.Background()
	plan, err := engine.Provision(ctx, in)
	if err != nil {
		g.Expect(err).To(MatchError(ContainSubstring("the most that one plan takes")), "%v", changes)
		return
	}
	g.Expect(json.Marshal(plan)).Error().NotTo(HaveOccurred(), "a figure is not finite: %v", changes)
	g.Expect(plan.Bound).To(And(BeNumerically(">=", 0), BeNumerically("<=", plan.Cost*(1+1e-6))), "%v", changes)
	g.Expect(plan.Unplaced).NotTo(ContainElement(HaveField("Workload", "shop/bystander")), "%v", changes)
	for _, node := range plan.Nodes {
		g.Expect(metavalidation.ValidateLabels(node.Labels, nil).ToAggregate()).To(Succeed(), "%v", changes)
		for name, requested := range node.Requested {
			g.Expect(requested.Sign() >= 0 && model.Amount(name, requested) <= model.Amount(name, node.Allocatable[name])).To(BeTrue(), "%s of %s: %v", &requested, name, changes)
		}
	}
	moves, err := engine.Disrupt(ctx, in, engine.DisruptionSettings{})
	g.Expect(err).NotTo(HaveOccurred(), "%v", changes)
	g.Expect(json.Marshal(moves)).Error().NotTo(HaveOccurred(), "a figure is not finite: %v", changes)
	if len(plan.Unplaced) > 0 && plan.Unplaced[0].Workload == "shop/web" {
		g.Expect(engine.Explain(ctx, in, "shop", "web")).To(HaveField("Unplaced", BeNumerically(">", 0)), "%v", changes)
	}
}

// FuzzCluster spoils three fields at once, past admission, since a cluster may hold what today's schemas refuse.
func FuzzCluster(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		f.Add(random.Uint32(), random.Uint32(), random.Uint32(), "7", int64(7))
	}
	f.Fuzz(func(t *testing.T, a, b, c uint32, text string, number int64) {
		// Plans of tens of thousands of nodes are sound, but slow.
		if number > 300 && number <= 150_000 {
			number %= 300
		}
		survives(NewWithT(t), lo.SliceToMap([]uint32{a, b, c}, func(n uint32) (string, string) {
			i := int(n>>16) % len(loadSample().paths)
			values := append(like(loadSample().values[i]), string(lo.Must(json.Marshal(text))), fmt.Sprint(number))
			return loadSample().paths[i], values[int(n&0xffff)%len(values)]
		}))
	})
}

var _ = It("No hostile value, in any one field of a cluster, keeps another pod from its node", Label("long"), func() {
	Expect(InterceptGomegaFailures(func() {
		for i, path := range loadSample().paths {
			for _, value := range like(loadSample().values[i]) {
				survives(Default, map[string]string{path: value})
			}
		}
	})).To(BeEmpty())
})

var _ = It("A fraction of a device counts as one, as it does for kube-scheduler", func() {
	survives(Default, map[string]string{"NodeOverlay/devices.spec.capacity.example.com/device": `"1n"`})
})

const (
	webPod   = "Deployment/web.spec.template.spec."
	required = ".requiredDuringSchedulingIgnoredDuringExecution"
)

func spoiledAt(path, value string) engine.Input {
	GinkgoHelper()
	Expect(loadSample().paths).To(ContainElement(path))
	return spoiled(map[string]string{path: value})
}

var _ = DescribeTable("A malformed pod gets no node, and is told why",
	func(path, value, reason string) {
		plan := lo.Must(engine.Provision(context.Background(), spoiledAt(webPod+path, value)))
		Expect(plan.Unplaced).To(ContainElement(And(HaveField("Workload", "shop/web"), HaveField("Count", 3), HaveField("Reason", ContainSubstring(reason)))))
		Expect(plan.Nodes).To(ContainElement(HaveField("Pods", HaveKey("shop/bystander"))))
	},
	Entry("for one bad value among good ones", "affinity.nodeAffinity"+required+".nodeSelectorTerms[0].matchExpressions[0].values[1]", `"a b"`,
		"nodeAffinity"+required+".nodeSelectorTerms[0].matchExpressions[0].values[1]"),
	Entry("for a comparison with words", "affinity.nodeAffinity"+required+".nodeSelectorTerms[0].matchExpressions[0].operator", `"Gt"`, "must be an integer"),
	Entry("for an anti-affinity that cannot be parsed", "affinity.podAntiAffinity"+required+"[0].labelSelector.matchExpressions[0].values[0]", `"a b"`,
		"podAntiAffinity"+required+"[0].labelSelector"),
	Entry("for a spread that cannot be parsed", "topologySpreadConstraints[0].labelSelector.matchLabels.app", `"a b"`, "topologySpreadConstraints[0].labelSelector"),
	Entry("for 1e30 cores", "containers[0].resources.requests.cpu", `"1e30"`, "needs"),
	Entry("for the most devices that can be counted", "containers[0].resources.requests.example.com/device", `"9223372036854775807"`, "needs"),
)

var _ = DescribeTable("A catalogue is refused",
	func(price float64) {
		in := inputOf(deployment("", 1, template))
		in.Catalogs["general"].InstanceTypes[0].Offerings[0].Price = price
		Expect(engine.Provision(context.Background(), in)).Error().To(MatchError(ContainSubstring("NodePool general: instance type large has a price of")))
	},
	Entry("with a price that is no number", math.NaN()),
	Entry("with an infinite price", math.Inf(1)),
	Entry("with a negative price", -1.0),
)

var _ = DescribeTable("An underused node",
	func(path, value, reason string) {
		in := spoiledAt(path, value)
		in.Objects = slices.DeleteFunc(in.Objects, func(o runtime.Object) bool {
			return slices.Contains([]string{"web", "spare", "coming"}, o.(metav1.Object).GetName())
		})
		Expect(engine.ExplainNode(context.Background(), in, engine.DisruptionSettings{}, "old")).To(
			lo.Ternary(reason == "", HaveField("Move", Not(BeNil())), HaveField("Stay.Reason", ContainSubstring(reason))))
	},
	Entry("goes while all is well", "NodePool/general.spec.weight", "1", ""),
	Entry("goes under a budget too large to count", "NodePool/general.spec.disruption.budgets[0].nodes", `"99999999999999999999"`, ""),
	Entry("stays if its pool cannot be read", "NodePool/general.spec.limits.cpu", `"1e1.5"`, "spec.limits.cpu"),
	Entry("stays if its claim cannot be read", "NodeClaim/old.spec.expireAfter", `720`, "spec.expireAfter"),
	Entry("stays under an unknown policy", "NodePool/general.spec.disruption.consolidationPolicy", `"Never"`, "consolidationPolicy"),
	Entry("stays under a malformed wait", "NodePool/general.spec.disruption.consolidateAfter", `"1d"`, `consolidateAfter "1d"`),
	Entry("stays under a wait beyond the longest", "NodePool/general.spec.disruption.consolidateAfter", `"99999999999999999999h"`, "consolidateAfter"),
	Entry("stays under a malformed schedule", "NodePool/general.spec.disruption.budgets[0].schedule", `"61 0 * * *"`, "budgets[0]: schedule"),
	Entry("stays under a budget for an unknown reason", "NodePool/general.spec.disruption.budgets[0].reasons[0]", `"Underused"`, "budgets[0]"),
	Entry("stays under a negative budget", "NodePool/general.spec.disruption.budgets[0].nodes", `"-1"`, "budgets[0]: nodes"),
	Entry("goes despite a protection that cannot be read", "Pod/resident.metadata.annotations.karpenter.sh/do-not-disrupt", `"7d"`, ""),
	Entry("stays for a PDB that cannot be read", "PodDisruptionBudget/guard.spec.selector.matchExpressions[0].values[0]", `"a b"`, "spec.selector"),
	Entry("stays for a volume that no node can reach", "PersistentVolume/disk.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].operator", `"Gt"`, "no place"),
)

package provision_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/whatif"
)

// BenchmarkScenario times the engine alone, from objects to a plan.
func BenchmarkScenario(b *testing.B) {
	known := runtime.NewScheme()
	lo.Must0(scheme.AddToScheme(known))
	lo.Must0(v1.AddToScheme(known))
	decoder := serializer.NewCodecFactory(known).UniversalDeserializer()
	for _, name := range []string{"services-5k", "services-50k"} {
		b.Run(name, func(b *testing.B) {
			in := engine.Input{Catalogs: map[string]*cloudprovider.Catalog{"default": RealCatalog(b)}}
			for _, item := range Scenario(name).Items {
				if object, _, err := decoder.Decode(item.Raw, nil, nil); !runtime.IsNotRegisteredError(err) {
					in.Objects = append(in.Objects, lo.Must(object, err))
				}
			}
			for b.Loop() {
				plan := lo.Must(engine.Provision(context.Background(), in))
				b.ReportMetric(100*(plan.Cost/plan.Bound-1), "%over-bound")
			}
		})
	}
}

// BenchmarkTenPodsOnALargeCluster times a snapshot and a plan on 2,000 full nodes with 60,000
// pods. The state is kept current by watches, so only the nodes that changed are read anew.
func BenchmarkTenPodsOnALargeCluster(b *testing.B) {
	b.Run("all-types", func(b *testing.B) { tenPods(b, AnyPool()) })
	// The reference scenarios' pool. A catalogue without these labels is not narrowed by them.
	b.Run("general-purpose", func(b *testing.B) {
		entries := []string{Is(corev1.LabelArchStable, "In", "amd64")}
		if lo.HasKey(RealCatalog(b).InstanceTypes[0].Labels, categoryKey) {
			entries = append(entries, Is(categoryKey, "In", "c", "m", "r"), Is("karpenter.k8s.aws/instance-generation", "Gt", "2"))
		}
		tenPods(b, Pool("default", "", Requiring(entries...)))
	})
}

const categoryKey = "karpenter.k8s.aws/instance-category"

func tenPods(b *testing.B, only *v1.NodePool) {
	const nodes, perNode, workloads = 2000, 30, 4000
	random := rand.New(rand.NewPCG(1, 2))
	constraints := func(i int, app string) string {
		return []string{"", "", Spreads(Spreading(ZoneKey, app, "")), Affinity(Apart(HostKey, app))}[i%4]
	}
	prototypes := lo.Times(workloads, func(i int) *corev1.Pod {
		app := fmt.Sprint("app", i)
		return Pods(app, 1, "cpu: 250m, memory: 512Mi", constraints(i, app))[0]
	})
	c := Given(only, DaemonSet("agent", "cpu: 100m", "")).Selling(RealCatalog(b))
	offered := lo.Map(c.Sold.InstanceTypes[0].Offerings, func(o cloudprovider.Offering, _ int) string { return o.Zone })
	state := c.State()
	var bound []*corev1.Pod
	for i := range nodes {
		name := fmt.Sprint("node", i)
		state.Set(Node(name, offered[i%len(offered)], 8))
		for j := range perNode {
			pod := prototypes[random.IntN(workloads)].DeepCopy()
			pod.Name, pod.Spec.NodeName = fmt.Sprint(name, "-", j), name
			state.Set(pod)
			bound = append(bound, pod)
		}
	}
	for i := range 10 {
		app := fmt.Sprint("app", i)
		state.Set(Pods(app, 1, fmt.Sprintf("cpu: %dm, memory: %dGi", 500+250*i, 1+i%3), constraints(i, app))[0])
	}
	state.Snapshot(time.Time{})

	for b.Loop() {
		for range 100 {
			state.Set(bound[random.IntN(len(bound))])
		}
		snap := state.Snapshot(time.Time{})
		plan := lo.Must(provision.Provision(context.Background(), snap, snap.Pending, fit.Policy{}))
		if len(plan.Nodes) == 0 || len(plan.Unplaced) > 0 {
			b.Fatalf("got %d nodes and %d unplaced", len(plan.Nodes), len(plan.Unplaced))
		}
	}
}

// BenchmarkDistinctPods plans for 5,000 pods of which no two are alike.
func BenchmarkDistinctPods(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	all := slices.Concat(lo.Times(5000, func(i int) Replicas {
		return Pods(fmt.Sprint("app", i), 1, fmt.Sprintf("cpu: %dm, memory: %dMi", 50+random.IntN(4000), 64+random.IntN(12000)), "")
	})...)
	c := Given(AnyPool(), DaemonSet("agent", "cpu: 300m", "")).Selling(RealCatalog(b)).And(all)
	for b.Loop() {
		plan := c.Plan()
		b.ReportMetric(100*(plan.Cost/plan.Bound-1), "%over-bound")
	}
}

// BenchmarkReplan times the calls that a controller repeats on a small cluster: 40 nodes with 700
// pods, under pools and a catalogue that do not change.
func BenchmarkReplan(b *testing.B) {
	c := Given(AnyPool(), DaemonSet("agent", "cpu: 100m", "")).Selling(RealCatalog(b))
	for i := range 40 {
		name := fmt.Sprint("node", i)
		c = c.Plus(Node(name, c.Sold.InstanceTypes[0].Offerings[0].Zone, 8))
		for j := range 6 {
			app := fmt.Sprint("app", (i+7*j)%60)
			c = c.And(Pods(app, 3, "cpu: 400m, memory: 1Gi", "").On(name))
		}
	}
	provide := func(c Cluster) func(*testing.B) {
		snap := c.State().Snapshot(time.Time{})
		return func(b *testing.B) {
			for b.Loop() {
				lo.Must(provision.Provision(context.Background(), snap, snap.Pending, fit.Policy{}))
			}
		}
	}
	b.Run("pods that have room", provide(c.And(Pods("new", 3, "cpu: 250m", ""))))
	b.Run("pods that need a node", provide(c.And(Pods("new", 3, "cpu: 2", ""))))
	b.Run("what if", func(b *testing.B) {
		snap := c.State().Snapshot(time.Time{})
		for b.Loop() {
			whatif.New(snap, fit.Policy{}, nil, snap.Nodes)
		}
	})
}

package disruption_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/whatif"
)

const sharedBench = "../../../../shared/bench/"

var tenPercent = []v1.Budget{{Nodes: "10%"}}

func decode[T any](text []byte) *T {
	value := new(T)
	lo.Must0(json.Unmarshal(text, value))
	return value
}

func readShared(b *testing.B, name string) []byte {
	text, err := os.ReadFile(sharedBench + name)
	if err != nil {
		b.Skipf("../shared/bench/%s is absent", name)
	}
	return text
}

func scenarioWorld(b *testing.B, seed uint64, name string) *world {
	w := newWorld(seed, decode[cloudprovider.Catalog](readShared(b, "catalog.json")))
	for _, item := range decode[struct{ Items []json.RawMessage }](readShared(b, "scenarios/"+name+".json")).Items {
		switch decode[metav1.TypeMeta](item).Kind {
		case "NodePool":
			w.pool = decode[v1.NodePool](item)
			w.pool.Spec.Disruption.Budgets = tenPercent
		case "DaemonSet":
			w.daemons = append(w.daemons, decode[appsv1.DaemonSet](item))
		case "Deployment":
			d := decode[appsv1.Deployment](item)
			template := model.PodFromTemplate("", "", &d.Spec.Template)
			podtest.OfDeployment(d.Name)(template)
			w.apps = append(w.apps, &app{name: d.Name, template: template, replicas: int(*d.Spec.Replicas)})
		}
	}
	slices.SortFunc(w.apps, func(a, b *app) int { return strings.Compare(a.name, b.name) })
	return w
}

func generatedWorld(seed uint64, services int) *world {
	w := newWorld(seed, catalogOf(families...))
	w.pool.Spec.Disruption = v1.Disruption{ConsolidateAfter: "30s", Budgets: tenPercent}
	w.daemons = []*appsv1.DaemonSet{newApp("agent", 200, 400).daemonSet()}
	w.addServices(services, 20)
	return w
}

// shrink launches the world's pods, cuts every second app to a third, and lets the fleet settle.
func (w *world) shrink() bool {
	w.scale()
	w.provision()
	w.tick()
	for i, a := range w.apps {
		if i%2 == 1 {
			a.replicas = (a.replicas + 2) / 3
		}
	}
	w.tally = tally{}
	return w.settle() && len(w.pending()) == 0
}

// BenchmarkShrink reports the mean and the worst of five seeds.
func BenchmarkShrink(b *testing.B) {
	for _, name := range []string{"team-80", "services-1k", "capped-5k", "generated-100", "generated-1k"} {
		b.Run(name, func(b *testing.B) {
			var over, evictions, bought []float64
			for seed := range uint64(lo.Ternary(name == "capped-5k", 1, 5)) {
				var w *world
				if services, generated := map[string]int{"generated-100": 10, "generated-1k": 100}[name]; generated {
					w = generatedWorld(seed, services)
				} else {
					w = scenarioWorld(b, seed, name)
				}
				if !w.shrink() {
					b.Fatalf("seed %d did not settle", seed)
				}
				over, evictions = append(over, 100*(w.cost()/w.freshCost()-1)), append(evictions, float64(w.evictions)/float64(w.pods()))
				bought = append(bought, float64(w.provisioned))
				if testing.Verbose() {
					b.Logf("seed %d: %.1f%% %.2f %+v", seed, over[seed], evictions[seed], w.tally)
				}
			}
			b.ReportMetric(lo.Mean(over), "%-over-plan")
			b.ReportMetric(lo.Max(over), "%-over-plan-worst")
			b.ReportMetric(lo.Mean(evictions), "evictions/pod")
			b.ReportMetric(lo.Max(evictions), "evictions/pod-worst")
			b.ReportMetric(lo.Mean(bought), "unplanned-nodes")
		})
	}
}

// live runs a load curve that peaks at noon at three times the night's, with a rolling deploy
// of some app every twenty minutes. Every policy sees the same history.
func (w *world) live(length time.Duration) {
	peaks := lo.Map(w.apps, func(a *app, _ int) int { return a.replicas })
	var old []*replica
	for minute := -5; minute < int(length/step); minute++ {
		if minute == 0 {
			w.tally = tally{}
		}
		for i, a := range w.apps {
			// A third of the apps are steady, and the others peak up to two hours apart.
			load := (2 - math.Cos(2*math.Pi*float64(minute+i%5*30)/(24*60))) / 3
			a.replicas = int(math.Ceil(float64(peaks[i]) * lo.Ternary(i%3 == 0, 1, load)))
		}
		if minute > 0 && minute%20 == 0 {
			old = slices.Clone(w.replicas[w.apps[minute/20*7%len(w.apps)]])
		}
		// A deploy starts a quarter of the new pods, and stops as many old ones a step later.
		if old = lo.Filter(old, func(r *replica, _ int) bool { return slices.Contains(w.replicas[r.app], r) }); len(old) > 0 {
			a := old[0].app
			for len(w.replicas[a]) > a.replicas && len(old) > 0 {
				w.remove(old[0])
				old = old[1:]
			}
			a.replicas += min((a.replicas+3)/4, len(old))
		}
		w.tick()
	}
}

// oneReplacement is the baseline: one decision at a time, on the longest run of the nodes with
// the fewest pods or else on a single node, with at most one replacement, for any saving.
func (w *world) oneReplacement(in disruption.Input) []*disruption.Move {
	pool, snap := *w.pool, *in.Snapshot
	pool.Spec.Disruption.ConsolidationPolicy = v1.ConsolidationPolicyWhenEmpty
	in.Snapshot, snap.Pools = &snap, []*model.Pool{{NodePool: &pool, Catalog: w.catalog}}
	result := lo.Must(disruption.Plan(context.Background(), in))
	if len(result.Moves) > 0 {
		return result.Moves
	}
	usage := disruption.UsageByPool(snap.Nodes)[pool.Name]
	spare := lo.Must(disruption.PoolAllowance(&pool, v1.DisruptionReasonUnderutilized, usage.Size, w.now)) - usage.Disrupted
	recent := func(n *model.Node) bool {
		at, ok := disruption.ConsolidatableAt(n.Claim, &pool, snap.PodEvents[n.Name])
		return !ok || at.After(w.now)
	}
	// With no node counted against it, this limit lets a trial buy one.
	pool.Spec.Limits = map[corev1.ResourceName]resource.Quantity{v1.ResourceNodes: resource.MustParse("1")}
	snap.Nodes = lo.Map(snap.Nodes, func(n *model.Node, _ int) *model.Node { return new(*n) })
	waiting := slices.Clone(snap.Pending)
	for _, n := range snap.Nodes {
		if n.Pool = ""; n.Departing {
			waiting = append(waiting, lo.Filter(n.Pods, func(pod *model.Pod, _ int) bool { return pod.Movable() })...)
		}
	}
	nodes := lo.Filter(snap.Nodes, func(n *model.Node, _ int) bool { return !n.Departing && !n.Held && !recent(n) })
	slices.SortStableFunc(nodes, func(a, b *model.Node) int { return len(a.Pods) - len(b.Pods) })
	var sets [][]*model.Node
	for size := min(spare, len(nodes)); size > 1; size-- {
		sets = append(sets, nodes[:size])
	}
	whatIf := whatif.New(&snap, in.Policy, waiting, nodes)
	for _, set := range append(sets, lo.Chunk(nodes, 1)...) {
		most := lo.SumBy(set, func(n *model.Node) float64 { return w.machine(n.Name).price }) - 1e-6
		if t := whatIf.Try(context.Background(), whatif.Question{Remove: set, Avoid: recent, MaxPrice: most}); spare > 0 && t.Stuck == nil && t.Price <= most {
			add, _ := t.Nodes(most)
			return []*disruption.Move{{Cause: disruption.CauseUnderutilized, Remove: set, Add: add}}
		}
	}
	return nil
}

// BenchmarkDay gives each policy the same day of 60 apps.
func BenchmarkDay(b *testing.B) {
	for _, policy := range []v1.ConsolidationPolicy{"baseline", v1.ConsolidationPolicyWhenEmptyOrUnderutilized, v1.ConsolidationPolicyBalanced, v1.ConsolidationPolicyWhenEmpty} {
		b.Run(string(policy), func(b *testing.B) {
			w := generatedWorld(0, 60)
			if policy == "baseline" {
				w.decide = w.oneReplacement
			} else {
				w.pool.Spec.Disruption.ConsolidationPolicy = policy
			}
			w.live(24 * time.Hour)
			b.ReportMetric(w.bill, "$/day")
			b.ReportMetric(float64(w.evictions), "evictions/day")
		})
	}
}

// BenchmarkPass times one pass over 2,000 nodes and 60,000 pods of 3,000 apps, a third of them
// under PDBs, with 1,152 instance types.
func BenchmarkPass(b *testing.B) {
	for _, c := range []struct {
		name, typ string
		drifted   bool
	}{{"slack", "m5.8xlarge", false}, {"full", "m5.4xlarge", false}, {"drifted", "m5.4xlarge", true}} {
		b.Run(c.name, func(b *testing.B) {
			w := scenarioWorld(b, 0, "team-80")
			w.apps, w.in.Rolls[w.pool.Name] = nil, disruption.Roll{Proven: true}
			var apps []*app
			for i := range 3000 {
				cpu := int64(200 + w.random.IntN(550))
				a := newApp(fmt.Sprintf("svc-%04d", i), cpu, cpu*int64(2+w.random.IntN(3)), [][]edit{nil, nil, {overZones}, nil, {podtest.OnePerHost}}[i%5]...)
				apps = append(apps, lo.Ternary(i%3 == 0, new(*a).guarded(5), a))
			}
			for i := range 2000 {
				m := w.add(c.typ, nil, "us-east-1"+zones[i%3])
				for k := range 30 {
					// Each app's replicas are on consecutive nodes, and so in every zone.
					w.run(apps[(i+k*2003)/20%len(apps)], m).boundAt = m.readyAt
				}
				if c.drifted && i%2 == 0 {
					w.setCondition(m, v1.ConditionDrifted, w.now)
				}
			}
			w.now = w.now.Add(time.Hour)
			in := w.input()
			var result *disruption.Result
			for b.Loop() {
				result = lo.Must(disruption.Plan(b.Context(), in))
			}
			b.ReportMetric(float64(lo.SumBy(result.Moves, func(m *disruption.Move) int { return len(m.Remove) })), "nodes-removed")
		})
	}
}

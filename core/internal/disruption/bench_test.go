package disruption_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

func decode[T any](text []byte) *T {
	value := new(T)
	lo.Must0(json.Unmarshal(text, value))
	return value
}

// scenarioWorld has the scenario's pool and DaemonSets.
func scenarioWorld(b *testing.B, name string) *world {
	w := newWorld(0, plantest.RealCatalog(b))
	for _, object := range plantest.Scenario(name).Items {
		item := object.Raw
		switch decode[metav1.TypeMeta](item).Kind {
		case "NodePool":
			w.pool = decode[v1.NodePool](item)
			w.pool.Spec.Disruption.Budgets = []v1.Budget{{Nodes: "10%"}}
		case "DaemonSet":
			w.daemons = append(w.daemons, decode[appsv1.DaemonSet](item))
		}
	}
	return w
}

// BenchmarkPass times one pass over 2,000 nodes and 60,000 pods of 3,000 apps, a third of them
// under PDBs, with all of EC2's instance types.
func BenchmarkPass(b *testing.B) {
	for _, c := range []struct {
		name, typ string
		drifted   bool
	}{{"slack", "m5.8xlarge", false}, {"full", "m5.4xlarge", false}, {"drifted", "m5.4xlarge", true}} {
		b.Run(c.name, func(b *testing.B) {
			w := scenarioWorld(b, "team-80")
			w.in.Rolls[w.pool.Name] = disruption.Roll{Proven: true}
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

package sim_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/story"
)

// world is a simulated cluster that a test changes as it runs.
type world struct {
	*kube.Cluster
	simulator   sim.Simulator
	random      *rand.Rand
	deployments []*appsv1.Deployment
	// onPlan sees each plan that has moves, and plans counts those.
	onPlan func(*model.Snapshot, []*disruption.Move)
	plans  int
	// changed is when any object last did, and scaled when a Deployment last was.
	changed, scaled time.Time
	// homeless names the pods that were evicted with nowhere to go.
	homeless []string
}

func newWorld(seed uint64, state *model.State) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 1)), onPlan: func(*model.Snapshot, []*disruption.Move) {}}
	w.simulator, w.Cluster = sim.NewSimulator(state.Snapshot(start), seed, func(in disruption.Input, result *disruption.Result) {
		if len(result.Moves) > 0 {
			w.plans++
			w.onPlan(in.Snapshot, result.Moves)
		}
	})
	w.watch(func(_, _ model.Object) { w.changed = w.Now() })
	return w
}

func (w *world) watch(see func(before, after model.Object)) {
	next := w.Watch
	w.Watch = func(before, after model.Object) {
		see(before, after)
		next(before, after)
	}
}

func (w *world) snapshot() *model.Snapshot { return w.State.Snapshot(w.Now()) }
func (w *world) nodes() []*model.Node      { return w.snapshot().Nodes }
func (w *world) result() *sim.Result       { return w.simulator.Result(start) }

func (w *world) wait(d time.Duration) {
	ctx := GinkgoT().Context()
	for range d / kube.Tick {
		lo.Must0(w.simulator.Step(ctx))
	}
}

// expectRest requires a quarter of an hour in which nothing at all happens, within three hours.
func (w *world) expectRest() {
	GinkgoHelper()
	w.changed = w.Now()
	for end := w.Now().Add(3 * time.Hour); w.Now().Sub(w.changed) < 15*time.Minute; w.wait(time.Minute) {
		Expect(w.Now()).To(BeTemporally("<", end), "the fleet does not come to rest")
	}
	Expect(w.nodes()).NotTo(ContainElement(HaveField("Departing", true)))
}

func (w *world) drift(node *model.Node) {
	kube.Edit(w.Cluster, node.Claim, func(claim *v1.NodeClaim) {
		meta.SetStatusCondition(&claim.Status.Conditions, metav1.Condition{Type: v1.ConditionDrifted, Status: metav1.ConditionTrue, LastTransitionTime: w.Timestamp()})
	})
}

// services are of mixed shapes. Some are spread over zones, one per host or pinned to a zone.
func services(random *rand.Rand, count int) []*appsv1.Deployment {
	return lo.Times(count, func(i int) *appsv1.Deployment {
		name, cpu := fmt.Sprint("svc-", i), []int{100, 250, 250, 500, 500, 1000, 2000}[random.IntN(7)]
		spread := Spreads(Spreading(ZoneKey, name, ""))
		spec := []string{spread, spread, spread, Affinity(Apart(HostKey, name)), "nodeSelector: {" + ZoneKey + ": b}", "", "", "", "", ""}[random.IntN(10)]
		d := Deployment(name, 0, fmt.Sprintf("cpu: %dm, memory: %dMi", cpu, cpu<<random.IntN(4)), spec)
		d.Spec.Replicas, d.Spec.Template.Annotations = new(1+randomSize(random, d)), map[string]string{story.AnnotationStartSeconds: "5"}
		return d
	})
}

func randomSize(random *rand.Rand, d *appsv1.Deployment) int32 {
	return random.Int32N(lo.Ternary[int32](d.Spec.Template.Spec.Affinity == nil, 20, 5))
}

func (w *world) deploy(deployments ...*appsv1.Deployment) {
	for _, d := range deployments {
		w.ApplyDeployment(d, model.PodFromTemplate(d.Namespace, "", &d.Spec.Template))
	}
	w.deployments = append(w.deployments, deployments...)
}

func (w *world) scale(d *appsv1.Deployment, replicas int32) {
	d = d.DeepCopy()
	d.Spec.Replicas, w.scaled = &replicas, w.Now()
	w.ApplyDeployment(d, nil)
}

// churn scales a Deployment, or drifts a node, once a minute.
func (w *world) churn(minutes int) {
	for range minutes {
		w.wait(time.Minute)
		if d, nodes := w.deployments[w.random.IntN(len(w.deployments))], w.nodes(); w.random.IntN(8) == 0 && len(nodes) > 0 {
			w.drift(nodes[w.random.IntN(len(nodes))])
		} else {
			w.scale(d, randomSize(w.random, d))
		}
	}
}

// offer is what a node costs and has. It is worked out from the catalogue's description, without the product's help.
type offer struct {
	price float64
	// mCPUs counts the on-demand CPUs of the m family.
	mCPUs float64
}

func offerOf(instanceType, capacityType string) offer {
	cpus := lo.Must(strconv.ParseFloat(instanceType[1:], 64))
	price := cpus * map[byte]float64{'c': 0.04, 'm': 0.05, 'g': 0.045, 'r': 0.07}[instanceType[0]]
	if capacityType == v1.CapacityTypeSpot {
		return offer{price: 0.4 * price}
	}
	return offer{price, lo.Ternary(instanceType[0] == 'm', cpus, 0)}
}

func offersOf(nodes []*model.Node) []offer {
	return lo.Map(nodes, func(node *model.Node, _ int) offer {
		return offerOf(node.Labels[InstanceTypeKey], node.Labels[v1.LabelCapacityType])
	})
}

// mayBecome returns all that the node's NodeClaim admits, best first.
func mayBecome(planned *nodeclaim.Planned) []offer {
	return lo.Map(nodeclaim.Choices(planned.Claim(), planned.Pool.Catalog, Keys), func(c cloudprovider.Choice, _ int) offer {
		return offerOf(c.Type.Name, c.Offering.CapacityType)
	})
}

func priceOf(offers []offer) float64 {
	return lo.SumBy(offers, func(o offer) float64 { return o.price })
}

// dearest is the most that the new nodes could cost.
func dearest(planned []*nodeclaim.Planned) float64 {
	return lo.SumBy(planned, func(n *nodeclaim.Planned) float64 {
		return lo.MaxBy(mayBecome(n), func(a, b offer) bool { return a.price > b.price }).price
	})
}

func staying(nodes []*model.Node) []*model.Node {
	return lo.Reject(nodes, func(node *model.Node, _ int) bool { return node.Departing })
}

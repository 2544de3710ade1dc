package disruption_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

// world builds a cluster with one pool, as the planner's input. Nothing happens in it but what a test
// does: whatever takes time is tested in package sim.
type world struct {
	now       time.Time
	random    *rand.Rand
	state     *model.State
	pool      *v1.NodePool
	catalog   *cloudprovider.Catalog
	daemons   []*appsv1.DaemonSet
	apps      []*app
	machines  []*machine
	replicas  map[*app][]*replica
	serial    int
	podEvents map[string]time.Time

	// in has the settings and the moves under way.
	in disruption.Input
}

type machine struct {
	claim *v1.NodeClaim
	// node is nil until it joins, as of readyAt.
	node    *corev1.Node
	readyAt time.Time
	typ     *cloudprovider.InstanceType
}

type replica struct {
	app     *app
	pod     *corev1.Pod
	on      *machine
	boundAt time.Time
}

func newWorld(seed uint64, catalog *cloudprovider.Catalog) *world {
	return &world{
		now: now, random: rand.New(rand.NewPCG(seed, 1)), state: model.NewState(cloudprovider.Labels{}), pool: newPool(), catalog: catalog,
		replicas: map[*app][]*replica{}, podEvents: map[string]time.Time{},
		in: disruption.Input{
			Settings: disruption.Settings{EvictionCost: disruption.DefaultEvictionCost}, Rolls: map[string]disruption.Roll{},
		},
	}
}

func (w *world) name(prefix string) string {
	w.serial++
	return fmt.Sprintf("%s-%05d", prefix, w.serial)
}

func (w *world) snapshot() *model.Snapshot {
	w.state.Set(w.pool)
	w.state.SetCatalog(w.pool.Name, w.catalog)
	for _, set := range w.daemons {
		w.state.Set(set)
	}
	return w.state.Snapshot(w.now)
}

func (w *world) input() disruption.Input {
	for _, a := range w.apps {
		if a.maxUnavailable != nil {
			w.state.Set(&policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: a.name},
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: a.template.Labels}, MaxUnavailable: new(intstr.FromInt(*a.maxUnavailable))},
				Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(min(w.mayEvict(a), math.MaxInt32))},
			})
		}
	}
	in := w.in
	in.Snapshot = w.snapshot()
	in.Snapshot.PodEvents = w.podEvents
	return in
}

// mayEvict is what the app's PDB allows. A pod is ready once the clock has moved on from its binding.
func (w *world) mayEvict(a *app) int {
	if a.maxUnavailable == nil {
		return math.MaxInt
	}
	return max(*a.maxUnavailable-lo.CountBy(w.replicas[a], func(r *replica) bool { return r.on == nil || !r.boundAt.Before(w.now) }), 0)
}

func (w *world) launch(claim *v1.NodeClaim, choice cloudprovider.Choice, readyAt time.Time) *machine {
	claim.Name = w.name("node")
	claim.UID, claim.Labels = types.UID(claim.Name), lo.Assign(claim.Labels, choice.Type.NodeLabels(&choice.Offering))
	claim.Status = v1.NodeClaimStatus{ProviderID: claim.Name, Capacity: choice.Type.Capacity, Allocatable: choice.Type.Allocatable}
	m := &machine{claim: claim, readyAt: readyAt, typ: choice.Type}
	w.machines = append(w.machines, m)
	w.state.Set(claim)
	return m
}

// join makes the machine an initialized node with its daemon pods, and holds it.
func (w *world) join(m *machine) {
	name := m.claim.Name
	m.node = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: lo.Assign(m.claim.Labels, map[string]string{corev1.LabelHostname: name}), Annotations: map[string]string{model.AnnotationHeldUntil: ""},
		},
		Spec:   corev1.NodeSpec{ProviderID: name, Unschedulable: true},
		Status: corev1.NodeStatus{Capacity: m.typ.Capacity, Allocatable: m.typ.Allocatable},
	}
	w.state.Set(m.node)
	w.setCondition(m, v1.ConditionInitialized, m.readyAt)
	for _, set := range w.daemons {
		pod := model.PodFromTemplate(set.Namespace, w.name(set.Name), &set.Spec.Template)
		pod.OwnerReferences, pod.Spec.NodeName = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: set.Name}}, name
		w.state.Set(pod)
	}
}

func (w *world) editNode(m *machine, edit func(*corev1.Node)) {
	m.node = m.node.DeepCopy()
	edit(m.node)
	w.state.Set(m.node)
}

func (w *world) editClaim(m *machine, edit func(*v1.NodeClaim)) {
	m.claim = m.claim.DeepCopy()
	edit(m.claim)
	w.state.Set(m.claim)
}

func (w *world) setCondition(m *machine, kind string, since time.Time) {
	w.editClaim(m, func(c *v1.NodeClaim) {
		c.Status.Conditions = append(c.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)})
	})
}

func (w *world) release(m *machine) {
	w.editNode(m, func(n *corev1.Node) { n.Spec.Unschedulable, n.Annotations = false, nil })
}

// add puts in a node that started an hour ago, with a pod for each app named. It is on demand
// and in the first zone, unless some of where say otherwise.
func (w *world) add(typeName string, apps []*app, where ...string) *machine {
	typ, _ := lo.Find(w.catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == typeName })
	offering, _ := lo.Find(typ.Offerings, func(o cloudprovider.Offering) bool { return lo.Every([]string{o.Zone, o.CapacityType}, where) })
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1.LabelNodePool: w.pool.Name}}}
	m := w.launch(claim, cloudprovider.Choice{Type: typ, Offering: offering}, w.now.Add(-time.Hour))
	w.join(m)
	w.release(m)
	for _, a := range apps {
		w.run(a, m).boundAt = m.readyAt
	}
	delete(w.podEvents, m.claim.Name)
	return m
}

// run gives the app one more replica, on the machine or, with nil, pending.
func (w *world) run(a *app, m *machine) *replica {
	if len(w.replicas[a]) == 0 && !slices.Contains(w.apps, a) {
		w.apps = append(w.apps, a)
	}
	r := w.create(a)
	if m != nil {
		w.bind(r, m)
	}
	return r
}

func (w *world) create(a *app) *replica {
	pod := *a.template
	pod.Namespace, pod.Name, pod.CreationTimestamp = "shop", w.name(a.name), metav1.NewTime(w.now)
	r := &replica{app: a, pod: &pod}
	w.replicas[a] = append(w.replicas[a], r)
	w.state.Set(r.pod)
	return r
}

func (w *world) bind(r *replica, m *machine) {
	pod := *r.pod
	pod.Spec.NodeName = m.node.Name
	r.pod, r.on, r.boundAt = &pod, m, w.now
	w.podEvents[m.claim.Name] = w.now
	w.state.Set(r.pod)
}

func (w *world) remove(r *replica) {
	if m := r.on; m != nil {
		w.podEvents[m.claim.Name] = w.now
	}
	w.replicas[r.app] = lo.Without(w.replicas[r.app], r)
	w.state.Delete(r.pod)
}

func (w *world) on(m *machine) []*replica {
	return lo.FlatMap(w.apps, func(a *app, _ int) []*replica {
		return lo.Filter(w.replicas[a], func(r *replica, _ int) bool { return r.on == m })
	})
}

func (w *world) nominate(m *machine) { w.state.Nominate(m.claim.Name, w.now.Add(time.Minute)) }

func (w *world) pause() {
	w.state.Set(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace, Annotations: map[string]string{model.PauseKey(w.pool.Name): ""}}})
}

func (w *world) machine(name string) *machine {
	m, _ := lo.Find(w.machines, func(m *machine) bool { return m.claim.Name == name })
	return m
}

func (w *world) buy(n *nodeclaim.Planned) *machine {
	claim := n.Claim()
	return w.launch(claim, nodeclaim.Choices(claim, w.catalog, w.snapshot().Labels)[0], w.now.Add(time.Minute))
}

func (w *world) begin(move *disruption.Move) disruption.Underway {
	u := disruption.Underway{ID: w.name("move"), Cause: move.Cause}
	for _, node := range move.Remove {
		u.Remove = append(u.Remove, node.Claim.Name)
		w.editNode(w.machine(node.Name), func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{model.DisruptedTaint} })
	}
	for _, n := range move.Add {
		u.Add = append(u.Add, w.buy(n).claim.Name)
	}
	w.in.Underway = append(w.in.Underway, u)
	return u
}

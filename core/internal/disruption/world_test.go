package disruption_test

import (
	"cmp"
	"fmt"
	"maps"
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
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
)

// world is a simulated cluster with one pool and a fake clock. Its kube-scheduler shares no
// code with the planner's.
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
	// decide stands in for the planner, if set.
	decide func(disruption.Input) []*disruption.Move
	// onMoves sees each pass's moves before they start, and onEvict each eviction.
	onMoves func([]*disruption.Move)
	onEvict func(*replica)
	tally
}

type machine struct {
	claim *v1.NodeClaim
	// node is nil until readyAt.
	node    *corev1.Node
	readyAt time.Time
	price   float64
	typ     *cloudprovider.InstanceType

	free, whole model.Resources
	counts      map[*app]int
	daemonPods  []*corev1.Pod
}

type replica struct {
	app      *app
	pod      *corev1.Pod
	requests model.Resources
	on       *machine
	boundAt  time.Time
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
	m := &machine{
		claim: claim, readyAt: readyAt, price: choice.Offering.Price + choice.Type.DiskPrice, typ: choice.Type,
		free: model.ResourcesOf(choice.Type.Allocatable), whole: model.ResourcesOf(choice.Type.Allocatable), counts: map[*app]int{},
	}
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
		m.free.Add(model.PodGroupOf(pod).Requests, -1)
		m.daemonPods = append(m.daemonPods, pod)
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
	a.replicas++
	r := w.create(a)
	if m != nil {
		w.bind(r, m)
	}
	return r
}

func (w *world) create(a *app) *replica {
	pod := *a.template
	pod.Namespace, pod.Name, pod.CreationTimestamp = "shop", w.name(a.name), metav1.NewTime(w.now)
	r := &replica{app: a, pod: &pod, requests: model.PodGroupOf(&pod).Requests}
	w.replicas[a] = append(w.replicas[a], r)
	w.state.Set(r.pod)
	return r
}

func (w *world) bind(r *replica, m *machine) {
	pod := *r.pod
	pod.Spec.NodeName = m.node.Name
	r.pod, r.on, r.boundAt = &pod, m, w.now
	m.free.Add(r.requests, -1)
	m.counts[r.app]++
	w.podEvents[m.claim.Name] = w.now
	w.state.Set(r.pod)
}

func (w *world) remove(r *replica) {
	if m := r.on; m != nil {
		m.free.Add(r.requests, 1)
		m.counts[r.app]--
		w.podEvents[m.claim.Name] = w.now
	}
	w.replicas[r.app] = lo.Without(w.replicas[r.app], r)
	w.state.Delete(r.pod)
}

// scale makes or deletes pods as a ReplicaSet does: pending ones go first, then those on the
// nodes with most of their kind, then the newest.
func (w *world) scale() {
	for _, a := range w.apps {
		for len(w.replicas[a]) < a.replicas {
			w.create(a)
		}
		crowd := func(r *replica) int {
			if r.on == nil {
				return math.MaxInt
			}
			return r.on.counts[a]
		}
		if surplus := len(w.replicas[a]) - a.replicas; surplus > 0 {
			order := w.shuffled(w.replicas[a])
			slices.SortStableFunc(order, func(x, y *replica) int { return cmp.Or(cmp.Compare(crowd(y), crowd(x)), y.boundAt.Compare(x.boundAt)) })
			for _, r := range order[:surplus] {
				w.remove(r)
			}
		}
	}
}

func (w *world) shuffled(replicas []*replica) []*replica {
	order := slices.Clone(replicas)
	w.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	return order
}

func (w *world) on(m *machine) []*replica {
	return lo.FlatMap(w.apps, func(a *app, _ int) []*replica {
		return lo.Filter(w.replicas[a], func(r *replica, _ int) bool { return r.on == m })
	})
}

func (w *world) pending() []*replica { return w.on(nil) }

// schedule binds the pending pods, in any order, by kube-scheduler's filters and default scores.
func (w *world) schedule() {
	for progress := true; progress; {
		progress = false
		for _, r := range w.shuffled(w.pending()) {
			if m := w.bestFor(r); m != nil {
				w.bind(r, m)
				progress = true
			}
		}
	}
}

func (w *world) bestFor(r *replica) (best *machine) {
	spec, byZone, most := &r.pod.Spec, map[string]int{}, 0
	selected := lo.Filter(w.machines, func(m *machine, _ int) bool {
		return m.node != nil && maps.Equal(lo.PickByKeys(m.node.Labels, lo.Keys(spec.NodeSelector)), spec.NodeSelector)
	})
	for _, m := range selected {
		byZone[m.node.Labels[corev1.LabelTopologyZone]] += m.counts[r.app]
		most = max(most, m.counts[r.app])
	}
	bestScore := math.Inf(-1)
	for _, m := range selected {
		share := func(name corev1.ResourceName) float64 {
			return float64(m.free[name]-r.requests[name]) / float64(m.whole[name])
		}
		cpu, memory := share(corev1.ResourceCPU), share(corev1.ResourceMemory)
		if m.node.Spec.Unschedulable || model.Tainted(m.node) || min(cpu, memory, share(corev1.ResourcePods)) < 0 ||
			spec.Affinity != nil && m.counts[r.app] > 0 ||
			len(spec.TopologySpreadConstraints) > 0 && byZone[m.node.Labels[corev1.LabelTopologyZone]] > lo.Min(lo.Values(byZone)) {
			continue
		}
		score := (cpu+memory)/2 - math.Abs(cpu-memory)/2 + w.random.Float64()/100
		if len(spec.TopologySpreadConstraints) == 0 {
			score -= 2 * float64(m.counts[r.app]) / float64(most+4)
		}
		if score > bestScore {
			best, bestScore = m, score
		}
	}
	return best
}

func (w *world) nominate(m *machine) { w.state.Nominate(m.claim.Name, w.now.Add(time.Minute)) }

func (w *world) pause() {
	w.state.Set(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace, Annotations: map[string]string{model.PauseKey(w.pool.Name): ""}}})
}

func (w *world) machine(name string) *machine {
	m, _ := lo.Find(w.machines, func(m *machine) bool { return m.claim.Name == name })
	return m
}

func (w *world) held() []*machine {
	return lo.Filter(w.machines, func(m *machine, _ int) bool { return m.node != nil && m.node.Spec.Unschedulable })
}

func (w *world) seat() {
	pending := lo.KeyBy(w.pending(), func(r *replica) string { return r.pod.Name })
	if held := lo.Map(w.held(), func(m *machine, _ int) string { return m.node.Name }); len(held) > 0 && len(pending) > 0 {
		for _, b := range binding.Seat(w.snapshot(), w.in.Policy, time.Minute, held...).Bindings {
			w.bind(pending[b.Pod.Object.Name], w.machine(b.Node))
		}
	}
}

func (w *world) buy(n *nodeclaim.Planned) *machine {
	claim := n.Claim()
	return w.launch(claim, nodeclaim.Choices(claim, w.catalog, w.snapshot().Labels)[0], w.now.Add(step))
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
	w.moves++
	return u
}

package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var (
	began  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	timing = Timing{
		Poll: 5 * time.Second, Reconsider: 15 * time.Second, TaintSettle: 2 * time.Second, Replacement: 10 * time.Minute,
		Surge: 5 * time.Minute, PodsReady: 10 * time.Minute, Trust: time.Minute, BackOff: time.Minute,
	}
	settings   = disruption.Settings{OutageCost: 1, Pacing: lifecycle.Pacing{SuccessorTimeout: 10 * time.Minute}}
	errRefused = errors.New("the API server is away")
)

// fake is a cluster with one pool, in which nothing happens unless the Driver or the test does it.
type fake struct {
	NoObserver
	*Driver

	now     time.Time
	state   *model.State
	objects map[string]metav1.Object // by kind and name
	pacing  lifecycle.Memory
	ids     int
	// writes lists what the Driver has changed, and told what it has told its Observer.
	writes, told []string
	// fails says which requests are refused.
	fails func(request string) bool
	errs  []error
	// live, if set, edits what the last look finds.
	live          func(*corev1.Node, *[]*corev1.Pod, model.Pauses)
	awaitsDaemons bool
}

// newFake has the node "old", with two of the four replicas of "web". The others are on "other", which is full and not managed.
func newFake() *fake {
	f := &fake{now: began, state: model.NewState(plantest.Keys), objects: map[string]metav1.Object{}, fails: func(string) bool { return false }}
	pool := plantest.Pool("default", `disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: "100%"}]}`, "")
	pool.UID, pool.Generation = "pool", 1
	f.set(pool)
	f.state.SetCatalog("default", plantest.Catalog())
	f.set(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace}})
	f.addNode("old", 16)
	other := plantest.Node("other", "a", 1)
	other.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	f.set(other)
	f.deploy("web", "old", "old", "other", "other")
	f.restart()
	return f
}

func (f *fake) restart() {
	f.Driver = NewDriver(Config{Cluster: f, Evictor: f, Observer: f, Timing: timing, Input: func(snap *model.Snapshot, moves []*Move) disruption.Input {
		return disruption.Input{Snapshot: snap, Settings: settings, Underway: Underway(moves)}
	}})
}

func key[T any](name string) string { return fmt.Sprintf("%T/%s", *new(T), name) }

func (f *fake) set(object model.Object) {
	f.objects[fmt.Sprintf("%T/%s", object, object.GetName())] = object
	f.state.Set(object)
}

func get[T model.Object](f *fake, name string) T {
	object, _ := f.objects[key[T](name)].(T)
	return object
}

func edit[T model.Object](f *fake, name string, change func(T)) {
	object := get[T](f, name).DeepCopyObject().(T)
	change(object)
	f.set(object)
}

func drop[T model.Object](f *fake, name string) {
	f.state.Delete(get[T](f, name))
	delete(f.objects, key[T](name))
}

func (f *fake) condition(name, kind string) {
	edit(f, name, func(claim *v1.NodeClaim) {
		meta.SetStatusCondition(&claim.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(f.now)})
	})
}

func (f *fake) addNode(name string, cpus int) {
	f.set(&v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(f.now.Add(-time.Hour))}})
	f.boot(name, cpus)
}

// boot gives the NodeClaim an initialized node of its name.
func (f *fake) boot(name string, cpus int) {
	node := plantest.Node(name, "a", cpus)
	maps.Copy(node.Labels, map[string]string{
		v1.LabelNodePool: "default", v1.LabelInitialized: "true", v1.LabelRegistered: "true", v1.LabelCapacityType: v1.CapacityTypeOnDemand,
		corev1.LabelInstanceTypeStable: fmt.Sprint("m", cpus),
	})
	node.Spec.ProviderID, node.Status.Conditions = name, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	edit(f, name, func(claim *v1.NodeClaim) {
		claim.Labels, claim.Status.ProviderID, claim.Status.NodeName = node.Labels, name, name
	})
	for _, kind := range []string{v1.ConditionLaunched, v1.ConditionRegistered, v1.ConditionInitialized} {
		f.condition(name, kind)
	}
	f.set(node)
}

// deploy adds a Deployment with a ready pod on each of the nodes.
func (f *fake) deploy(app string, nodes ...string) {
	f.set(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: app}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(len(nodes)))}})
	for i, node := range nodes {
		pod := f.pod(app, fmt.Sprint(app, "-", i), node, true)
		pod.CreationTimestamp = metav1.NewTime(f.now.Add(-time.Hour))
		pod.Status.Conditions[0].LastTransitionTime = pod.CreationTimestamp
		f.set(pod)
	}
}

func (f *fake) pod(app, name, node string, ready bool) *corev1.Pod {
	pod := plantest.Pods(app, 1, "cpu: 500m", "").Labelled(appsv1.DefaultDeploymentUniqueLabelKey, "abc")[0]
	pod.Name, pod.UID, pod.Spec.NodeName, pod.CreationTimestamp = name, types.UID(name), node, metav1.NewTime(f.now)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-abc", Controller: new(true)}}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: lo.Ternary(ready, corev1.ConditionTrue, corev1.ConditionFalse), LastTransitionTime: pod.CreationTimestamp},
	}}
	return pod
}

// underway records a move of "old" as a leader would have left it, with the replacement "new" ready.
func (f *fake) underway(cause disruption.Cause, step Step) {
	f.addNode("new", 4)
	record := Record{
		ID: "m", Cause: cause, Remove: []string{"old"}, Replacements: 1, Pools: []string{"default"}, Saving: 0.6, Evictions: 2,
		Started: f.now, Step: step, Deadline: f.now.Add(timing.Replacement), Roll: cause.Rolls(),
		Watch: healthyWorkloads(f.Snapshot(), []*model.Node{f.Snapshot().Node("old")}),
	}
	edit(f, "old", record.Put)
	edit(f, "new", record.Put)
	edit(f, "old", func(node *corev1.Node) { addTaint(node, model.DisruptedTaint) })
	if cause == disruption.CauseDrifted {
		f.condition("old", v1.ConditionDrifted)
	}
}

// tick lets that much time pass, and returns the writes of the tick that follows.
func (f *fake) tick(wait time.Duration) []string {
	f.now, f.writes = f.now.Add(wait), nil
	f.Changed()
	if _, err := f.Advance(context.Background()); err != nil {
		f.errs = append(f.errs, err)
	}
	return f.writes
}

// plan is tick with a plan as well.
func (f *fake) plan(wait time.Duration) []string {
	f.tick(wait)
	lo.Must(f.Plan(context.Background()))
	return f.writes
}

func (f *fake) Now() time.Time                      { return f.now }
func (f *fake) NewID() string                       { f.ids++; return fmt.Sprint("m", f.ids) }
func (f *fake) Snapshot() *model.Snapshot           { return f.state.Snapshot(f.now) }
func (f *fake) NodeClaim(name string) *v1.NodeClaim { return get[*v1.NodeClaim](f, name) }
func (f *fake) AwaitsDaemons(*model.Node) bool      { return f.awaitsDaemons }

func (f *fake) Generations(pool string) Generations {
	return Generations{Pool: get[*v1.NodePool](f, pool).Generation}
}

func (f *fake) Each(ctx context.Context, n int, _ string, step func(context.Context, int) error) {
	for i := range n {
		if err := step(ctx, i); err != nil {
			f.errs = append(f.errs, err)
		}
	}
}

func (f *fake) ask(request string) error { return lo.Ternary(f.fails(request), errRefused, nil) }

func (f *fake) LivePauses(context.Context) (model.Pauses, error) {
	pauses := model.PausesOf(get[*corev1.Namespace](f, model.PauseNamespace), f.now)
	if f.live != nil {
		f.live(&corev1.Node{}, new([]*corev1.Pod), pauses)
	}
	return pauses, f.ask("read pauses")
}

func (f *fake) LivePool(_ context.Context, pool *v1.NodePool) (*v1.NodePool, error) {
	if f.fails("pool is edited") {
		edit(f, pool.Name, func(pool *v1.NodePool) { pool.Generation++ })
	}
	return get[*v1.NodePool](f, pool.Name), f.ask("read pool")
}

func (f *fake) LiveNode(_ context.Context, node *corev1.Node) (*corev1.Node, error) {
	node = get[*corev1.Node](f, node.Name).DeepCopy()
	if f.live != nil {
		f.live(node, new([]*corev1.Pod), model.Pauses{})
	}
	return node, f.ask("read node")
}

func (f *fake) LiveNodeClaim(_ context.Context, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	return f.NodeClaim(claim.Name), f.ask("read NodeClaim")
}

func (f *fake) LivePods(_ context.Context, node string) ([]*corev1.Pod, error) {
	pods := lo.Map(f.Snapshot().Node(node).Pods, func(pod *model.Pod, _ int) *corev1.Pod { return pod.Object.DeepCopy() })
	if f.live != nil {
		f.live(&corev1.Node{}, &pods, model.Pauses{})
	}
	return pods, f.ask("read pods")
}

// write makes the change, unless it is none or is refused, and notes it by what describe says of the result.
func write[T model.Object](f *fake, name string, change func(T), describe func(T) string) error {
	was := get[T](f, name)
	if lo.IsNil(was) {
		return apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	object := was.DeepCopyObject().(T)
	change(object)
	if equality.Semantic.DeepEqual(was, object) {
		return nil
	}
	request := name + " " + describe(object)
	if err := f.ask(request); err != nil {
		return err
	}
	f.writes = append(f.writes, request)
	f.set(object)
	return nil
}

func (f *fake) EditNode(_ context.Context, node *corev1.Node, change func(*corev1.Node)) error {
	return write(f, node.Name, change, func(node *corev1.Node) string {
		return lo.If(model.Tainted(node), "tainted").ElseIf(node.Spec.Unschedulable, "cordoned").ElseIf(len(node.Spec.Taints) > 0, "avoided").Else("open")
	})
}

func (f *fake) EditPod(_ context.Context, pod *corev1.Pod, change func(*corev1.Pod)) error {
	return write(f, pod.Name, change, func(pod *corev1.Pod) string {
		return "costs " + cmp.Or(pod.Annotations[corev1.PodDeletionCost], "nothing")
	})
}

func (f *fake) EditNodeClaim(_ context.Context, claim *v1.NodeClaim, change func(*v1.NodeClaim)) error {
	return write(f, claim.Name, change, func(claim *v1.NodeClaim) string {
		record, _ := Of(claim)
		return cmp.Or(string(record.Step), "forgotten")
	})
}

func (f *fake) EditNodeClaimStatus(_ context.Context, claim *v1.NodeClaim, change func(*v1.NodeClaim)) (*v1.NodeClaim, error) {
	err := write(f, claim.Name, change, func(*v1.NodeClaim) string { return "status" })
	return f.NodeClaim(claim.Name), err
}

func (f *fake) EditPoolStatus(_ context.Context, pool *v1.NodePool, change func(*v1.NodePool)) error {
	return write(f, pool.Name, change, func(pool *v1.NodePool) string {
		return lo.Ternary(lifecycle.Stopped(pool) != nil, "stopped", "healthy")
	})
}

func (f *fake) Create(_ context.Context, _ *nodeclaim.Planned, claim *v1.NodeClaim) error {
	if err := f.ask("new created"); err != nil {
		return err
	}
	claim.Name, claim.UID, claim.CreationTimestamp = "new", "new", metav1.NewTime(f.now)
	f.writes = append(f.writes, "new created")
	f.set(claim)
	return nil
}

func (f *fake) Delete(_ context.Context, claim *v1.NodeClaim, _ Record) error {
	return write(f, claim.Name, func(claim *v1.NodeClaim) { claim.DeletionTimestamp = &metav1.Time{Time: f.now} }, func(*v1.NodeClaim) string { return "deleted" })
}

func (f *fake) Surge(_ context.Context, pod *corev1.Pod) (bool, error) {
	if model.Released(pod) {
		return lifecycle.SurgeFailure(pod, f.now) != nil, nil
	}
	return false, write(f, pod.Name, func(pod *corev1.Pod) { lifecycle.Release(pod, f.now.Add(timing.Surge)) }, func(*corev1.Pod) string { return "released" })
}

func (f *fake) Restore(_ context.Context, pod *corev1.Pod) error {
	if !model.Released(pod) {
		return nil
	}
	return write(f, pod.Name, func(pod *corev1.Pod) { lifecycle.Restore(pod) }, func(*corev1.Pod) string { return "restored" })
}

func (f *fake) Pacer(mustGoSince time.Time) lifecycle.Pacer {
	snap := f.Snapshot()
	return lifecycle.Pacer{Pacing: settings.Pacing, Cluster: lifecycle.ClusterOf(snap), PDBs: snap.PDBs, Memory: &f.pacing, Now: f.now, MustGoSince: mustGoSince}
}

func (f *fake) NextAttempt(*corev1.Pod) time.Duration { return 0 }

func (f *fake) EvictChosen(_ context.Context, pods []*corev1.Pod, mustGoSince time.Time) (evicted []*corev1.Pod) {
	for _, siblings := range lo.PartitionBy(pods, model.WorkloadOf) {
		chosen, _ := f.Pacer(mustGoSince).Choose(siblings)
		for _, pod := range chosen {
			drop[*corev1.Pod](f, pod.Name)
			f.writes, evicted = append(f.writes, pod.Name+" evicted"), append(evicted, pod)
		}
	}
	return evicted
}

func (f *fake) Dropped(context.Context, *disruption.Move, *disruption.Stay) {
	f.told = append(f.told, "dropped")
}
func (f *fake) Removed(context.Context, *Move, bool) { f.told = append(f.told, "removed") }
func (f *fake) Finished(context.Context, *Move)      { f.told = append(f.told, "finished") }
func (f *fake) Spared(_ context.Context, _ *Move, a Spare) {
	f.told = append(f.told, "spared: "+string(a.Reason))
}
func (f *fake) RolledBack(_ context.Context, _ *Move, a RollBack) {
	f.told = append(f.told, string(a.Reason))
}

// The rest are things that happen to a cluster.

func pause(f *fake) {
	edit(f, model.PauseNamespace, func(ns *corev1.Namespace) { metav1.SetMetaDataAnnotation(&ns.ObjectMeta, model.PauseKey(""), "") })
}

func after(wait time.Duration) func(*fake) { return func(f *fake) { f.now = f.now.Add(wait) } }

func refuse(requests ...string) func(*fake) {
	return func(f *fake) { f.fails = func(request string) bool { return slices.Contains(requests, request) } }
}

func notReady(name string) func(*fake) {
	return func(f *fake) {
		edit(f, name, func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionFalse })
	}
}

func deleting(name string) func(*fake) {
	return func(f *fake) {
		edit(f, name, func(claim *v1.NodeClaim) { claim.DeletionTimestamp = &metav1.Time{Time: f.now} })
	}
}

func drifted(name string) func(*fake) {
	return func(f *fake) { f.condition(name, v1.ConditionDrifted) }
}

func protect(object *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(object, v1.AnnotationDoNotDisrupt, "true")
}

func protectPod(name string) func(*fake) {
	return func(f *fake) { edit(f, name, func(pod *corev1.Pod) { protect(&pod.ObjectMeta) }) }
}

func pdb(app string, allowed int32) func(*fake) {
	return func(f *fake) {
		f.set(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: app},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
		})
	}
}

func limit(nodes int) func(*fake) {
	return func(f *fake) {
		edit(f, "default", func(pool *v1.NodePool) { pool.Spec.Limits = plantest.List(fmt.Sprintf("{nodes: %d}", nodes)) })
	}
}

func (f *fake) do(events ...func(*fake)) *fake {
	for _, event := range events {
		event(f)
	}
	return f
}

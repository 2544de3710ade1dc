package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/aims"
	"github.com/dovetail-autoscaler/dovetail/core/internal/trend"
	"github.com/dovetail-autoscaler/dovetail/core/timescale"
)

// State keeps the engine's records current as objects change, so that a snapshot costs in
// proportion to the nodes and not to the pods. It keeps the objects that it is given, which
// must not change afterwards. It is not safe for concurrent use.
type State struct {
	labels cloudprovider.Labels

	pods       podIndex
	nodes      map[string]*corev1.Node
	nodeIndex  nodeIndex
	claims     table[string, *v1.NodeClaim]
	csiNodes   table[string, *storagev1.CSINode]
	pools      table[string, *v1.NodePool]
	catalogs   table[string, *cloudprovider.Catalog]
	withheld   table[string, *cloudprovider.Catalog]
	daemonSets table[Owner, *Daemon]

	overlays    table[string, *v1alpha1.NodeOverlay]
	overlaid    *overlayCache // dropped when an overlay's spec changes
	commitments Commitments
	limits      Resources
	budget      aims.Budget

	placeholders []*Pod
	bookings     Bookings
	gangs        table[types.NamespacedName, *schedulingv1beta1.PodGroup]
	devices      deviceIndex

	namespaces     table[string, *corev1.Namespace]
	volumeClaims   table[types.NamespacedName, *corev1.PersistentVolumeClaim]
	volumes        table[string, *corev1.PersistentVolume]
	storageClasses table[string, *storagev1.StorageClass]
	services       table[types.NamespacedName, *corev1.Service]
	selectors      table[Owner, *metav1.LabelSelector]
	workloads      table[Owner, *Workload]
	pdbs           table[string, []PDB]

	nominations table[string, time.Time]
	podEvents   table[string, time.Time]
	loads       table[string, trend.Memory]
	evictions   table[Owner, evictions]
	timeScale   timescale.Scale

	interruptions interruptionMemory
}

// NewState returns an empty cluster.
func NewState(labels cloudprovider.Labels) *State {
	return &State{labels: labels, pods: newPodIndex(), nodes: map[string]*corev1.Node{}}
}

// Set adds an object, or replaces the one of its kind and name. It passes over kinds that
// no snapshot holds.
func (s *State) Set(object runtime.Object) { s.put(object, true) }

// Delete removes the object of that kind and name.
func (s *State) Delete(object runtime.Object) { s.put(object, false) }

// AddReplicas adds one record for count pods like the given one, which need not exist.
func (s *State) AddReplicas(pod *corev1.Pod, count int) *Pod {
	s.nodeIndex.touch(pod.Spec.NodeName)
	return s.pods.add(pod, count)
}

// SetCatalog says what a pool can launch. With nil it launches nothing.
func (s *State) SetCatalog(pool string, catalog *cloudprovider.Catalog) {
	s.catalogs.put(pool, catalog, catalog != nil)
}

// Withhold gives a pool that launches nothing a catalogue for the prices of its nodes.
func (s *State) Withhold(pool string, catalog *cloudprovider.Catalog) {
	s.withheld.put(pool, catalog, catalog != nil)
}

// SetResilienceBudget sets that of the pools which have none of their own.
func (s *State) SetResilienceBudget(budget aims.Budget) { s.budget = budget }

// Workload returns the workload, or nil if it is not known.
func (s *State) Workload(name Owner) *Workload { return s.workloads.rows[name] }

// AssumeDeployments takes each Deployment that has pods, but is not known, to have the default
// strategy and to want as many replicas as it has.
func (s *State) AssumeDeployments() {
	for name, pods := range s.pods.byWorkload {
		if name.Kind == KindDeployment && s.Workload(name) == nil {
			replicas := lo.SumBy(lo.Keys(pods), func(pod *Pod) int { return lo.Ternary(pod.Terminating() || Released(pod.Object), 0, pod.Count) })
			s.workloads.put(name, &Workload{Replicas: new(int32(max(replicas, 1))), Deployment: &appsv1.Deployment{}}, true)
		}
	}
}

// PodsOf returns the workload's unfinished pods, in no order.
func (s *State) PodsOf(name Owner) []*corev1.Pod {
	return lo.MapToSlice(s.pods.byWorkload[name], func(pod *Pod, _ struct{}) *corev1.Pod { return pod.Object })
}

// VolumeClaim returns the PersistentVolumeClaim, or nil.
func (s *State) VolumeClaim(name types.NamespacedName) *corev1.PersistentVolumeClaim {
	return s.volumeClaims.rows[name]
}

func (s *State) put(object runtime.Object, present bool) {
	switch o := object.(type) {
	case *corev1.Pod:
		s.putPod(o, present)
	case *corev1.Node:
		s.nodeIndex.replaceNode(o.Name, s.nodes[o.Name], when(present, o))
		delete(s.nodes, o.Name)
		if present {
			s.nodes[o.Name] = o
		}
	case *v1.NodeClaim:
		if old := s.claims.rows[o.Name]; o.DeletionTimestamp != nil && (old == nil || old.DeletionTimestamp == nil) {
			s.noteSilence(o)
		}
		s.nodeIndex.replaceClaim(o.Name, s.claims.rows[o.Name], when(present, o))
		s.claims.put(o.Name, o, present)
	case *v1.NodePool:
		s.pools.put(o.Name, o, present)
	case *v1alpha1.NodeOverlay:
		if old := s.overlays.rows[o.Name]; !present || old == nil || old.UID != o.UID || old.Generation != o.Generation || !equality.Semantic.DeepEqual(old.Spec, o.Spec) {
			s.overlaid = nil
		}
		s.overlays.put(o.Name, o, present)
	case *storagev1.CSINode:
		s.nodeIndex.touch(o.Name)
		s.csiNodes.put(o.Name, o, present)
	case *appsv1.DaemonSet:
		if old := s.daemonSets.rows[Owner{kindDaemonSet, o.Namespace, o.Name}]; old == nil || old.Object.Generation != o.Generation {
			// It may be a driver that has been mended.
			s.devices.silences = table[SilenceKey, Silence]{}
		}
		s.daemonSets.put(Owner{kindDaemonSet, o.Namespace, o.Name}, daemonOf(o), present && o.DeletionTimestamp == nil)
	case *corev1.Namespace:
		s.namespaces.put(o.Name, o, present)
	case *corev1.PersistentVolumeClaim:
		s.volumeClaims.put(keyOf(o), o, present)
	case *corev1.PersistentVolume:
		s.volumes.put(o.Name, o, present)
	case *storagev1.StorageClass:
		s.storageClasses.put(o.Name, o, present)
	case *corev1.Service:
		s.services.put(keyOf(o), o, present)
	case *policyv1.PodDisruptionBudget:
		s.putPDB(o, present)
	case *schedulingv1beta1.PodGroup:
		s.gangs.put(keyOf(o), o, present)
	default:
		s.putWorkload(object, present)
		s.putAllocatable(object, present)
	}
}

func (s *State) putWorkload(object runtime.Object, present bool) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		s.workloads.put(Owner{KindDeployment, o.Namespace, o.Name},
			&Workload{Replicas: replicasOf(o, o.Spec.Replicas), Template: &o.Spec.Template.Spec, Annotations: o.Annotations, Deployment: o}, present)
	case *batchv1.Job:
		s.workloads.put(Owner{KindJob, o.Namespace, o.Name}, &Workload{Template: &o.Spec.Template.Spec, Job: o}, present && o.Status.CompletionTime == nil)
	case *appsv1.ReplicaSet:
		owner := Owner{KindReplicaSet, o.Namespace, o.Name}
		s.selectors.put(owner, o.Spec.Selector, present && o.Spec.Selector != nil)
		s.workloads.put(owner, &Workload{Template: &o.Spec.Template.Spec}, present && len(o.Spec.Template.Spec.Containers) > 0)
	case *appsv1.StatefulSet:
		owner := Owner{KindStatefulSet, o.Namespace, o.Name}
		s.selectors.put(owner, o.Spec.Selector, present && o.Spec.Selector != nil)
		ordered := o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
		s.workloads.put(owner, &Workload{
			Replicas: replicasOf(o, o.Spec.Replicas), Template: &o.Spec.Template.Spec, Ordered: ordered, FirstOrdinal: int(lo.FromPtr(o.Spec.Ordinals).Start), Annotations: o.Annotations,
		}, present)
	case *corev1.ReplicationController:
		s.selectors.put(Owner{"ReplicationController", o.Namespace, o.Name}, &metav1.LabelSelector{MatchLabels: o.Spec.Selector}, present)
	}
}

func (s *State) putPod(pod *corev1.Pod, present bool) {
	if old := s.pods.remove(keyOf(pod)); old != nil {
		s.nodeIndex.touch(old.Object.Spec.NodeName)
	}
	if present && !Finished(pod) {
		s.nodeIndex.touch(pod.Spec.NodeName)
		s.pods.byName[keyOf(pod)] = s.pods.add(pod, 1)
	}
}

// Snapshot returns the cluster as it stands. Later changes to the State do not show in it.
func (s *State) Snapshot(now time.Time) *Snapshot {
	snap := &Snapshot{
		Now:              now,
		Labels:           s.labels,
		Commitments:      s.commitments.at(now),
		Limits:           s.limits,
		ResilienceBudget: s.budget,
		Pools:            s.poolRecords(),
		Nodes:            s.nodeRecords(),
		Pending:          s.pods.pending(),
		Placeholders:     s.placeholders,
		Bookings:         s.bookings,
		Gangs:            s.gangs.share(),
		Namespaces:       s.namespaces.share(),
		VolumeClaims:     s.volumeClaims.share(),
		Volumes:          s.volumes.share(),
		StorageClasses:   s.storageClasses.share(),
		Services:         s.services.share(),
		Selectors:        s.selectors.share(),
		Workloads:        s.workloads.share(),
		PDBs:             s.PDBs(),
		Pauses:           s.Pauses(now),
		Nominations:      s.nominations.share(),
		PodEvents:        s.podEvents.share(),
		loads:            s.loads.share(),
		evictions:        s.evictions.share(),
		Interruptions:    s.interruptions.at(now),
	}
	// The nodes' records have brought the sightings up to date.
	snap.Devices = s.devices.share()
	s.overlay(snap)
	for owner, daemon := range s.daemonSets.rows {
		snap.Daemons = append(snap.Daemons, daemon.with(s.pods.newestOf(owner), s.pods.unbound[owner]))
	}
	slices.SortFunc(snap.Daemons, func(a, b *Daemon) int {
		return cmp.Or(cmp.Compare(a.Owner.Namespace, b.Owner.Namespace), cmp.Compare(a.Owner.Name, b.Owner.Name))
	})
	return snap
}

// Surroundings returns a State with what the snapshot has apart from pools, nodes, pods, DaemonSets and
// PodDisruptionBudgets. Its catalogues are the pools', which show the overlays already.
func (s *Snapshot) Surroundings() *State {
	state := NewState(s.Labels)
	state.commitments, state.limits, state.budget, state.placeholders = s.Commitments, s.Limits, s.ResilienceBudget, s.Placeholders
	state.namespaces, state.services = sharedTable(s.Namespaces), sharedTable(s.Services)
	state.volumeClaims, state.volumes, state.storageClasses = sharedTable(s.VolumeClaims), sharedTable(s.Volumes), sharedTable(s.StorageClasses)
	state.devices, state.gangs = s.Devices.index(), sharedTable(s.Gangs)
	state.selectors, state.workloads = sharedTable(s.Selectors), sharedTable(s.Workloads)
	for _, pool := range s.Pools {
		state.SetCatalog(pool.Name, pool.Catalog)
		state.Withhold(pool.Name, pool.Withheld)
	}
	return state
}

func (s *State) poolRecords() (pools []*Pool) {
	for name, pool := range s.pools.rows {
		// An annotation that cannot be read must not stop launches. Package lint and the pool's events report it.
		own, _ := aims.Of(pool, s.budget)
		pools = append(pools, &Pool{NodePool: pool, Catalog: s.catalogs.rows[name], Withheld: s.withheld.rows[name], Aims: own})
	}
	slices.SortFunc(pools, func(a, b *Pool) int {
		return cmp.Or(cmp.Compare(b.Weight(), a.Weight()), cmp.Compare(b.Name, a.Name))
	})
	return pools
}

func when[T any](present bool, object *T) *T { return lo.Ternary(present, object, nil) }

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

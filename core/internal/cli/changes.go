package cli

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
)

// overlay returns the cluster as it would be once the changes are applied.
func (q *question) overlay(present, changes []manifest.Object) []manifest.Object {
	key := func(o manifest.Object) [3]string {
		return [3]string{o.GetObjectKind().GroupVersionKind().Kind, o.GetNamespace(), o.GetName()}
	}
	changed := map[[3]string]manifest.Object{}
	for _, change := range changes {
		changed[key(change)] = change
	}
	present = slices.DeleteFunc(present, func(old manifest.Object) bool {
		change, ok := changed[key(old)]
		if ok {
			inherit(change, old)
			q.noteReplaced(old)
		}
		return ok
	})
	for _, change := range changes {
		markChanged(change)
	}
	return append(present, changes...)
}

// markChanged clears a workload's UID. One with a UID is taken to have made its pods already, but
// a change may be an edited copy of the cluster's.
func markChanged(change manifest.Object) {
	switch change.(type) {
	case *appsv1.Deployment, *appsv1.ReplicaSet, *appsv1.StatefulSet, *corev1.ReplicationController, *batchv1.Job, *batchv1.CronJob:
		change.SetUID("")
	}
}

// inherit keeps what applying a manifest would leave alone: the object's identity and
// status, replicas that it leaves out, and where a pod or a volume claim is bound.
func inherit(change, old manifest.Object) {
	change.SetUID(old.GetUID())
	change.SetGeneration(old.GetGeneration() + lo.Ternary[int64](sameSpec(change, old), 0, 1))
	change.SetCreationTimestamp(old.GetCreationTimestamp())
	if status := reflect.ValueOf(change).Elem().FieldByName("Status"); status.IsValid() && status.IsZero() {
		status.Set(reflect.ValueOf(old).Elem().FieldByName("Status"))
	}
	manifest.KeepReplicas(change, old)
	switch change := change.(type) {
	case *corev1.Pod:
		change.Spec.NodeName = cmp.Or(change.Spec.NodeName, old.(*corev1.Pod).Spec.NodeName)
	case *corev1.PersistentVolumeClaim:
		change.Spec.VolumeName = cmp.Or(change.Spec.VolumeName, old.(*corev1.PersistentVolumeClaim).Spec.VolumeName)
	}
}

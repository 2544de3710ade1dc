// Package surge starts the successor of a Deployment's only pod before that pod is evicted.
//
// The Deployment is never written, so neither an autoscaler nor a GitOps tool has anything to
// undo. The pod loses its pod-template-hash label instead. Its ReplicaSet then lets go of it
// and creates another, while Services go on selecting it. The same write records on the pod
// how to put it back, which is all the state there is.
package surge

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
)

const (
	// AnnotationReleased, on a surged pod, says in versioned JSON how to give it back to its ReplicaSet.
	AnnotationReleased = "dovetail.sh/released"

	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	version   = 1
)

type release struct {
	Version  int                   `json:"version"`
	Hash     string                `json:"hash"`
	Owner    metav1.OwnerReference `json:"owner"`
	Deadline time.Time             `json:"deadline"`
}

func releaseOf(pod *corev1.Pod) (r release, found bool) {
	text, found := pod.Annotations[AnnotationReleased]
	return r, found && json.Unmarshal([]byte(text), &r) == nil && r.Version == version
}

// Released reports whether the pod has a successor already, and so needs no room elsewhere.
func Released(pod *corev1.Pod) bool {
	_, found := releaseOf(pod)
	return found
}

// State is how a pod stands with its successor.
type State int

// The states, from best to worst.
const (
	// Free pods have a ready successor, or get none in advance.
	Free State = iota
	Waiting
	// Failed pods could not be released, or their successors were not ready in time.
	Failed
)

// Surger is safe for concurrent use.
type Surger struct {
	Cluster *cluster.Cluster
	// Client patches pods, and reads Deployments and volume claims from the cache.
	Client client.Client
	Events *events.Recorder
	// All surges the Deployments that do not say.
	All     bool
	Timeout time.Duration
}

// Wanted reports whether the pod is released, or would be.
func (s *Surger) Wanted(ctx context.Context, pod *corev1.Pod) (bool, error) {
	if pod.DeletionTimestamp != nil || !disruption.Drainable(pod, time.Now()) {
		return false, nil
	}
	if Released(pod) {
		return true, nil
	}
	deployment, err := s.deployment(ctx, pod.Namespace, disruption.DeploymentOf(pod))
	if deployment == nil || !disruption.AsksSurge(pod, deployment, s.All) {
		return false, err
	}
	obstacle := disruption.SurgeObstacle(pod, deployment, func(name string) *corev1.PersistentVolumeClaim {
		var claim corev1.PersistentVolumeClaim
		err = client.IgnoreNotFound(s.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &claim))
		return &claim
	})
	if obstacle != "" && err == nil {
		s.Events.Publish(pod, events.Event{Reason: "SurgeSkipped", Message: "No successor is started in advance: " + obstacle})
	}
	return obstacle == "", err
}

// deployment is nil if there is none of that name, which may be "".
func (s *Surger) deployment(ctx context.Context, namespace, name string) (*appsv1.Deployment, error) {
	if name == "" {
		return nil, nil
	}
	var deployment appsv1.Deployment
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &deployment); err != nil || deployment.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &deployment, nil
}

// Advance releases the pod if it is wanted, and says how it stands. It is safe to repeat.
func (s *Surger) Advance(ctx context.Context, pod *corev1.Pod) (State, error) {
	if wanted, err := s.Wanted(ctx, pod); err != nil {
		return Waiting, err
	} else if !wanted {
		return Free, nil
	}
	r, released := releaseOf(pod)
	if !released {
		return s.release(ctx, pod)
	}
	deployment, err := s.deployment(ctx, pod.Namespace, strings.TrimSuffix(r.Owner.Name, "-"+r.Hash))
	if err != nil {
		return Waiting, err
	}
	// No successor will come, so a PDB might refuse the eviction for ever. The pod's owners delete it instead.
	if deployment == nil || lo.FromPtrOr(deployment.Spec.Replicas, 1) == 0 {
		if err := s.Restore(ctx, pod); err == nil || time.Now().Before(r.Deadline) {
			return Waiting, err
		}
		return Failed, nil
	}
	ready, err := s.successorReady(ctx, pod, deployment)
	switch {
	case ready:
		return Free, nil
	case time.Now().After(r.Deadline):
		s.Events.Publish(pod, events.Event{Reason: "SurgeFailed", Warning: true, Message: "The pod's successor was not ready by " + r.Deadline.Format(time.RFC3339)})
		return Failed, nil
	}
	return Waiting, err
}

func (s *Surger) release(ctx context.Context, pod *corev1.Pod) (State, error) {
	r := release{version, pod.Labels[hashLabel], *metav1.GetControllerOf(pod), time.Now().Add(s.Timeout).UTC().Truncate(time.Second)}
	// Writing this back would need a permission on the owner's finalizers.
	r.Owner.BlockOwnerDeletion = nil
	err := s.patch(ctx, pod, func(pod *corev1.Pod) {
		delete(pod.Labels, hashLabel)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, AnnotationReleased, string(lo.Must(json.Marshal(r))))
	})
	switch {
	case err == nil:
		log.FromContext(ctx).Info("released a pod so that its successor starts first", "Pod", client.ObjectKeyFromObject(pod).String())
		s.Events.Publish(pod, events.Event{Reason: "Surging", Message: "Released from its ReplicaSet; it is evicted once its successor is ready"})
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		s.Events.Publish(pod, events.Event{Reason: "SurgeFailed", Warning: true, Message: "The pod cannot be released from its ReplicaSet: " + err.Error()})
		return Failed, nil
	case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
		return Waiting, fmt.Errorf("releasing pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return Waiting, nil
}

// successorReady accepts a pod of any revision, since a rollout may have begun meanwhile.
func (s *Surger) successorReady(ctx context.Context, pod *corev1.Pod, deployment *appsv1.Deployment) (bool, error) {
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil {
		return false, err
	}
	var pods corev1.PodList
	if err := s.Cluster.Live().List(ctx, &pods, client.InNamespace(pod.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return false, fmt.Errorf("listing the pods of Deployment %s/%s: %w", pod.Namespace, deployment.Name, err)
	}
	settled := time.Now().Add(-time.Duration(deployment.Spec.MinReadySeconds) * time.Second)
	return slices.ContainsFunc(lo.ToSlicePtr(pods.Items), func(other *corev1.Pod) bool {
		owner, node := metav1.GetControllerOfNoCopy(other), s.Cluster.Node(other.Spec.NodeName)
		since, ready := readySince(other)
		return owner != nil && owner.Name == deployment.Name+"-"+other.Labels[hashLabel] && other.DeletionTimestamp == nil &&
			ready && (deployment.Spec.MinReadySeconds == 0 || since.Before(settled)) && node != nil && !disruption.Tainted(node)
	}), nil
}

// Restore gives a released pod back to its ReplicaSet, which then deletes the less ready of its
// two. The owner is written too, so that a pod whose Deployment has gone is collected.
func (s *Surger) Restore(ctx context.Context, pod *corev1.Pod) error {
	r, released := releaseOf(pod)
	if !released || pod.DeletionTimestamp != nil {
		return nil
	}
	err := s.patch(ctx, pod, func(pod *corev1.Pod) {
		delete(pod.Annotations, AnnotationReleased)
		metav1.SetMetaDataLabel(&pod.ObjectMeta, hashLabel, r.Hash)
		if metav1.GetControllerOfNoCopy(pod) == nil {
			pod.OwnerReferences = append(pod.OwnerReferences, r.Owner)
		}
	})
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("giving pod %s/%s back to its ReplicaSet: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

func (s *Surger) patch(ctx context.Context, pod *corev1.Pod, edit func(*corev1.Pod)) error {
	edited := pod.DeepCopy()
	edit(edited)
	return s.Client.Patch(ctx, edited, client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{}), client.FieldOwner(cluster.FieldManager))
}

// PodReady reports whether the pod's Ready condition is True.
func PodReady(pod *corev1.Pod) bool {
	_, ready := readySince(pod)
	return ready
}

func readySince(pod *corev1.Pod) (time.Time, bool) {
	condition, ready := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return condition.LastTransitionTime.Time, ready
}

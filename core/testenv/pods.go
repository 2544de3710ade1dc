package testenv

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"
)

const (
	byNode     = "node"
	podWorkers = 8
	// stopTime is how long a container takes to exit once asked.
	stopTime = 500 * time.Millisecond
)

// verdict is a kubelet's decision on a pod, made once.
type verdict struct {
	requests corev1.ResourceList // what the pod holds; nil once refused
	lacking  corev1.ResourceName
	stopsAt  time.Time
}

func (k *Kubelets) watchPods(ctx context.Context, factory informers.SharedInformerFactory) error {
	informer := factory.Core().V1().Pods().Informer()
	err := informer.AddIndexers(cache.Indexers{byNode: func(object any) ([]string, error) {
		return []string{object.(*corev1.Pod).Spec.NodeName}, nil
	}})
	if err != nil {
		return err
	}
	// Verdicts are made in the handler, so pods are judged in the order in which they were bound.
	observe := func(object any) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.observe(object.(*corev1.Pod))
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: observe,
		UpdateFunc: func(old, object any) {
			if old := old.(*corev1.Pod); old.UID != object.(*corev1.Pod).UID {
				k.release(old)
			}
			observe(object)
		},
		DeleteFunc: func(object any) { k.release(deleted[*corev1.Pod](object)) },
	})
	k.work(ctx, k.queue, podWorkers, k.syncPod)
	return err
}

// open lets the node run pods within allocatable, starting with those already bound to it.
func (k *Kubelets) open(state *kubelet, name string, allocatable corev1.ResourceList) {
	k.mu.Lock()
	defer k.mu.Unlock()
	state.ready, state.allocatable = true, allocatable
	bound, _ := k.pods.ByIndex(byNode, name)
	slices.SortFunc(bound, func(a, b any) int {
		return a.(*corev1.Pod).CreationTimestamp.Compare(b.(*corev1.Pod).CreationTimestamp.Time)
	})
	for _, pod := range bound {
		k.observe(pod.(*corev1.Pod))
	}
}

func (k *Kubelets) release(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if state := k.kubelets[pod.Spec.NodeName]; state != nil {
		delete(state.verdicts, string(pod.UID))
	}
}

// observe needs k.mu.
func (k *Kubelets) observe(pod *corev1.Pod) {
	state := k.kubelets[pod.Spec.NodeName]
	if state == nil || !state.ready {
		return
	}
	v, judged := state.verdicts[string(pod.UID)]
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		v.requests = nil
	case !judged:
		v = state.admit(pod)
	}
	if pod.DeletionTimestamp != nil && v.stopsAt.IsZero() {
		v.stopsAt = time.Now().Add(stopTime)
	}
	state.verdicts[string(pod.UID)] = v
	k.queue.Add(cache.MetaObjectToName(pod).String())
}

func (s *kubelet) admit(pod *corev1.Pod) verdict {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		need := requests[name].DeepCopy()
		if need.IsZero() {
			continue
		}
		for _, other := range s.verdicts {
			need.Add(other.requests[name])
		}
		if need.Cmp(s.allocatable[name]) > 0 {
			return verdict{lacking: name}
		}
	}
	return verdict{requests: requests}
}

func (k *Kubelets) verdictOn(pod *corev1.Pod) (verdict, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	state := k.kubelets[pod.Spec.NodeName]
	if state == nil {
		return verdict{}, false
	}
	v, judged := state.verdicts[string(pod.UID)]
	return v, judged
}

func (k *Kubelets) syncPod(ctx context.Context, key string) error {
	object, exists, err := k.pods.GetByKey(key)
	if !exists {
		return err
	}
	pod := object.(*corev1.Pod)
	v, judged := k.verdictOn(pod)
	switch {
	case !judged:
	case time.Now().Before(v.stopsAt):
		k.queue.AddAfter(key, time.Until(v.stopsAt))
	case !v.stopsAt.IsZero():
		err = k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
		})
	case pod.Status.Phase != corev1.PodPending:
	case v.lacking != "":
		err = k.report(ctx, pod, corev1.PodStatus{
			Phase:   corev1.PodFailed,
			Reason:  "OutOf" + string(v.lacking),
			Message: fmt.Sprintf("Pod was rejected: node %s has too little %s", pod.Spec.NodeName, v.lacking),
		})
	case k.options.Starts != nil && !k.options.Starts(pod):
		k.queue.AddAfter(key, stopTime)
	default:
		err = k.report(ctx, pod, runningStatus(pod))
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil // The pod has changed, so another event follows.
	}
	return err
}

func (k *Kubelets) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: pod.ResourceVersion}, status})
	if err == nil {
		_, err = k.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

func runningStatus(pod *corev1.Pod) corev1.PodStatus {
	now := metav1.Now()
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now}
	for _, condition := range []corev1.PodConditionType{corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return status
}

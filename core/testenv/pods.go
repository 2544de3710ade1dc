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
)

// verdict is a kubelet's decision on a pod, made once.
type verdict struct {
	requests corev1.ResourceList // what the pod holds; nil once refused
	lacking  corev1.ResourceName

	admittedAt, deletedAt time.Time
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
	case v.requests != nil && resized(pod):
		v.requests = requestsOf(pod)
	}
	if pod.DeletionTimestamp != nil && v.deletedAt.IsZero() {
		v.deletedAt = time.Now()
	}
	state.verdicts[string(pod.UID)] = v
	k.queue.Add(cache.MetaObjectToName(pod).String())
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

func (s *kubelet) admit(pod *corev1.Pod) verdict {
	requests := requestsOf(pod)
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
	return verdict{requests: requests, admittedAt: time.Now()}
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
	deleting, stopsAt := !v.deletedAt.IsZero(), v.deletedAt.Add(timeToStop(pod))
	switch {
	case !judged:
	case deleting && time.Now().Before(stopsAt):
		k.queue.AddAfter(key, time.Until(stopsAt))
	case deleting:
		err = k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
		})
	case pod.Status.Phase == corev1.PodRunning:
		err = k.advance(ctx, key, pod, v)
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
		err = k.advance(ctx, key, pod, v)
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil // The pod has changed, so another event follows.
	}
	return err
}

// advance reports the stage that an admitted pod has reached, and looks again when the next is due.
func (k *Kubelets) advance(ctx context.Context, key string, pod *corev1.Pod, v verdict) error {
	node, exists, _ := k.nodes.GetByKey(pod.Spec.NodeName)
	if !exists {
		return fmt.Errorf("node %s has not been seen yet", pod.Spec.NodeName)
	}
	current, next := stageAt(pod, node.(*corev1.Node), time.Since(v.admittedAt))
	if next > 0 {
		k.queue.AddAfter(key, next)
	}
	if patch, needed := statusChange(pod, node.(*corev1.Node), current, metav1.Now()); needed {
		return k.report(ctx, pod, patch)
	}
	return nil
}

// resync looks again at every pod of a node.
func (k *Kubelets) resync(node string) {
	keys, _ := k.pods.IndexKeys(byNode, node)
	for _, key := range keys {
		k.queue.Add(key)
	}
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

package local

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	watchtools "k8s.io/client-go/tools/watch"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// TimeToClaim creates a pod that fits no node. It returns the time from kube-scheduler's refusal
// of it to the next new NodeClaim, as watches show them.
func (c *Cluster) TimeToClaim(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	claims := metadata.NewForConfigOrDie(c.Config).Resource(v1.GroupVersion.WithResource("nodeclaims"))
	known, err := claims.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}
	claimChanges, err := claims.Watch(ctx, metav1.ListOptions{ResourceVersion: known.ResourceVersion})
	if err != nil {
		return 0, err
	}
	defer claimChanges.Stop()
	pods := kubernetes.NewForConfigOrDie(c.Config).CoreV1().Pods(pod.Namespace)
	if pod, err = pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	podChanges, err := pods.Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	if err != nil {
		return 0, err
	}
	if _, err := watchtools.UntilWithoutRetry(ctx, podChanges, unschedulable); err != nil {
		return 0, fmt.Errorf("waiting for kube-scheduler to refuse pod %s: %w", pod.Name, err)
	}
	refused := time.Now()
	if _, err := watchtools.UntilWithoutRetry(ctx, claimChanges, func(e watch.Event) (bool, error) { return e.Type == watch.Added, nil }); err != nil {
		return 0, fmt.Errorf("waiting for the claim of pod %s: %w", pod.Name, err)
	}
	return time.Since(refused), nil
}

func unschedulable(event watch.Event) (bool, error) {
	pod, ok := event.Object.(*corev1.Pod)
	return ok && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }), nil
}

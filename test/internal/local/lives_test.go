package local

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("A pod's life", func() {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	pending := corev1.Pod{}
	bound := corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}}
	finished, evicted, daemon := bound, bound, bound
	finished.Status.Phase = corev1.PodSucceeded
	evicted.DeletionTimestamp = new(metav1.NewTime(at(0)))
	evicted.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"}}
	daemon.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}

	DescribeTable("with a change each second, and then its removal,",
		func(want []PodLife, history ...corev1.Pod) {
			l := newLives()
			for i, pod := range history {
				l.observe(&pod, false, at(i+1))
			}
			l.observe(&history[len(history)-1], true, at(len(history)+1))
			Expect(l.list()).To(ConsistOf(want))
		},
		Entry("has the first time of each step", []PodLife{{Created: at(1), Bound: at(3), Ended: at(5), Evicted: true}},
			pending, pending, bound, bound, evicted, evicted),
		Entry("ends when it finishes", []PodLife{{Created: at(1), Bound: at(1), Ended: at(2)}}, bound, finished),
		Entry("may end unbound", []PodLife{{Created: at(1), Ended: at(2)}}, pending),
		Entry("is left out for a daemon pod", nil, daemon),
	)
})

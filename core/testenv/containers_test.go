package testenv

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var _ = Describe("A simulated pod", func() {
	type setting struct {
		start, run, owner string
		broken            bool
	}
	DescribeTable("5 s after its admission",
		func(s setting, want stage, wantNext time.Duration) {
			pod, node := &corev1.Pod{}, &corev1.Node{}
			pod.Annotations = map[string]string{startSecondsAnnotation: s.start, runSecondsAnnotation: s.run}
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: s.owner, Controller: new(true)}}
			if s.broken {
				node.Labels = map[string]string{brokenLabel: "true"}
			}
			current, next := stageAt(pod, node, 5*time.Second)
			Expect(current).To(Equal(want))
			Expect(next).To(Equal(wantNext))
		},
		Entry("is ready by default", setting{}, ready, time.Duration(0)),
		Entry("is unready until it has started", setting{start: "8", run: "20"}, unready, 3*time.Second),
		Entry("is ready until its run ends", setting{start: "5", run: "20"}, ready, 15*time.Second),
		Entry("may end before it is ready", setting{start: "20", run: "6"}, unready, time.Second),
		Entry("has succeeded after its run", setting{run: "5"}, succeeded, time.Duration(0)),
		Entry("is unready on a broken node", setting{broken: true}, unready, time.Duration(0)),
		Entry("is ready there if it is a daemon", setting{broken: true, owner: "DaemonSet"}, ready, time.Duration(0)),
	)

	DescribeTable("that another has made unready",
		func(reason string, nodeReady corev1.ConditionStatus, restored bool) {
			pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: readiness(corev1.ConditionFalse, reason, metav1.Now())}}
			node := &corev1.Node{Status: corev1.NodeStatus{Conditions: readyCondition(nodeReady, "")}}
			_, needed := statusChange(pod, node, ready, metav1.Now())
			Expect(needed).To(Equal(restored))
		},
		Entry("is ready again if that was for its node, which is ready", "", corev1.ConditionTrue, true),
		Entry("is so after a slow start too", probePassing, corev1.ConditionTrue, true),
		Entry("stays so while its node is not ready", "", corev1.ConditionFalse, false),
		Entry("stays so if a test gave a reason", "Sabotaged", corev1.ConditionTrue, false),
	)

	DescribeTable("once deleted",
		func(phase corev1.PodPhase, sleep int, want time.Duration) {
			pod := &corev1.Pod{Status: corev1.PodStatus{Phase: phase}}
			pod.DeletionGracePeriodSeconds = new(int64(30))
			pod.Spec.Containers = []corev1.Container{{}, {Lifecycle: &corev1.Lifecycle{
				PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: int64(sleep)}},
			}}}
			Expect(timeToStop(pod)).To(Equal(want))
		},
		Entry("stops promptly without a sleep", corev1.PodRunning, 0, stopTime),
		Entry("sleeps first", corev1.PodRunning, 20, 20*time.Second),
		Entry("is killed when its grace period ends", corev1.PodRunning, 60, 30*time.Second),
		Entry("runs no hook if it never started", corev1.PodPending, 20, stopTime),
	)
})

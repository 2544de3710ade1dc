package provisioning

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var _ = DescribeTable("A pod that its scheduler has yet to judge",
	func(sinceRefusal time.Duration, planned int) {
		now := time.Now()
		refused, newcomer := &model.Pod{Object: &corev1.Pod{}}, &model.Pod{Object: &corev1.Pod{}}
		refused.Object.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(now.Add(-sinceRefusal)),
		}}
		Expect(queuedBehind([]*model.Pod{refused}, []*model.Pod{refused, newcomer}, now)).To(HaveLen(planned))
	},
	Entry("is planned with one that was just refused", time.Second, 1),
	Entry("is not planned because another has never fitted", time.Hour, 0),
)

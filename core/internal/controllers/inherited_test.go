package controllers_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

var _ = It("An inherited node waits if its first check finds drift, however late, and is replaced for a change after a clean check", func() {
	_, claim, _, pod := runningNode()
	update(pod, safeToEvict)
	stop()
	update(claim, func(claim *v1.NodeClaim) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, lifecycle.AnnotationInherited, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
	})
	useImage("disputed")
	start()
	Eventually(eventsOf(claim)).Should(ContainElement(ContainSubstring("DisruptionBlocked")))
	Expect(fresh(claim).Status.Conditions).To(ContainElement(And(HaveField("Reason", "ImageDrifted"), HaveField("Message", lifecycle.NeverMatched))))
	Expect(cloud.launched()).To(Equal(1))

	useImage("first")
	Eventually(condition(claim, v1.ConditionDrifted)).Should(BeEmpty())
	useImage("second")
	Eventually(cloud.launched).Should(Equal(2))
})

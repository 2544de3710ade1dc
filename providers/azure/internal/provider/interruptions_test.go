package provider

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
)

var _ = Describe("A PreemptScheduled Event", func() {
	ago := func(age time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-age).Truncate(time.Second)) }
	node := func(name, capacityType string) corev1.Node {
		return corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: ago(time.Hour), Labels: map[string]string{v1.LabelCapacityType: capacityType}},
			Spec:       corev1.NodeSpec{ProviderID: name},
		}
	}
	event := func(node string, at metav1.Time) corev1.Event {
		return corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: node, CreationTimestamp: at}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node}}
	}
	// firstReport returns what the provider first reports of the nodes, with api for its API server.
	firstReport := func(ctx context.Context, api http.HandlerFunc, nodes ...corev1.Node) (reported []cloudprovider.Interruption) {
		server := httptest.NewServer(api)
		defer server.Close()
		p := start(ctx, simulate(azsim.Settings{}), "shop")
		p.nodes = func(context.Context) ([]corev1.Node, error) { return nodes, nil }
		p.coreAPI = lo.Must(corev1client.NewForConfig(&rest.Config{Host: server.URL})).RESTClient()
		ctx, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		p.WatchInterruptions(ctx, func(_ context.Context, notices ...cloudprovider.Interruption) error {
			reported = notices
			stop()
			return nil
		})
		return reported
	}

	It("is a notice only if it is recent, and about a spot node, be it draining already", func(ctx context.Context) {
		noticed := ago(10 * time.Second)
		draining, namesake := node("draining", "spot"), node("namesake", "spot")
		draining.DeletionTimestamp, namesake.CreationTimestamp = new(ago(0)), ago(0)
		events := corev1.EventList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "EventList"}, Items: []corev1.Event{
			event("evicted", noticed), event("survivor", ago(10*time.Minute)), event("regular", noticed), event("draining", noticed), event("namesake", noticed),
		}}
		api := func(w http.ResponseWriter, r *http.Request) {
			defer GinkgoRecover()
			Expect(r.URL.Path).To(Equal("/api/v1/namespaces/default/events"))
			Expect(r.FormValue("fieldSelector")).To(Equal("involvedObject.kind=Node,reason=PreemptScheduled"))
			switch {
			case r.FormValue("sendInitialEvents") != "":
				// The client falls back on a list.
				w.WriteHeader(http.StatusUnprocessableEntity)
			case r.FormValue("watch") != "":
				<-r.Context().Done()
			default:
				w.Header().Set("Content-Type", "application/json")
				Expect(json.NewEncoder(w).Encode(events)).To(Succeed())
			}
		}
		Expect(firstReport(ctx, api, node("evicted", "spot"), node("survivor", "spot"), node("regular", "on-demand"), node("quiet", "spot"), draining, namesake)).To(And(
			ConsistOf(HaveField("ProviderID", "evicted"), HaveField("ProviderID", "draining")),
			HaveEach(And(HaveField("Kind", cloudprovider.Reclaiming), HaveField("Deadline", BeTemporally("==", noticed.Add(spotNotice))))),
		))
	})

	It("that may not be read holds up no condition", func(ctx context.Context) {
		evicted := node("evicted", "spot")
		evicted.Status.Conditions = []corev1.NodeCondition{{Type: "PreemptionScheduled", Status: corev1.ConditionTrue}}
		forbid := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
		Expect(firstReport(ctx, forbid, evicted)).To(ConsistOf(HaveField("ProviderID", "evicted")))
	})
})

var _ = DescribeTable("A node's condition",
	func(kind corev1.NodeConditionType, message string, want cloudprovider.InterruptionKind) {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: kind, Status: corev1.ConditionTrue, Message: message}}}}
		notice, given := noticeOf(node, nil)
		Expect(lo.Ternary(given, notice.Kind, "")).To(Equal(want))
	},
	Entry("of a preemption is an eviction", corev1.NodeConditionType("PreemptionScheduled"), "Preempt Scheduled", cloudprovider.Reclaiming),
	Entry("of a scheduled event that preempts is one too", corev1.NodeConditionType("VMEventScheduled"), "Preempt Scheduled", cloudprovider.Reclaiming),
	Entry("of a recommendation drains nothing", corev1.NodeConditionType("PreemptionScheduled"), "SpotRebalanceRecommendation Advisory", cloudprovider.AtRisk),
	Entry("of a freeze is no notice", corev1.NodeConditionType("VMEventScheduled"), "Freeze Scheduled", cloudprovider.InterruptionKind("")),
)

package view_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

var _ = Describe("The disruption planner", func() {
	var (
		in    view.Input
		pool  *v1.NodePool
		claim *v1.NodeClaim
	)
	BeforeEach(func() {
		node := Bought("a", "default", "m8")
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		pool, claim = Pool("default", "disruption: {consolidateAfter: 0s}", ""), ClaimOf(node)
		claim.Status.Conditions[0].LastTransitionTime = metav1.NewTime(noon.Add(-24 * time.Hour))
		claim.CreationTimestamp = claim.Status.Conditions[0].LastTransitionTime
		in = input(pool, node, claim)
		in.Expand = view.ExpandNew
	})
	plan := func(in disruption.Input) *disruption.Result {
		return lo.Must(disruption.Plan(context.Background(), in))
	}
	ofController := func(w *view.World) disruption.Input {
		return view.DisruptionInput(w.State.Snapshot(noon), in.Settings, move.Gather(w.Snapshot.Nodes))
	}

	DescribeTable("gives the controller and a command the same answer on a single replica",
		func(deployment string, onlyIfAsked bool, moves int) {
			in.Settings.SurgeOnlyIfAsked = onlyIfAsked
			pod := replica("one", "a")
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			web := object[appsv1.Deployment]("web", deployment)
			web.UID = "web"
			in.Objects = append(in.Objects, pod, web)
			w := load(in)
			Expect(plan(ofController(w)).Moves).To(HaveLen(moves))
			Expect(plan(w.DisruptionInput()).Moves).To(HaveLen(moves))
		},
		Entry("that surges", "", false, 1),
		Entry("that cannot", "spec: {strategy: {type: Recreate}}", false, 0),
		Entry("that must ask to, and does", "metadata: {annotations: {dovetail.sh/surge: 'true'}}", true, 1),
		Entry("that must ask to, and does not", "", true, 0),
	)

	DescribeTable("takes a single replica to surge if its Deployment may just have been left out",
		func(expand view.Expand, moves int) {
			pod := replica("one", "a")
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			in.Objects, in.Expand = append(in.Objects, pod), expand
			Expect(plan(load(in).DisruptionInput()).Moves).To(HaveLen(moves))
		},
		Entry("as from files", view.ExpandAll, 1),
		Entry("as from a report's input", view.ExpandNone, 1),
		Entry("but not from a cluster that was listed whole", view.ExpandNew, 0),
	)

	It("leaves a nominated node alone", func() {
		w := load(in)
		Expect(plan(ofController(w)).Moves).To(HaveLen(1))
		w.State.Nominate("a", noon.Add(time.Second))
		Expect(plan(ofController(w)).Moves).To(BeEmpty())
	})

	It("leaves a move's replacement alone after the old node has gone", func() {
		move.Record{ID: "1", Remove: []string{"gone"}, Step: move.Draining}.Put(claim)
		Expect(plan(load(in).DisruptionInput()).Moves).To(BeEmpty())
	})

	It("removes nothing during a pause", func() {
		in.Objects = append(in.Objects, object[corev1.Namespace](model.PauseNamespace, "metadata: {annotations: {paused.dovetail.sh/default: ''}}"))
		Expect(plan(load(in).DisruptionInput()).Stays).To(HaveKeyWithValue("a", HaveField("Code", disruption.Paused)))
	})

	It("waits to take over another controller's node, though a command says what would become of it", func() {
		claim.Annotations = map[string]string{v1.AnnotationNodePoolHashVersion: "v3"}
		w := load(in)
		Expect(plan(ofController(w)).Moves).To(BeEmpty())
		Expect(plan(w.DisruptionInput()).Moves).To(HaveLen(1))
	})

	It("is told by a command that a roll has stopped", func() {
		pool.Status.Conditions = []metav1.Condition{{Type: lifecycle.ConditionReplacementsHealthy, Status: metav1.ConditionFalse, Message: "they fail"}}
		Expect(load(in).DisruptionInput().Rolls["default"].Stopped).To(BeTrue())
	})

	It("comes with a warning of each PDB that has no status", func() {
		in.Objects = append(in.Objects, object[policyv1.PodDisruptionBudget]("new", ""), object[policyv1.PodDisruptionBudget]("old", "status: {observedGeneration: 1}"))
		Expect(load(in).PDBWarnings()).To(ConsistOf(HavePrefix("PodDisruptionBudget default/new has no status")))
	})
})

package story_test

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/story"
)

func TestStory(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Stories")
}

func create(at time.Duration, objects ...runtime.Object) story.Event {
	return story.Event{At: at, Op: story.Create, Objects: objects}
}

func scale(at time.Duration, name string, replicas int32) story.Event {
	return story.Event{At: at, Op: story.Scale, Deployment: types.NamespacedName{Namespace: "default", Name: name}, Replicas: replicas}
}

func api(edit func(*appsv1.Deployment)) story.Event {
	d := Deployment("api", 1, "", "")
	edit(d)
	return create(0, d)
}

func withWeb(events ...story.Event) *story.Story {
	return &story.Story{Length: time.Minute, Initial: []runtime.Object{Deployment("web", 1, "", "")}, Events: events}
}

var _ = Describe("A story", func() {
	It("lists the objects of its start, and then those of its events", func() {
		Expect(withWeb(scale(0, "web", 2), create(1, AnyPool())).Objects()).To(HaveExactElements(HaveField("Name", "web"), HaveField("Name", "default")))
	})

	DescribeTable("is valid", func(events ...story.Event) { Expect(withWeb(events...).Validate()).To(BeEmpty()) },
		Entry("with an event at its very end", scale(time.Minute, "web", 0)),
		Entry("with events out of order", scale(2, "api", 2), create(1, Deployment("api", 1, "", ""))),
		Entry("with two kinds of one name", create(0, PDB("web", ""))),
		Entry("with the most pods, again and again", scale(0, "web", story.MaxPods), scale(1, "web", 0), scale(2, "web", story.MaxPods)),
	)

	DescribeTable("is refused", func(want string, events ...story.Event) {
		Expect(withWeb(events...).Validate()).To(ConsistOf(MatchError(MatchRegexp(want))))
	},
		Entry("for an event after its end", `^events\[0\].at: .*61.*60 seconds`, scale(61*time.Second, "web", 2)),
		Entry("for a change before the creation", `^events\[1\].deployment: .*default/api`, create(2, Deployment("api", 1, "", "")), scale(1, "api", 2)),
		Entry("for a second creation", `^events\[0\].objects: Duplicate.*Deployment default/web`, create(0, Deployment("web", 1, "", ""))),
		Entry("once for too many pods", `^events\[0\].replicas: .*default/web.* 2147483647 pods`, scale(0, "web", math.MaxInt32), scale(1, "web", math.MaxInt32)),
		Entry("for too many pods together", `^events\[0\].objects: .*default/api.* 20001 pods`, create(0, Deployment("api", story.MaxPods, "", ""))),
		Entry("for a StatefulSet", "only Deployments and DaemonSets", create(0, &appsv1.StatefulSet{})),
		Entry("for a node", "starts without nodes", create(0, Node("n", "a", 2))),
		Entry("for a buffer", "buffers are not simulated", create(0, &v1beta1.CapacityBuffer{})),
		Entry("for a static pool", "static pools are not simulated", create(0, Pool("fixed", "replicas: 2", ""))),
		Entry("for a paused Deployment", "default/api: spec.paused", api(func(d *appsv1.Deployment) { d.Spec.Paused = true })),
		Entry("for a pod that names its node", "default/api: spec.template.spec.nodeName", create(0, Deployment("api", 1, "", "nodeName: n1"))),
		Entry("for a gated pod", "default/api: .*schedulingGates", create(0, Deployment("api", 1, "", "schedulingGates: [{name: quota}]"))),
		Entry("for a start time that is no number", `"10s": Deployment default/api: .*bench/start-seconds`, api(func(d *appsv1.Deployment) {
			d.Spec.Template.Annotations = map[string]string{story.AnnotationStartSeconds: "10s"}
		})),
	)
})

var _ = DescribeTable("A start time", func(text string, want time.Duration, wantValid bool) {
	got, valid := story.StartTime(map[string]string{story.AnnotationStartSeconds: text})
	Expect(got).To(Equal(want))
	Expect(valid).To(Equal(wantValid))
},
	Entry("is 0 if it is not given", "", time.Duration(0), true),
	Entry("may have a fraction", "2.5", 2500*time.Millisecond, true),
	Entry("is not negative", "-1", time.Duration(0), false),
	Entry("is a number", "NaN", time.Duration(0), false),
	Entry("is no longer than any story", "1e30", time.Duration(0), false),
)

package kube_test

import (
	"math"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
)

// watchRollout steps for a minute, and returns the most replicas and the fewest ready ones at any tick.
func (c cluster) watchRollout() (most, fewestReady int) {
	fewestReady = math.MaxInt
	for range time.Minute / kube.Tick {
		c.Step()
		most, fewestReady = max(most, lo.CountBy(c.pods("web"), live)), min(fewestReady, lo.CountBy(c.pods("web"), serving))
	}
	return most, fewestReady
}

func withStrategy(replicas int32, strategy string) *appsv1.Deployment {
	d := Deployment("web", replicas, "cpu: 100m", "")
	d.Spec.Strategy = *Decode[appsv1.DeploymentStrategy](strategy)
	return d
}

var _ = Describe("A rollout", func() {
	var c cluster
	BeforeEach(func() { c = newCluster(Node("n", "a", 8)) })
	revisions := func() Counts { return lo.CountValuesBy(c.pods("web"), revisionOf) }

	DescribeTable("of 10 replicas", func(strategy string, wantMost, wantFewestReady int) {
		c.run(withStrategy(10, strategy))
		c.deploy(withStrategy(10, strategy), "2")
		most, fewestReady := c.watchRollout()
		Expect([]int{most, fewestReady}).To(Equal([]int{wantMost, wantFewestReady}))
		Expect(revisions()).To(Equal(Counts{"r2": 10}))
	},
		Entry("rounds the default surge up, and the unavailable down", "{}", 13, 8),
		Entry("keeps all ready with a maxUnavailable of 0", "{rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", 11, 10),
		Entry("adds none with a maxSurge of 0", "{rollingUpdate: {maxSurge: 0, maxUnavailable: 3}}", 10, 7),
		Entry("takes one at a time if both come to 0", "{rollingUpdate: {maxSurge: 0, maxUnavailable: 5%}}", 10, 9),
		Entry("stops all first if it is to Recreate", "{type: Recreate}", 10, 0),
	)

	It("makes no new pod to Recreate until the old ones have gone", func() {
		c.run(withStrategy(2, "{type: Recreate}"))
		c.deploy(withStrategy(2, "{type: Recreate}"), "0")
		for range 8 {
			c.Step()
			Expect(len(revisions())).To(BeNumerically("<=", 1))
		}
		Expect(revisions()).To(Equal(Counts{"r2": 2}))
	})

	It("that is stuck gives way to the next, at no cost to the ready pods of the first revision", func() {
		c.run(withStrategy(10, "{}"))
		c.deploy(withStrategy(10, "{}"), "3600")
		c.wait(time.Minute)
		Expect(revisions()).To(Equal(Counts{"r1": 8, "r2": 5}))
		c.deploy(withStrategy(10, "{}"), "2")
		_, fewestReady := c.watchRollout()
		Expect(fewestReady).To(Equal(8))
		Expect(revisions()).To(Equal(Counts{"r3": 10}))
	})

	It("waits out minReadySeconds", func() {
		d := withStrategy(1, "{}")
		d.Spec.MinReadySeconds = 20
		c.run(d)
		c.wait(time.Minute)
		c.deploy(d, "0")
		c.wait(19 * time.Second)
		Expect(revisions()).To(Equal(Counts{"r1": 1, "r2": 1}))
		c.wait(3 * time.Second)
		Expect(revisions()).To(Equal(Counts{"r2": 1}))
	})

	DescribeTable("ends at the size that is asked for meanwhile", func(replicas int) {
		c.run(withStrategy(10, "{}"))
		c.deploy(withStrategy(10, "{}"), "5")
		c.wait(2 * time.Second)
		c.scale("web", int32(replicas))
		c.wait(time.Minute)
		Expect(c.pods("web")).To(HaveLen(replicas))
		Expect(revisions()).NotTo(HaveKey("r1"))
	}, Entry("larger", 30), Entry("smaller", 2), Entry("none", 0))
})

var _ = Describe("A ReplicaSet", func() {
	type edits = []podtest.Edit
	on := func(node string) podtest.Edit { return func(pod *corev1.Pod) { pod.Spec.NodeName = node } }
	readyFor := func(age time.Duration) podtest.Edit { return podtest.Readiness(corev1.ConditionTrue, age) }
	createdAgo := func(age time.Duration) podtest.Edit {
		return func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(podtest.Now.Add(-age)) }
	}
	cheap := podtest.Annotated(corev1.PodDeletionCost, "-1")

	// Each pod is given what would make it go first by the next rule.
	DescribeTable("scales down first the pod that", func(first edits, others ...edits) {
		for seed := range uint64(5) {
			c := seeded(seed)
			c.run(Deployment("web", int32(1+len(others)), "cpu: 1", ""))
			pods := c.pods("web")
			for i, all := range append([]edits{first}, others...) {
				for _, edit := range all {
					kube.Edit(c.Cluster, pods[i], edit)
				}
			}
			c.scale("web", int32(len(others)))
			c.wait(time.Second)
			Expect(c.pods("web")).To(And(HaveLen(len(others)), Not(ContainElement(HaveField("Name", pods[0].Name)))))
		}
	},
		Entry("has no node", edits{}, edits{on("1"), cheap}),
		Entry("is not ready", edits{on("1")}, edits{on("2"), podtest.Ready, cheap}),
		Entry("is cheaper to delete", edits{on("1"), podtest.Ready, cheap}, edits{on("2"), podtest.Ready}, edits{on("2"), podtest.Ready}),
		Entry("shares its node with most siblings, and is the newest there",
			edits{on("1"), readyFor(time.Minute)}, edits{on("1"), podtest.Ready}, edits{on("2"), readyFor(0)}),
		Entry("became ready last", edits{on("1"), readyFor(time.Minute), createdAgo(48 * time.Hour)}, edits{on("2"), podtest.Ready, createdAgo(2 * time.Hour)}),
		Entry("was created last, if none is ready", edits{on("1"), createdAgo(time.Minute)}, edits{on("2"), createdAgo(time.Hour)}),
	)

	It("makes the one pod of a Deployment that has no selector, labels or replicas", func() {
		c := newCluster(Node("n", "a", 2))
		c.run(Decode[appsv1.Deployment]("{metadata: {namespace: default, name: web}, spec: {template: {spec: {containers: [{}]}}}}"))
		Expect(c.nodesOf("web")).To(ConsistOf("n"))
	})

	It("replaces a pod that is released, and has one too many when it is given back", func() {
		c := newCluster(Node("n", "a", 2))
		c.deploy(Deployment("web", 1, "cpu: 1", ""), "10")
		c.wait(time.Minute)
		old := kube.Edit(c.Cluster, c.pods("web")[0], func(pod *corev1.Pod) { lifecycle.Release(pod, c.Now()) })
		c.wait(time.Second)
		Expect(c.pods("web")).To(HaveLen(2))
		kube.Edit(c.Cluster, old, lifecycle.Restore)
		c.wait(time.Second)
		Expect(c.pods("web")).To(ConsistOf(HaveField("Name", old.Name)))
	})
})

var _ = DescribeTable("An adopted pod that is deleted", func(edit podtest.Edit, successors OmegaMatcher) {
	c, pod := newCluster(Node("n", "a", 2)), Pods("db", 1, "cpu: 1", "").On("n").With(edit)[0]
	c.Adopt(pod)
	c.wait(time.Second)
	Expect(c.PodsOn("n")).To(HaveLen(1))
	c.DeletePod(c.PodsOn("n")[0])
	c.wait(2 * time.Second)
	Expect(c.PodsOn("n")).To(successors)
	Expect(pod.UID).To(BeEmpty(), "the caller's pod is left as it was")
},
	Entry("is not replaced if it has no owner", func(*corev1.Pod) {}, BeEmpty()),
	Entry("is replaced under another name", podtest.OfDeployment("db"), ConsistOf(And(Satisfy(serving), HaveField("Name", HavePrefix("db-0-n-"))))),
	Entry("is replaced under its own if it is a StatefulSet's",
		func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db"}}
		},
		ConsistOf(And(Satisfy(serving), HaveField("Name", "db-0-n")))),
)

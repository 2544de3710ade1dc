package move

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cordon"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

type writes = []string

// started has a move of "old" that this leader has begun, and whose replacement has booted.
func started(events ...func(*fake)) *fake {
	GinkgoHelper()
	f := newFake().do(events...)
	Expect(append(f.plan(0), f.plan(timing.Reconsider)...)).To(ContainElement("new created"))
	f.boot("new", 2)
	return f
}

func (f *fake) backOff() time.Duration {
	return max(f.input(f.look()).BackOff["old"].Sub(f.now), 0)
}

func (f *fake) roll() disruption.Roll { return f.input(f.look()).Rolls["default"] }

func (f *fake) successor(name string, ready bool) { f.set(f.pod("web", name, "new", ready)) }

func (f *fake) terminate(name string) {
	for _, pod := range f.Snapshot().Node(name).Pods {
		drop[*corev1.Pod](f, pod.Object.Name)
	}
	drop[*corev1.Node](f, name)
	drop[*v1.NodeClaim](f, name)
}

var _ = Describe("A consolidation", func() {
	It("is reconsidered, recorded before it acts, handed over in turns, and recorded again before it deletes", func() {
		f := newFake()
		Expect(f.plan(0)).To(BeEmpty())
		Expect(f.plan(timing.Reconsider - time.Second)).To(BeEmpty())
		Expect(f.plan(time.Second)).To(Equal(writes{"old Waiting", "old tainted", "old status", "new created"}))
		Expect(f.tick(time.Minute)).To(BeEmpty())
		f.boot("new", 2)
		Expect(f.tick(time.Second)).To(Equal(writes{"new Evicting", "old Evicting", "web-0 evicted"}))
		Expect(f.tick(time.Second)).To(BeEmpty())
		f.successor("web-4", true)
		Expect(f.tick(5*time.Minute)).To(Equal(writes{"web-1 evicted", "new Evicting", "old Evicting"}), "progress extends the deadline")
		f.successor("web-5", true)
		Expect(f.tick(time.Second)).To(Equal(writes{"new Draining", "old Draining", "old deleted"}))
		Expect(Placed(f.NodeClaim("old"), f.now)).To(BeTrue())
		f.terminate("old")
		Expect(f.tick(time.Second)).To(Equal(writes{"new forgotten"}))
		Expect(f.tick(time.Second)).To(BeEmpty())
		Expect(f.told).To(Equal([]string{"removed", "finished"}))
	})

	It("is dropped if it no longer holds when it is due", func() {
		f := newFake()
		f.plan(0)
		Expect(f.do(protectPod("web-0")).plan(timing.Reconsider)).To(BeEmpty())
		Expect(f.told).To(Equal([]string{"dropped"}))
	})

	It("is dropped if its pool was edited meanwhile", func() {
		f := newFake()
		f.plan(0)
		edit(f, "default", func(pool *v1.NodePool) { pool.Generation++ })
		Expect(f.plan(timing.Reconsider)).To(BeEmpty())
	})

	It("surges a single replica, and gives it back if no successor comes", func() {
		f := started(single, pdb("web", 2))
		Expect(f.tick(timing.TaintSettle)).To(Equal(writes{"new Surging", "old Surging", "solo-0 released"}))
		Expect(f.tick(timing.Surge + time.Second)).To(Equal(writes{"old forgotten", "old status", "solo-0 restored", "old open", "new deleted"}))
		Expect(f.told).To(Equal([]string{string(SurgeFailed)}))
	})
})

var _ = DescribeTable("A start that is cut short leaves nothing behind",
	func(refused string) {
		f := newFake().do(drifted("old"), refuse(refused, "read NodeClaim"))
		f.plan(0)
		Expect(f.plan(time.Minute)).To(BeEmpty(), "nothing is done until the NodeClaim has been read")
		f.do(refuse()).tick(time.Second)
		Expect(isLeftover(f.Snapshot().Node("old"))).To(BeFalse())
		Expect(Gather(f.Snapshot().Nodes)).To(BeEmpty())
	},
	Entry("at the record", "old Waiting"),
	Entry("at the taint", "old tainted"),
	Entry("at the launch", "new created"),
)

var _ = DescribeTable("No NodeClaim is deleted until every member records the step Draining",
	func(refused string) {
		f := started(pdb("web", 2)).do(refuse(refused), overdue)
		Expect(f.tick(0)).NotTo(ContainElement(HaveSuffix("deleted")))
		Expect(f.told).To(BeEmpty(), "the write may have been made, so the move is not rolled back")
		f.do(refuse()).restart()
		f.tick(0)
		f.tick(timing.TaintSettle)
		Expect(f.NodeClaim("old").DeletionTimestamp).NotTo(BeNil())
		Expect(Placed(f.NodeClaim("old"), f.now)).To(BeTrue())
	},
	Entry("the replacement", "new Draining"),
	Entry("the old one", "old Draining"),
	Entry("and a deletion that fails is made again", "old deleted"),
)

var _ = Describe("A new leader", func() {
	It("lets the taint settle again", func() {
		f := given(saving, Waiting, pdb("web", 2))
		Expect(f.tick(0)).To(Equal(writes{"old status"}))
		Expect(f.tick(time.Second)).To(BeEmpty())
		Expect(f.tick(time.Second)).To(ContainElement("old deleted"))
	})
	It("rolls back a move that it cannot mark by the deadline", func() {
		f := given(saving, Waiting, refuse("old status"))
		Expect(f.tick(0)).To(BeEmpty())
		Expect(f.do(overdue).tick(0)).To(Equal(writes{"old forgotten", "new deleted", "old open"}))
	})
	It("holds a move that it found incomplete against nobody", func() {
		f := given(drift, Waiting, deleting("new"))
		Expect(f.tick(0)).To(Equal(writes{"old forgotten", "old open"}))
		Expect(f.backOff()).To(BeZero())
	})
	It("spares the rest of a move's nodes if they may no longer go", func() {
		f := given(saving, Draining, secondOld, deleting("old-2"), pause)
		Expect(f.tick(0)).To(Equal(writes{"old forgotten", "old open"}))
		Expect(f.told).To(ConsistOf(HavePrefix("spared")))
	})
})

var _ = DescribeTable("A rollback's replacement",
	func(want string, step Step, events ...func(*fake)) {
		f := given(saving, step, protectPod("web-0")).do(events...)
		f.memory.progressOf("m").TaintedAt = began.Add(-time.Minute)
		ofNew := lo.Filter(f.tick(0), func(write string, _ int) bool { return strings.HasPrefix(write, "new") })
		Expect(strings.Join(ofNew, ", ")).To(Equal(want))
	},
	Entry("goes if it is empty", "new deleted", Waiting),
	Entry("goes if it never joined", "new deleted", Waiting, unlaunched, pause),
	Entry("goes if its pods are not ready", "new deleted", Waiting, hosts(false)),
	Entry("stays for a protected pod", "new forgotten", Waiting, hosts(false), protectPod("guest")),
	Entry("stays for a serving pod", "new forgotten", Waiting, hosts(true)),
	Entry("goes with that pod if the pool cannot afford it", "new deleted", Waiting, hosts(true), limit(1)),
	Entry("but not in a handover", "new forgotten", Evicting, hosts(true), limit(1), pause),
	Entry("nor against a PDB", "new forgotten", Waiting, hosts(true), limit(1), pdb("guest", 0)),
	Entry("nor in a pause", "new forgotten", Waiting, hosts(true), limit(1), pausedLate),
	Entry("stays for the pods of an old node that someone else is removing", "new forgotten", Waiting, deleting("old")),
	Entry("is left alone while its pods cannot be read", "", Waiting, refuse("read pods")),
	Entry("is left alone until the old node is out of the move", "", Waiting, refuse("old forgotten")),
)

func hosts(ready bool) func(*fake) {
	return func(f *fake) { f.set(f.pod("guest", "guest", "new", ready)) }
}

var _ = DescribeTable("After a rollback the node is in back-off for",
	func(want time.Duration, events ...func(*fake)) {
		f := started(drifted("old")).do(events...)
		Expect(f.tick(0)).To(ContainElement("old forgotten"))
		Expect(f.backOff()).To(Equal(want))
	},
	Entry("two minutes", 2*time.Minute, deleting("new")),
	Entry("no time if a user paused it", time.Duration(0), pause),
	Entry("no time if its pool has been edited since it began", time.Duration(0), deleting("new"), func(f *fake) {
		edit(f, "default", func(pool *v1.NodePool) { pool.Generation++ })
	}),
)

var _ = Describe("A roll", func() {
	// draining has deleted "old" with a PDB over its pods.
	draining := func() *fake {
		f := started(drifted("old"), pdb("web", 2))
		f.tick(timing.TaintSettle)
		Expect(f.told).To(Equal([]string{"removed"}))
		f.terminate("old")
		return f
	}

	It("is proven once the moved pods are ready on the replacement", func() {
		f := draining()
		f.successor("web-4", false)
		Expect(f.tick(time.Second)).To(BeEmpty())
		Expect(f.roll()).To(Equal(disruption.Roll{Trying: true}))
		f.successor("web-4", true)
		Expect(f.tick(time.Second)).To(Equal(writes{"new forgotten"}))
		Expect(f.roll()).To(Equal(disruption.Roll{Proven: true}))
	})

	It("stops while they are not, across a restart, and goes on when they recover", func() {
		f := draining()
		f.successor("web-4", false)
		Expect(f.tick(timing.PodsReady + time.Second)).To(Equal(writes{"default stopped"}))
		f.restart()
		Expect(f.tick(time.Hour)).To(BeEmpty())
		Expect(f.roll().Trying).To(BeTrue())
		f.successor("web-4", true)
		Expect(f.tick(time.Second)).To(Equal(writes{"new forgotten", "default healthy"}))
	})

	It("stops if its replacement is not Ready", func() {
		Expect(draining().do(notReady("new")).tick(time.Second)).To(Equal(writes{"default stopped"}))
	})

	It("learns nothing from a replacement that has drifted itself", func() {
		f := draining()
		f.successor("web-4", false)
		Expect(f.do(drifted("new")).tick(time.Hour)).To(Equal(writes{"new forgotten"}))
		Expect(f.roll()).To(BeZero())
	})

	It("opens the old node first if successors fail in the handover, and waits half an hour", func() {
		f := started(drifted("old"))
		Expect(f.tick(timing.TaintSettle)).To(ContainElement("web-0 evicted"))
		f.successor("web-4", false)
		Expect(f.tick(12 * time.Minute)).To(Equal(writes{"old forgotten", "old status", "old open", "new deleted", "default stopped"}))
		Expect(f.told).To(Equal([]string{string(SuccessorTimedOut)}))
		Expect(f.backOff()).To(Equal(32 * time.Minute))
		edit(f, "default", func(pool *v1.NodePool) { pool.Generation++ })
		Expect(f.backOff()).To(BeZero(), "an edit may be the cure")
	})

	It("goes on judging a replacement that outlives such a rollback", func() {
		f := started(drifted("old"))
		f.tick(timing.TaintSettle)
		f.successor("web-4", false)
		Expect(f.do(hosts(true)).tick(12 * time.Minute)).To(ContainElement("new Draining"))
		Expect(f.tick(time.Hour)).NotTo(ContainElement("new forgotten"))
		Expect(f.roll().Trying).To(BeTrue())
	})

	It("watches a move with no replacement beyond its old node", func() {
		f := given(drift, Waiting, pdb("web", 2))
		record, _ := Of(f.NodeClaim("old"))
		record.Replacements = 0
		edit(f, "old", record.Put)
		edit(f, "new", func(claim *v1.NodeClaim) { claim.Annotations = nil })
		f.tick(0)
		Expect(f.tick(timing.TaintSettle)).To(ContainElement("old deleted"))
		f.terminate("old")
		f.successor("web-4", false)
		f.tick(time.Second)
		Expect(f.roll().Trying).To(BeTrue())
		f.successor("web-4", true)
		f.tick(time.Second)
		Expect(f.roll().Trying).To(BeFalse())
	})

	It("taints other drifted nodes with room before it evicts, until a minute after its last move", func() {
		f := given(drift, Waiting, func(f *fake) { f.addNode("spare", 4) }, drifted("spare"))
		edit(f, "new", func(node *corev1.Node) { cordon.Place(node, model.AnnotationHeldUntil, "") })
		f.tick(0)
		Expect(f.tick(timing.TaintSettle)).To(Equal(writes{"spare avoided", "new open"}))
		Expect(f.tick(time.Second)).To(BeEmpty())
		Expect(f.tick(time.Second)).To(ContainElement("web-0 evicted"))
		Expect(f.do(pause).tick(time.Second)).NotTo(ContainElement("spare open"))
		Expect(f.tick(timing.Trust + time.Second)).To(Equal(writes{"spare open"}))
	})

	It("closes a drifted node that waits for a pod, and opens it if its pool says so", func() {
		f := newFake().do(drifted("old"), protectPod("web-0"))
		Expect(f.plan(0)).To(Equal(writes{"old cordoned"}))
		edit(f, "default", func(pool *v1.NodePool) {
			pool.Annotations = map[string]string{disruption.AnnotationCloseDrifted: "false"}
		})
		Expect(f.plan(time.Minute)).To(Equal(writes{"old open"}))
	})
})

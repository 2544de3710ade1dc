package controllers_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/move"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

func newDeployment(name string, replicas int32, cpu string, edits ...func(*appsv1.Deployment)) *appsv1.Deployment {
	GinkgoHelper()
	return create(&appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: appSelector(name),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: appSelector(name).MatchLabels}, Spec: podSpec(cpu)},
	}}, edits...)
}

func systemNamespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace}}
}

func pause(pool string) {
	update(systemNamespace(), func(ns *corev1.Namespace) { metav1.SetMetaDataAnnotation(&ns.ObjectMeta, model.PauseKey(pool), "") })
}

func resume(pool string) {
	update(systemNamespace(), func(ns *corev1.Namespace) { delete(ns.Annotations, model.PauseKey(pool)) })
}

func past() ([]history.Entry, error) { return history.Load(ctx, kube) }

func rolledBack(why string) OmegaMatcher {
	return ContainElement(And(HaveField("Outcome", history.RolledBack), HaveField("Detail", ContainSubstring(why))))
}

func evicted() []string { return lo.Uniq(wire.podsSent("eviction")) }

// launchFor starts the controller once that many pods are pending, and waits until they run.
func launchFor(count int) {
	GinkgoHelper()
	Eventually(pods).Should(HaveLen(count))
	awaitUnschedulable()
	start()
	Eventually(running).Should(HaveLen(count))
	awaitReleased()
}

// underused leaves that many medium nodes, each with one small pod of the Deployment "web".
// Two such pods fit on one small node.
func underused(count int, edits ...func(*appsv1.Deployment)) *v1.NodePool {
	GinkgoHelper()
	pool, fillers := newPool("general", only("medium")), newPods("filler", count, "3")
	newDeployment("web", int32(count), "900m", edits...)
	launchFor(2 * count)
	for _, filler := range fillers {
		remove(filler)
	}
	// Every node must be a candidate in the same pass, or the first is merged into the others by itself.
	for _, claim := range claims() {
		Eventually(condition(claim, v1.ConditionReady)).Should(HavePrefix("True"))
	}
	if nomination := 2 * opts.BatchMaxDuration; count > 1 {
		Consistently(running, nomination+time.Second).Should(HaveLen(count))
	}
	return pool
}

func consolidate(pool *v1.NodePool) {
	GinkgoHelper()
	update(pool, func(pool *v1.NodePool) { only("small", "medium")(pool); consolidateAfter("0s")(pool) })
}

// awaitAtRest waits for a fleet of these types, with no mark of a move and no stray instance.
func awaitAtRest(types ...string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(instanceTypes()).To(ConsistOf(types))
		g.Expect(cloud.running()).To(HaveLen(len(types)))
		g.Expect(nodes()).To(And(HaveLen(len(types)), HaveEach(And(HaveField("Spec.Taints", BeEmpty()), HaveField("Spec.Unschedulable", false)))))
		g.Expect(claims()).To(HaveEach(And(
			HaveField("Annotations", Not(HaveKey(move.Annotation))),
			HaveField("Status.Conditions", Not(ContainElement(HaveField("Type", v1.ConditionDisruptionReason)))))))
	}).Should(Succeed())
}

// dieAfter lets the controller's writes through up to the first that has the text in its
// method, path or body, and fails all later ones. It must be called before start.
func dieAfter(text string, armed *atomic.Bool) (dead *atomic.Bool) {
	dead = &atomic.Bool{}
	wire.intercept = func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if dead.Load() {
			return nil, errors.New("the process has been killed")
		}
		var body []byte
		if request.Body != nil {
			body = lo.Must(io.ReadAll(request.Body))
			request.Body = io.NopCloser(bytes.NewReader(body))
		}
		if !armed.Load() || !strings.Contains(request.Method+" "+request.URL.Path+" "+string(body), text) {
			return send()
		}
		response, err := send()
		if err == nil && response.StatusCode < http.StatusBadRequest {
			dead.Store(true)
		}
		return response, err
	}
	return dead
}

func restart() {
	stop()
	wire = &wiretap{}
	start()
}

var _ = Describe("A move", func() {
	It("replaces two nodes with one, seats their pods on it, buys nothing else and is on record under one ID", func() {
		pool := underused(2)
		old, moved := claims(), lo.Filter(pods(), func(pod *corev1.Pod, _ int) bool { return pod.Labels["app"] == "web" })
		seated := len(wire.podsSent("binding"))
		consolidate(pool)
		awaitAtRest("small")
		Eventually(running).Should(HaveLen(2))
		Expect(cloud.launched()).To(Equal(3))
		Expect(evicted()).To(HaveLen(2))
		Expect(wire.podsSent("binding")).To(HaveLen(seated + 2))

		entries := lo.Must(past())
		Expect(entries).To(ConsistOf(And(
			HaveField("Cause", "Underutilized"), HaveField("Outcome", history.Removed), HaveField("Evictions", 2),
			HaveField("Saving", BeNumerically("~", 0.28, 1e-6)), HaveField("Old", HaveLen(2)), HaveField("New", HaveLen(1)))))
		id := ContainSubstring("move " + entries[0].ID)
		Eventually(eventsOf(old[0])).Should(ContainElement(And(HavePrefix("DisruptionTerminating"), id)))
		Eventually(eventsOf(claims()[0])).Should(ContainElement(And(HavePrefix("DisruptionLaunching"), id)))
		Eventually(eventsOf(old[0])).Should(ContainElement(HavePrefix("ConsolidationCandidate")))
		Eventually(eventsOf(claims()[0])).Should(ContainElement(HavePrefix("Unconsolidatable")))
		Eventually(eventsOf(moved[0])).Should(ContainElement(And(HavePrefix("Evicted"), id)))
	})

	DescribeTable("is finished or rolled back after the controller is killed",
		func(lastWrite string) {
			var armed atomic.Bool
			dead := dieAfter(lastWrite, &armed)
			pool := underused(2)
			armed.Store(true)
			consolidate(pool)
			Eventually(dead.Load).Should(BeTrue())
			before := evicted()
			restart()
			Eventually(func() []string {
				for _, claim := range claims() {
					if record, _ := move.Of(claim); claim.DeletionTimestamp != nil && claim.Labels[corev1.LabelInstanceTypeStable] == "medium" {
						Expect(record.Step).To(Equal(move.Draining), "a node is drained outside its move")
					}
				}
				return instanceTypes()
			}).Should(ConsistOf("small"))
			awaitAtRest("small")
			Eventually(running).Should(HaveLen(2))
			Expect(lo.Union(before, evicted())).To(HaveLen(2))
			Expect(cloud.launched()).To(Equal(3))
			Expect(past()).To(ContainElement(HaveField("Outcome", history.Removed)))
		},
		Entry("as it records the move on the first node", move.Annotation),
		Entry("as it taints the first node", v1.TaintKeyDisrupted),
		Entry("as it creates the replacement", "POST /apis/karpenter.sh/v1/nodeclaims"),
		Entry("as it evicts the first pod", "/eviction"),
		Entry("as it records that the drain may begin", string(move.Draining)),
		Entry("as it deletes the first claim", "DELETE /apis/karpenter.sh/v1/nodeclaims"),
	)

	It("evicts nothing, leaves no taint and pays no more when the cheaper type is out of stock", func() {
		opts.Timing.Moves.BackOff = time.Hour
		pool := underused(1)
		cloud.set(faults{soldOut: []string{"small"}})
		consolidate(pool)
		Eventually(past).Should(rolledBack("could not be launched"))
		awaitAtRest("medium")

		By("leaving the node alone though the type seems to be back")
		cloud.restock()
		Consistently(past, "2s").Should(HaveLen(1))
		Expect(cloud.launched()).To(Equal(1))
		Expect(evicted()).To(BeEmpty())
	})

	It("launches no replacement that has become dearer than its ceiling", func() {
		wire.intercept = func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/nodeclaims") && cloud.launched() > 0 {
				cloud.set(faults{surcharge: 1})
			}
			return send()
		}
		consolidate(underused(1))
		Eventually(past).Should(rolledBack("could not be launched"))
		awaitAtRest("medium")
		Expect(cloud.launched()).To(Equal(1))
	})

	It("is rolled back by a pause, while provisioning goes on, and made after it", func() {
		pool := underused(1)
		cloud.set(faults{boot: neverJoins})
		consolidate(pool)
		Eventually(cloud.launched).Should(Equal(2))
		pause("")
		Eventually(past).Should(rolledBack("paused"))
		awaitAtRest("medium")

		cloud.set(faults{})
		big := newPod("big", "3500m")
		Eventually(running).Should(ContainElement(big.Name))
		remove(big)
		Consistently(instanceTypes).Should(ConsistOf("medium", "medium"))
		resume("")
		awaitAtRest("small")
	})

	It("is rolled back for a pod that gains protection while the replacement starts", func() {
		pool := underused(1)
		cloud.set(faults{boot: unready})
		consolidate(pool)
		Eventually(nodes).Should(HaveLen(2))
		wire.freeze("pods")
		update(pods()[0], doNotDisrupt)
		makeReady()
		Eventually(past).Should(rolledBack(v1.AnnotationDoNotDisrupt))
		wire.freeze()
		awaitAtRest("medium")
		Expect(evicted()).To(BeEmpty())
	})

	It("keeps its replacement for the pods of an old node that someone deletes meanwhile", func() {
		pool := underused(1)
		old := claims()[0]
		cloud.set(faults{boot: unready})
		consolidate(pool)
		Eventually(nodes).Should(HaveLen(2))
		remove(old)
		Eventually(past).Should(rolledBack("went away"))
		makeReady()
		awaitAtRest("small")
		Eventually(running).Should(HaveLen(1))
		Expect(cloud.launched()).To(Equal(2))
	})

	It("settles after one round at most where kube-scheduler would spoil a merge", func() {
		pool := newPool("general", only("medium"))
		newDeployment("large", 1, "2500m")
		newDeployment("little", 1, "1")
		launchFor(2)
		// The little pod would go to the emptier node, which is the only one that the large pod fits on.
		for name, cpu := range map[string]string{"roomy": "1400m", "tight": "2900m"} {
			claim := newClaim(name, inPool("general"), func(claim *v1.NodeClaim) {
				claim.Spec.Requirements = pool.Spec.Template.Spec.Requirements
			})
			Eventually(condition(claim, v1.ConditionReady)).Should(HavePrefix("True"))
			newPod(name, cpu, doNotDisrupt, func(pod *corev1.Pod) { pod.Spec.NodeName = fresh(claim).Status.NodeName })
		}
		update(pool, consolidateAfter("0s"))
		Consistently(func() int { return len(evicted()) }, "6s").Should(BeNumerically("<=", 2))
		Expect(cloud.launched()).To(BeNumerically("<=", 4))
		Eventually(running).Should(HaveLen(4))
	})

	It("goes ahead while another pool's claims come and go", func() {
		pool := underused(2)
		newPool("scarce", only("gpu"))
		cloud.set(faults{soldOut: []string{"gpu"}})
		consolidate(pool)
		made := 0
		Eventually(func() ([]history.Entry, error) {
			made++
			newClaim(fmt.Sprint("scarce-", made), inPool("scarce"), func(claim *v1.NodeClaim) {
				claim.Spec.Resources.Requests = corev1.ResourceList{gpu: resource.MustParse("1")}
			})
			return past()
		}).Should(ContainElement(HaveField("Outcome", history.Removed)))
		awaitAtRest("small")
	})

	It("replaces the nodes that a new DaemonSet does not fit on", func() {
		newPool("general", only("small", "medium"), func(pool *v1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "1" })
		newDeployment("web", 1, "1900m")
		launchFor(1)
		newDaemonSet("agent", "500m")
		awaitAtRest("medium")
		Eventually(running).Should(ConsistOf(HavePrefix("web-"), HavePrefix("agent-")))
		Expect(past()).To(ConsistOf(HaveField("Cause", "Outgrown")))
	})
})

// notYet keeps a node from initializing.
var notYet = corev1.Taint{Key: "readiness.k8s.io/network", Effect: corev1.TaintEffectNoSchedule}

func unready(machine *testenv.Machine) {
	machine.Node.Spec.Taints = append(machine.Node.Spec.Taints, notYet)
}

func makeReady() {
	GinkgoHelper()
	for _, node := range nodes() {
		if node.DeletionTimestamp == nil {
			update(node, func(node *corev1.Node) { node.Spec.Taints = lo.Without(node.Spec.Taints, notYet) })
		}
	}
}

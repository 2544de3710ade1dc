package controllers_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// launchNoMore keeps a pool from replacing the node that a spec takes away.
func launchNoMore(pool *v1.NodePool) {
	GinkgoHelper()
	update(pool, func(pool *v1.NodePool) { pool.Spec.Limits = corev1.ResourceList{corev1.ResourceCPU: {}} })
	Eventually(func() int64 { return lo.FirstOrEmpty(fresh(pool).Status.Conditions).ObservedGeneration }).Should(Equal(fresh(pool).Generation))
}

var _ = Describe("Termination", func() {
	It("drains in waves behind a PDB, waits for volumes, and only then ends the instance", func() {
		newDaemonSet("agent", "10m")
		pool, claim, node, _ := runningNode()
		launchNoMore(pool)
		newPod("critical", "10m", boundTo(node), func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "system-cluster-critical" })
		newPod("tolerant", "10m", boundTo(node), func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			pod.Spec.Volumes = []corev1.Volume{{Name: "kept", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "kept"}}}}
		})
		// The volume of a pod that stays never detaches, and is not waited for.
		create(&corev1.PersistentVolumeClaim{ObjectMeta: named("kept"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, VolumeName: "kept",
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}})
		kept := create(&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "kept"}, Spec: storagev1.VolumeAttachmentSpec{
			Attacher: csiDriver, NodeName: node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("kept")},
		}})
		Eventually(running).Should(HaveLen(4))
		pdb := newPDB("first", 1)
		attachment := create(&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: storagev1.VolumeAttachmentSpec{
			Attacher: csiDriver, NodeName: node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("data")},
		}})

		remove(node)
		Eventually(eventsOf(node)).Should(ContainElement(And(HavePrefix("FailedDraining"), ContainSubstring("disruption budget"))))
		Expect(taintsOf(node)()).To(ContainElement(v1.TaintKeyDisrupted))
		Expect(fresh(node).Labels).To(HaveKeyWithValue(corev1.LabelNodeExcludeBalancers, "karpenter"))
		Expect(condition(claim, v1.ConditionDrained)()).To(Equal("Unknown/Draining"))
		Consistently(running, "500ms").Should(HaveLen(4))

		remove(pdb)
		Eventually(condition(claim, v1.ConditionVolumesDetached)).Should(Equal("Unknown/AwaitingVolumeDetachment"))
		Expect(slices.Compact(wire.podsSent("eviction"))).To(HaveExactElements("first", HavePrefix("agent-"), "critical"))
		Expect(running()).To(ConsistOf("tolerant"))
		Expect(cloud.running()).To(HaveLen(1))
		remove(attachment)
		awaitNothingLeft()
		remove(kept)
	})

	It("launches capacity for a departing node's pods before they are evicted, but not for a protected pod", func() {
		_, claim, node, first := runningNode(only("small"))
		// The PDB would allow an eviction if this pod ran.
		newPod("sibling", "1", ofApp("first"), selecting("no-such", "label"))
		newPDB("first", 1)
		protection := func(value string) func(*corev1.Pod) {
			return func(pod *corev1.Pod) { pod.Annotations = map[string]string{v1.AnnotationDoNotDisrupt: value} }
		}
		update(first, protection("yes"))
		protected := newPod("protected", "1", boundTo(node), protection("1h"))
		Eventually(running).Should(HaveLen(2))
		remove(claim)
		Eventually(claims).Should(HaveLen(2))
		replacement, _ := lo.Find(claims(), func(c *v1.NodeClaim) bool { return c.Name != claim.Name })
		Expect(replacement.Spec.Resources.Requests.Cpu().String()).To(Equal("1"))
		Consistently(claims).Should(HaveLen(2))
		Expect(wire.podsSent("eviction")).NotTo(ContainElement(protected.Name))
		Eventually(eventsOf(protected)).Should(ContainElement(HavePrefix("DoNotDisruptUntil")))
		Eventually(eventsOf(first)).Should(ContainElement(HavePrefix("InvalidDoNotDisruptAnnotation")))

		By("evicting the pod once its protection has run out")
		update(protected, protection("1ms"))
		Eventually(eventsOf(protected)).Should(ContainElements(HavePrefix("DoNotDisruptGracePeriodElapsed"), HavePrefix("Evicted")))
	})

	It("waits for a volume only until a deadline that is on record", func() {
		pool, claim, node, _ := runningNode()
		launchNoMore(pool)
		attachment := create(&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "stuck"}, Spec: storagev1.VolumeAttachmentSpec{
			Attacher: csiDriver, NodeName: node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("data")},
		}})
		remove(claim)
		Eventually(condition(claim, v1.ConditionVolumesDetached)).Should(Equal("Unknown/AwaitingVolumeDetachment"))
		update(claim, func(claim *v1.NodeClaim) {
			claim.Annotations[v1.AnnotationTerminationTimestamp] = time.Now().Format(time.RFC3339)
		})
		awaitNothingLeft()
		Eventually(eventsOf(claim)).Should(ContainElements(ContainSubstring("TerminationGracePeriodElapsed"), HavePrefix("Finalized")))
		remove(attachment)
	})

	It("deletes a protected pod in time for the termination grace period", func() {
		pool, claim, _, pod := runningNode(func(pool *v1.NodePool) { pool.Spec.Template.Spec.TerminationGracePeriod = "32s" })
		launchNoMore(pool)
		update(pod, doNotDisrupt)
		newPDB("first", 1)
		const keep = "example.com/keep"
		update(claim, func(claim *v1.NodeClaim) { claim.Finalizers = append(claim.Finalizers, keep) })
		remove(claim)
		var deleting *v1.NodeClaim
		Eventually(func() map[string]string { deleting = fresh(claim); return deleting.Annotations }).Should(HaveKey(v1.AnnotationTerminationTimestamp))
		Expect(lifecycle.Deadline(deleting)).To(BeTemporally("==", deleting.DeletionTimestamp.Add(32*time.Second)))
		Eventually(eventsOf(pod)).Should(ContainElement(HavePrefix("Disrupted")))
		Eventually(eventsOf(claim)).Should(ContainElement(HavePrefix("TerminationGracePeriodExpiring")))
		update(claim, func(claim *v1.NodeClaim) { claim.Finalizers = lo.Without(claim.Finalizers, keep) })
		awaitNothingLeft()
	})

	It("gives load balancers the time that the node asks for, over the flag's", func() {
		opts.LoadBalancerWait = time.Hour
		pool, claim, node, _ := runningNode()
		launchNoMore(pool)
		update(node, func(node *corev1.Node) { node.Annotations["dovetail.sh/load-balancer-wait"] = "4s" })
		deleted := time.Now()
		remove(claim)
		Eventually(cloud.running).Should(BeEmpty())
		Expect(time.Since(deleted)).To(BeNumerically(">", 4*time.Second))
	})

	It("ends the instance of a claim whose Node was forced away", func() {
		pool, _, node, _ := runningNode()
		launchNoMore(pool)
		stop()
		update(node, func(node *corev1.Node) { node.Finalizers = nil })
		remove(node)
		opts.Timing.NodeGone = time.Second
		start()
		awaitNothingLeft()
	})

	It("lets the live Node's drain decide when a stale Node of the same instance is deleted", func() {
		pool, _, node, _ := runningNode()
		launchNoMore(pool)
		pdb := newPDB("first", 1)
		stale := create(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "stale", Finalizers: []string{v1.TerminationFinalizer}},
			Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID},
		})
		remove(stale)
		Eventually(exists(stale)).Should(BeFalse())
		Eventually(eventsOf(node)).Should(ContainElement(HavePrefix("FailedDraining")))
		Expect(cloud.running()).To(HaveLen(1))
		remove(pdb)
		awaitNothingLeft()
	})

	It("drains a node whose claim was forced away before ending its instance", func() {
		pool, claim, _, _ := runningNode()
		launchNoMore(pool)
		stop()
		update(claim, func(claim *v1.NodeClaim) { claim.Finalizers = nil })
		Expect(kube.Delete(ctx, claim, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		Eventually(exists(claim)).Should(BeFalse())
		start()
		awaitNothingLeft()
		Expect(wire.podsSent("eviction")).To(ContainElement("first"))
	})
})

var _ = Describe("An empty node", func() {
	It("goes once consolidateAfter has passed, daemon pods and all", func() {
		newDaemonSet("agent", "10m")
		_, claim, _, pod := runningNode(consolidateAfter("2s"))
		emptied := time.Now()
		remove(pod)
		Eventually(eventsOf(claim)).Should(ContainElement(HavePrefix("DisruptionTerminating: Disrupting Node: Empty (move ")))
		Expect(time.Since(emptied)).To(BeNumerically(">", 2*time.Second))
		awaitNothingLeft()
	})

	It("stays under Never, a do-not-disrupt annotation, a budget of zero or an unready class", func() {
		pool, claim, node, pod := runningNode()
		stays := func() {
			GinkgoHelper()
			Consistently(func() *metav1.Time { return fresh(claim).DeletionTimestamp }, "700ms").Should(BeNil())
		}
		remove(pod)
		stays()

		update(node, func(node *corev1.Node) { node.Annotations[v1.AnnotationDoNotDisrupt] = "true" })
		update(pool, consolidateAfter("0s"))
		Eventually(eventsOf(node)).Should(ContainElement(And(HavePrefix("DisruptionBlocked"), ContainSubstring(v1.AnnotationDoNotDisrupt))))
		Eventually(condition(claim, v1.ConditionConsolidatable)).Should(HavePrefix("True"))

		update(pool, func(pool *v1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "0" })
		update(node, func(node *corev1.Node) { delete(node.Annotations, v1.AnnotationDoNotDisrupt) })
		Eventually(eventsOf(pool)).Should(ContainElement(HavePrefix("DisruptionBlocked")))

		update(defaultClass(), func(class *FakeClass) { class.Conditions = classReady(metav1.ConditionFalse, "NoSubnets") })
		Eventually(condition(pool, v1.ConditionReady)).Should(HavePrefix("False"))
		stays()
		update(pool, func(pool *v1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "1" })
		stays()

		update(defaultClass(), func(class *FakeClass) { class.Conditions = classReady(metav1.ConditionTrue, "Ready") })
		awaitNothingLeft()
	})

	It("waits its turn under a budget of one", func() {
		pool := newPool("general", func(pool *v1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "1" })
		newClaim("one", inPool("general"))
		newClaim("two", inPool("general"))
		start()
		Eventually(nodes).Should(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey(v1.LabelInitialized)))))
		update(pool, consolidateAfter("0s"))
		Eventually(func() []*v1.NodeClaim {
			all := claims()
			Expect(lo.CountBy(all, func(claim *v1.NodeClaim) bool {
				return claim.DeletionTimestamp != nil && !slices.ContainsFunc(claim.Status.Conditions, func(c metav1.Condition) bool { return c.Type == v1.ConditionInstanceTerminating })
			})).To(BeNumerically("<=", 1))
			return all
		}).Should(BeEmpty())
	})

	It("is spared for a pod that lands as it is tainted, though no watch has shown the pod", func() {
		var once sync.Once
		var node *corev1.Node
		landing := make(chan struct{})
		wire.intercept = func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			select {
			case <-landing:
				if strings.HasSuffix(request.URL.Path, "/nodes/"+node.Name) {
					once.Do(func() {
						wire.freeze("pods")
						pod := &corev1.Pod{ObjectMeta: named("late"), Spec: podSpec("1")}
						pod.Spec.NodeName = node.Name
						doNotDisrupt(pod)
						lo.Must0(kube.Create(ctx, pod))
					})
				}
			default:
			}
			return send()
		}
		_, claim, launched, pod := runningNode(consolidateAfter("0s"))
		node = launched
		close(landing)
		remove(pod)
		Eventually(running).Should(ConsistOf("late"))
		Consistently(func() *metav1.Time { return fresh(claim).DeletionTimestamp }).Should(BeNil())
		wire.freeze()
		Eventually(taintsOf(node)).ShouldNot(ContainElement(v1.TaintKeyDisrupted))
		Eventually(condition(claim, v1.ConditionDisruptionReason)).Should(BeEmpty())
	})

	It("loses the taint of a removal that a restart cut short", func() {
		opts.Timing.Moves.TaintSettle = time.Hour
		pool, claim, node, pod := runningNode(consolidateAfter("0s"))
		remove(pod)
		Eventually(condition(claim, v1.ConditionDisruptionReason)).Should(Equal("True/Empty"))
		stop()
		Expect(taintsOf(node)()).To(ContainElement(v1.TaintKeyDisrupted))
		update(pool, consolidateAfter(v1.Never))
		start()
		Eventually(taintsOf(node)).ShouldNot(ContainElement(v1.TaintKeyDisrupted))
		Expect(condition(claim, v1.ConditionDisruptionReason)()).To(BeEmpty())
	})
})

package controllers_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

func seated() []string { return wire.podsSent("binding") }

// schedulerAgrees has kube-scheduler judge each seat: the pod is replaced by a twin that may
// go only to that node, and must be bound there again. The controller is stopped first.
func schedulerAgrees() {
	GinkgoHelper()
	awaitReleased()
	stop()
	Expect(pods()).NotTo(ContainElement(HaveField("Status.Phase", corev1.PodFailed)), "a kubelet refused a pod")
	Eventually(nodes).Should(HaveEach(HaveField("Spec.Taints", BeEmpty())))
	for _, pod := range pods() {
		if pod.Spec.NodeName == "" {
			remove(pod)
		}
	}
	for _, pod := range pods() {
		if !slices.Contains(seated(), pod.Name) {
			continue
		}
		remove(pod)
		twin := &corev1.Pod{ObjectMeta: named(pod.Name + "-twin"), Spec: pod.Spec}
		twin.Labels, twin.Spec.NodeName = pod.Labels, ""
		twin.Spec.NodeSelector = lo.Assign(pod.Spec.NodeSelector, map[string]string{corev1.LabelHostname: pod.Spec.NodeName})
		create(twin)
		Eventually(func() string { return fresh(twin).Spec.NodeName }).ShouldNot(BeEmpty(), "kube-scheduler refuses the seat of "+pod.Name)
	}
}

func oneNode(pool *v1.NodePool) {
	pool.Spec.Limits = corev1.ResourceList{v1.ResourceNodes: resource.MustParse("1")}
}

func mounting(claim string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}}}
	}
}

func newVolumeClaim(name, storageClass, volume string) *corev1.PersistentVolumeClaim {
	GinkgoHelper()
	return create(&corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &storageClass, VolumeName: volume, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}})
}

func newBoundVolume(name, zone string) {
	GinkgoHelper()
	volume := create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: namespace + "-" + name}, Spec: corev1.PersistentVolumeSpec{
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: name}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
		}}}},
	}})
	claim := newVolumeClaim(name, "", volume.Name)
	Eventually(func() corev1.PersistentVolumeClaimPhase { return fresh(claim).Status.Phase }).Should(Equal(corev1.ClaimBound))
}

func spreadOverZones(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: appSelector("web"),
	}}
}

// heldNode starts the controller and returns a node that waits, held, for ungate. It was
// bought for two pods of 1 CPU, which fill it.
func heldNode(edits ...func(*v1.NodePool)) *corev1.Node {
	GinkgoHelper()
	newPool("general", append(edits, gated, only("small"))...)
	newPods("web", 2, "1")
	awaitUnschedulable()
	start()
	return awaitHeld(1)[0]
}

var _ = Describe("Seating", func() {
	It("makes a tight plan come true in one round of launches, though the watch of pods lags", func() {
		newPool("general", gated, only("medium"))
		newPods("big", 3, "3")
		newPods("little", 3, "1")
		awaitUnschedulable()
		start()
		arrivals := awaitHeld(3)
		wire.freeze("pods")
		for i, node := range arrivals {
			ungate(node)
			Eventually(running).Should(HaveLen(2 * (i + 1)))
		}
		Expect(nodes()).To(HaveEach(Satisfy(held)), "kube-scheduler may not have seen the bindings either")
		wire.freeze()
		Expect(seated()).To(HaveLen(6))
		Expect(pods()).To(HaveEach(HaveField("Labels", HaveKey(corev1.LabelTopologyZone))), "binding labels pods with their zone")
		schedulerAgrees()
		Expect(cloud.launched()).To(Equal(3))
	})

	It("lets a daemon in while the node is held, and keeps it held, with room, for one that has yet to come", func() {
		newDaemonSet("network", "0", func(set *appsv1.DaemonSet) {
			set.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: gateTaint.Key}}
		})
		node := heldNode(oneNode)
		Eventually(running).Should(ConsistOf(HavePrefix("network-")))
		// Its pod is gated, so only the DaemonSet tells of the room that it needs.
		late := newDaemonSet("late", "1", func(set *appsv1.DaemonSet) {
			set.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
		})
		ungate(node)
		Eventually(seated).Should(HaveLen(1))
		Consistently(nodes).Should(HaveEach(Satisfy(held)), "kube-scheduler would give the daemon's room to a pending pod")
		Expect(seated()).To(HaveLen(1))
		remove(late)
		awaitReleased()
	})

	It("gives the room to a more important pod that arrived meanwhile", func() {
		priority := create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Value: 1000, PreemptionPolicy: new(corev1.PreemptNever)})
		node := heldNode(oneNode)
		urgent := newPod("urgent", "1500m", func(pod *corev1.Pod) { pod.Spec.PriorityClassName = priority.Name })
		Eventually(eventsOf(urgent)).ShouldNot(BeEmpty(), "the controller has seen it")
		ungate(node)
		Eventually(running).Should(ConsistOf("urgent"))
		Expect(seated()).NotTo(ContainElement(HavePrefix("web")))
		schedulerAgrees()
	})

	It("respects the room, ports and anti-affinity of pods that reached the node meanwhile", func() {
		port := func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		}
		newPool("general", gated, only("medium"), oneNode)
		newPod("proxy", "500m", port)
		newPods("noisy", 1, "500m")
		newPods("web", 3, "1")
		awaitUnschedulable()
		start()
		node := awaitHeld(1)[0]
		newPod("squatter", "1500m", boundTo(node), port, func(pod *corev1.Pod) {
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: appSelector("noisy")},
			}}}
		})
		Eventually(running).Should(ConsistOf("squatter"))
		ungate(node)
		awaitReleased()
		Expect(seated()).To(ConsistOf(HavePrefix("web"), HavePrefix("web")))
		schedulerAgrees()
	})

	It("seats pods by their volumes' zones and limits, and leaves an unbound volume to kube-scheduler", func() {
		cloud.set(faults{boot: func(machine *testenv.Machine) { machine.VolumeLimit = 1 }})
		storage := create(&storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: namespace}, Provisioner: csiDriver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		})
		zones := map[string]string{"a1": "a", "a2": "a", "b1": "b"}
		for name, zone := range zones {
			newBoundVolume(name, zone)
			newPod(name, "100m", mounting(name))
		}
		newPod("unbound", "100m", mounting(newVolumeClaim("unbound", storage.Name, "").Name))
		newPool("general")
		awaitUnschedulable()
		start()
		Eventually(running).Should(HaveLen(4))
		Expect(seated()).To(And(Not(BeEmpty()), Not(ContainElement("unbound"))))
		schedulerAgrees()
	})

	It("keeps a spread's skew while one zone's node is late", func() {
		newPool("general", gated, only("medium"))
		newPods("web", 8, "1", spreadOverZones)
		awaitUnschedulable()
		start()
		arrivals := awaitHeld(2)
		ungate(arrivals[0])
		Eventually(seated).Should(HaveLen(1))
		Consistently(seated).Should(HaveLen(1))
		Expect(fresh(arrivals[0])).To(Satisfy(held))

		ungate(arrivals[1])
		Eventually(running).Should(HaveLen(8))
		skew := 0
		for _, name := range seated() {
			skew += lo.Ternary(fresh(&corev1.Pod{ObjectMeta: named(name)}).Spec.NodeName == arrivals[0].Name, 1, -1)
			Expect(skew).To(BeNumerically("~", 0, 1))
		}
		Expect(seated()).To(HaveLen(8))
		awaitReleased()
	})

	It("does not count, in a spread, on a binding that may have been lost", func() {
		var sent atomic.Int32
		wire.intercept = func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/binding") && sent.Add(1) == 1 {
				return nil, io.ErrUnexpectedEOF
			}
			return send()
		}
		opts.Timing.HoldInitialized = 3 * time.Second
		newPool("general", gated, only("medium"))
		newPods("web", 8, "1", spreadOverZones)
		awaitUnschedulable()
		start()
		for _, node := range awaitHeld(2) {
			ungate(node)
		}
		Eventually(running).Should(HaveLen(8))
		Expect(sent.Load()).To(BeEquivalentTo(1), "kube-scheduler places the pods, since it knows where the first one is")
	})

	It("ends a hold at its deadline, before initialization and after it", func() {
		opts.Timing.Hold, opts.Timing.HoldInitialized = 4*time.Second, time.Second
		newPool("general", gated, only("medium"))
		newPods("web", 8, "1", spreadOverZones)
		awaitUnschedulable()
		start()
		Eventually(nodes).Should(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey(v1.LabelRegistered)))))
		ungate(nodes()[0])
		awaitReleased()
		ungate(nodes()[1])
		Eventually(running).Should(HaveLen(8))
	})

	It("keeps a hold past its first deadline while pods are still being bound", func() {
		opts.Timing.HoldInitialized = 7 * time.Second
		wire.intercept = func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/binding") {
				time.Sleep(1200 * time.Millisecond)
			}
			return send()
		}
		newPool("general", only("medium"))
		// Spread pods are bound one after another.
		newPods("web", 8, "500m", spreadOverZones, selecting(corev1.LabelTopologyZone, "a"))
		awaitUnschedulable()
		start()
		Eventually(running).Should(HaveLen(8))
		Expect(seated()).To(HaveLen(8))
	})

	It("does not hold a node that was bought only for another scheduler's pod", func() {
		newPool("general", gated)
		pod := newPod("batch", "1", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "other" })
		updateStatus(pod, func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
		})
		start()
		Eventually(nodes).Should(ConsistOf(HaveField("Labels", HaveKey(v1.LabelRegistered))))
		Expect(nodes()[0].Spec.Unschedulable).To(BeFalse())
	})

	It("never lifts the cordon of a node that arrived with one", func() {
		cloud.set(faults{boot: func(machine *testenv.Machine) { machine.Node.Spec.Unschedulable = true }})
		newPool("general", oneNode)
		newPod("first", "1")
		start()
		Eventually(condition(awaitClaim(), v1.ConditionReady)).Should(HavePrefix("True"))
		Consistently(nodes, "500ms").Should(ConsistOf(And(HaveField("Spec.Unschedulable", true), Not(Satisfy(held)))))
		Expect(seated()).To(BeEmpty())
	})

	DescribeTable("gives up a hold, but not the cordon, when someone else",
		func(cordon func(*corev1.Node)) {
			node := heldNode(oneNode)
			wire.freeze("nodes")
			cordon(node)
			ungate(node)
			wire.freeze()
			Eventually(func() map[string]string { return fresh(node).Annotations }).ShouldNot(HaveKey(model.AnnotationHeldUntil))
			Eventually(condition(awaitClaim(), v1.ConditionReady)).Should(HavePrefix("True"))
			Consistently(func() bool { return fresh(node).Spec.Unschedulable }, "500ms").Should(BeTrue())
			Expect(seated()).To(BeEmpty())
		},
		Entry("uncordons and cordons the node", func(node *corev1.Node) {
			update(node, func(node *corev1.Node) { node.Spec.Unschedulable = false })
			update(node, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		}),
		Entry("applies a cordon", func(node *corev1.Node) {
			Expect(kube.Apply(ctx, corev1apply.Node(node.Name).WithSpec(corev1apply.NodeSpec().WithUnschedulable(true)), client.FieldOwner("user"))).To(Succeed())
		}),
	)

	It("has a new leader seat the pods of a node that it finds held and ready, even past its deadline", func() {
		// Only kube-controller-manager's answer to the cordon can let the bindings start.
		opts.Timing.FirstBinding = time.Hour
		node := heldNode()
		stop()
		ungate(node)
		Eventually(taintsOf(node)).Should(ConsistOf(corev1.TaintNodeUnschedulable))
		update(node, func(node *corev1.Node) {
			node.Labels[v1.LabelInitialized], node.Annotations[model.AnnotationHeldUntil] = "true", "2020-01-01T00:00:00Z"
		})
		start()
		Eventually(running).Should(HaveLen(2))
		Expect(seated()).To(HaveLen(2))
		awaitReleased()
	})

	It("has a new leader with seating off lift every hold, and every pod still runs", func() {
		node := heldNode()
		stop()
		opts.SeatPods = false
		start()
		awaitReleased()
		ungate(node)
		Eventually(running).Should(HaveLen(2))

		newPod("later", "1")
		Eventually(nodes).Should(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey(v1.LabelRegistered)))))
		Expect(nodes()).NotTo(ContainElement(Satisfy(held)))
		Expect(seated()).To(BeEmpty())
	})

	It("releases the node at once when it may not bind", func() {
		wire.intercept = func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if !strings.HasSuffix(request.URL.Path, "/binding") {
				return send()
			}
			return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader("no")), Request: request}, nil
		}
		ungate(heldNode())
		Eventually(running).Should(HaveLen(2))
		Expect(cloud.launched()).To(Equal(1))
	})
})

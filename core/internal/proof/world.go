package proof

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// World is a cluster's nodes with the pods on them.
type World struct {
	*Cluster
	Hosts []*Host
}

// Host is a node with its pods. Daemon pods that have yet to come are among them.
type Host struct {
	*corev1.Node
	VolumeLimit int32
	Pods        []*corev1.Pod
}

// World returns the cluster as it is before any plan.
func (c *Cluster) World() *World {
	w := &World{Cluster: c}
	for _, node := range c.Nodes {
		csi, _ := lo.Find(c.CSINodes, func(n *storagev1.CSINode) bool { return n.Name == node.Name })
		host := &Host{Node: node, VolumeLimit: *csi.Spec.Drivers[0].Allocatable.Count}
		host.Pods = lo.Filter(c.Bound, func(pod *corev1.Pod, _ int) bool { return pod.Spec.NodeName == node.Name })
		c.startDaemons(host)
		w.Hosts = append(w.Hosts, host)
	}
	return w
}

// Host returns the host of that name, or nil.
func (w *World) Host(name string) *Host {
	host, _ := lo.Find(w.Hosts, func(h *Host) bool { return h.Name == name })
	return host
}

// Bind adds the pod to the host, unless kube-scheduler would refuse it.
func (w *World) Bind(pod *corev1.Pod, host *Host) error {
	if reason := w.Refuses(pod, host); reason != "" {
		return fmt.Errorf("pod %s is refused on %s for its %s", pod.Name, host.Name, reason)
	}
	host.Pods = append(host.Pods, pod)
	return nil
}

// Launch returns what the NodeClaim becomes through the choice, once it is initialized.
func (c *Cluster) Launch(claim *v1.NodeClaim, choice cloudprovider.Choice) *Host {
	labels := choice.Type.NodeLabels(&choice.Offering)
	maps.Copy(labels, claim.Labels)
	labels[v1.LabelRegistered], labels[v1.LabelInitialized] = "true", "true"
	host := &Host{Node: readyNode(claim.Name, choice.Type, labels), VolumeLimit: choice.Type.VolumeLimits[Driver]}
	host.Spec.Taints = claim.Spec.Taints
	c.startDaemons(host)
	return host
}

// Admitted lists the offerings in stock that meet the NodeClaim's requirements.
func (c *Cluster) Admitted(claim *v1.NodeClaim) (choices []cloudprovider.Choice) {
	for _, t := range c.Catalog.InstanceTypes {
		for _, offering := range t.Offerings {
			if !offering.Unavailable && meetsAll(lo.Assign(t.NodeLabels(&offering), claim.Labels), claim.Spec.Requirements) {
				choices = append(choices, cloudprovider.Choice{Type: t, Offering: offering})
			}
		}
	}
	return choices
}

func readyNode(name string, t *cloudprovider.InstanceType, labels map[string]string) *corev1.Node {
	labels[corev1.LabelHostname] = name
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: "example://" + name},
		Status: corev1.NodeStatus{Capacity: t.Capacity, Allocatable: t.Allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

// CSINode says how many volumes a node can attach.
func CSINode(name string, limit int32) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
		{Name: Driver, NodeID: name, TopologyKeys: []string{labelZone}, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}},
	}}}
}

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// startDaemons adds the pods that the DaemonSet controller would, whether they fit or not.
func (c *Cluster) startDaemons(host *Host) {
	for _, set := range c.DaemonSets {
		template := set.Spec.Template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
		pod.Namespace, pod.Name, pod.Spec.NodeName = set.Namespace, set.Name+"-"+host.Name, host.Name
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: set.Name, UID: types.UID(set.Name), Controller: new(true)}}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: cordon.Key, Operator: corev1.TolerationOpExists, Effect: cordon.Effect})
		if !selectsNode(pod, host.Node) || !toleratesNode(pod, host.Node) || slices.ContainsFunc(host.Pods, func(p *corev1.Pod) bool { return p.Name == pod.Name }) {
			continue
		}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{host.Name}}}}},
		}}}
		host.Pods = append(host.Pods, pod)
	}
}

package fit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelper "k8s.io/component-helpers/storage/volume"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// volumes is what a pod's PVCs ask of its node.
type volumes struct {
	// Refusal is why no node can help the pod, if none can.
	Refusal *Refusal
	// Affinities say where each volume can be attached.
	Affinities  []volumeAffinity
	attachments []attachment
	// unbound is set while a volume has yet to be made. Only kube-scheduler can start that.
	unbound bool
	// exclusive PVCs may be used by one pod at a time.
	exclusive []types.NamespacedName
	// unprovisioned PVCs are shared with other pods, and will tie them all to the zone of the first.
	unprovisioned []types.NamespacedName
}

type volumeAffinity struct {
	PVC      string
	Selector *corev1.NodeSelector
}

// storage resolves PVCs against a snapshot.
type storage struct {
	snap *model.Snapshot
	// users counts the pods, pending or staying, that use each PVC.
	users map[types.NamespacedName]int
}

func newStorage(snap *model.Snapshot, pods []*model.Pod, nodes []*model.Node) *storage {
	s := &storage{snap: snap, users: map[types.NamespacedName]int{}}
	count := func(pods []*model.Pod) {
		for _, pod := range pods {
			for _, name := range pod.VolumeClaims {
				s.users[PVCKey(pod, name)] += pod.Count
			}
		}
	}
	count(pods)
	if len(s.users) > 0 {
		for _, node := range nodes {
			count(node.Pods)
		}
	}
	return s
}

// PVCKey is the key in Snapshot.VolumeClaims of one of the pod's PVCs.
func PVCKey(pod *model.Pod, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Group.Namespace, Name: name}
}

func (s *storage) resolve(pod *model.Pod) volumes {
	var v volumes
	for _, name := range pod.VolumeClaims {
		key := PVCKey(pod, name)
		pvc := s.snap.VolumeClaims[key]
		if fault := s.fault(pvc); fault != "" {
			return volumes{Refusal: &Refusal{UnusablePVC, fmt.Sprintf("its PersistentVolumeClaim `%s` %s", name, fault)}}
		}
		shared := s.users[key] > 1
		var selectors []*corev1.NodeSelector
		if pvc.Spec.VolumeName != "" {
			selectors = selectorsOfVolume(s.snap.Volumes[pvc.Spec.VolumeName])
		} else {
			v.unbound, selectors = true, s.selectorsOfUnbound(pvc)
			if shared && !slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteMany) {
				v.unprovisioned = append(v.unprovisioned, key)
			}
		}
		for _, selector := range lo.Compact(selectors) {
			v.Affinities = append(v.Affinities, volumeAffinity{name, selector})
		}
		if driver := s.driver(key); driver != "" {
			v.attachments = append(v.attachments, attachment{key, driver, shared})
		}
		if shared && slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod) {
			v.exclusive = append(v.exclusive, key)
		}
	}
	return v
}

// fault says why kube-scheduler would not place a pod with this PVC anywhere.
func (s *storage) fault(pvc *corev1.PersistentVolumeClaim) string {
	switch {
	case pvc == nil:
		return "does not exist"
	case pvc.DeletionTimestamp != nil:
		return "is being deleted"
	case pvc.Status.Phase == corev1.ClaimLost:
		return "has lost its volume"
	}
	if name := pvc.Spec.VolumeName; name != "" {
		switch volume := s.snap.Volumes[name]; {
		case volume == nil:
			return fmt.Sprintf("names volume `%s`, which does not exist", name)
		case volume.DeletionTimestamp != nil:
			return fmt.Sprintf("names volume `%s`, which is being deleted", name)
		case !metav1.HasAnnotation(pvc.ObjectMeta, volumehelper.AnnBindCompleted):
			return fmt.Sprintf("is not yet bound to volume `%s`", name)
		}
		return ""
	}
	name := volumehelper.GetPersistentVolumeClaimClass(pvc)
	switch class := s.snap.StorageClasses[name]; {
	case name == "":
		return "is not bound and has no StorageClass"
	case class == nil:
		return fmt.Sprintf("names StorageClass `%s`, which does not exist", name)
	case lo.FromPtr(class.VolumeBindingMode) != storagev1.VolumeBindingWaitForFirstConsumer:
		return fmt.Sprintf("waits for StorageClass `%s` to make its volume, which binds at once and not on first use", name)
	}
	return ""
}

func selectorsOfVolume(volume *corev1.PersistentVolume) []*corev1.NodeSelector {
	var selectors []*corev1.NodeSelector
	if volume.Spec.NodeAffinity != nil {
		selectors = append(selectors, volume.Spec.NodeAffinity.Required)
	}
	// Volumes from before node affinity carry their zones as labels.
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone} {
		if zones, ok := volume.Labels[key]; ok {
			selectors = append(selectors, SelectorOf(corev1.NodeSelectorRequirement{
				Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: strings.Split(zones, "__"),
			}))
		}
	}
	return selectors
}

func (s *storage) selectorsOfUnbound(pvc *corev1.PersistentVolumeClaim) []*corev1.NodeSelector {
	var selectors []*corev1.NodeSelector
	if name := pvc.Annotations[volumehelper.AnnSelectedNode]; name != "" && s.snap.Node(name) != nil {
		selectors = append(selectors, selectorOfTerm(corev1.NodeSelectorTerm{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}},
		}))
	}
	allowed := &corev1.NodeSelector{}
	for _, topology := range s.snap.StorageClasses[volumehelper.GetPersistentVolumeClaimClass(pvc)].AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, e := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: e.Values})
		}
		allowed.NodeSelectorTerms = append(allowed.NodeSelectorTerms, term)
	}
	if len(allowed.NodeSelectorTerms) > 0 {
		selectors = append(selectors, allowed)
	}
	return selectors
}

// key is equal for volumes that schedule alike.
func (v *volumes) key() string {
	if v.Refusal == nil && len(v.Affinities)+len(v.attachments)+len(v.exclusive) == 0 && !v.unbound {
		return ""
	}
	key := fmt.Appendf(nil, "%q %v %v %v", lo.FromPtr(v.Refusal).Message, v.unbound, v.exclusive, v.unprovisioned)
	for _, affinity := range v.Affinities {
		key = fmt.Appendf(key, " %q", lo.Must(affinity.Selector.Marshal()))
	}
	for _, a := range v.attachments {
		key = fmt.Appendf(key, " %q %q", a.driver, lo.Ternary(a.shared, a.PVC.Name, ""))
	}
	return string(key)
}

func (t *topology) volumeRules(v *volumes) []Rule {
	var rules []Rule
	add := func(pvc types.NamespacedName, kind RuleKind, topologyKey, format string) {
		c := t.counter(counterKey{name: pvc.String(), kind: kind, topologyKey: t.topologyKey(topologyKey)}, func() string { return fmt.Sprintf(format, pvc.Name) })
		t.byPVC[pvc] = lo.Uniq(append(t.byPVC[pvc], c))
		rules = append(rules, Rule{Kind: kind, Counter: c, SelfMatch: true, peers: []*Counter{c}})
	}
	for _, pvc := range v.exclusive {
		add(pvc, AntiAffinity, WholeCluster, "its claim `%s`, which is ReadWriteOncePod and has another user,")
	}
	for _, pvc := range v.unprovisioned {
		add(pvc, Affinity, corev1.LabelTopologyZone, "its claim `%s`, whose volume will be made in the zone of its first user,")
	}
	return rules
}

func (p *Problem) pvcCounters(pod *model.Pod) []*Counter {
	var counters []*Counter
	for _, name := range pod.VolumeClaims {
		counters = append(counters, p.topology.byPVC[PVCKey(pod, name)]...)
	}
	return counters
}

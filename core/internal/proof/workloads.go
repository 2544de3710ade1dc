package proof

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Priorities are the priority classes that generated pods name.
var Priorities = map[string]int32{"high": 1000, "low": -10}

func (g *generator) addWorkload(i int) {
	template := g.podTemplate(i)
	volumes := g.volumeMaker(template)
	replica := func(n int) *corev1.Pod {
		pod := template.DeepCopy()
		pod.Name = fmt.Sprint(pod.GenerateName, n)
		return pod
	}
	pending := min(g.upTo(g.size.Replicas), g.size.Pods-len(g.Pending))
	for n := range pending {
		pod := replica(n)
		pod.Spec.Volumes = volumes(pod.Name, "")
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}}
		g.Pending = append(g.Pending, pod)
	}
	// Running pods need not keep their spreads and affinities: nodes come and go.
	for n, node := range g.Nodes {
		pod := replica(pending + n)
		if world := g.World(); !g.chance(30) || world.refusesAlone(pod, world.Host(node.Name)) != "" {
			continue
		}
		pod.Spec.NodeName, pod.Status.Phase = node.Name, corev1.PodRunning
		pod.Spec.Volumes = volumes(pod.Name, node.Labels[labelZone])
		if g.chance(10) {
			pod.DeletionTimestamp = &metav1.Time{Time: Now}
		}
		g.Bound = append(g.Bound, pod)
	}
}

func (g *generator) podTemplate(i int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		GenerateName: fmt.Sprintf("w%d-", i),
		Namespace:    namespaces[0],
		Labels:       map[string]string{"app": fmt.Sprint("w", i), "tier": oneOf(g, "front", "back")},
	}}
	if i > 0 && g.uses("releases", 25) {
		pod.Labels["app"] = fmt.Sprint("w", g.IntN(i))
	}
	if g.uses("releases", 70) {
		pod.Labels["release"] = fmt.Sprint("v", i)
	}
	if g.uses("namespaces", 40) {
		pod.Namespace = oneOf(g, namespaces...)
	}
	if g.uses("priorities", 40) {
		pod.Spec.PriorityClassName = oneOf(g, "high", "low")
		pod.Spec.Priority = new(Priorities[pod.Spec.PriorityClassName])
	}
	g.addContainers(&pod.Spec)
	if g.uses("taints", 45) {
		taint := oneOf(g, taints...)
		pod.Spec.Tolerations = []corev1.Toleration{oneOf(g,
			corev1.Toleration{Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect},
		)}
	}
	if g.uses("selectors", 20) {
		key, values := g.nodeLabel()
		pod.Spec.NodeSelector = map[string]string{key: oneOf(g, values...)}
	}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: g.nodeAffinity()}
	if required, preferred := g.podTerms(pod, "affinity", 20); len(required)+len(preferred) > 0 {
		pod.Spec.Affinity.PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: required, PreferredDuringSchedulingIgnoredDuringExecution: preferred}
	}
	if required, preferred := g.podTerms(pod, "anti-affinity", 25); len(required)+len(preferred) > 0 {
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: required, PreferredDuringSchedulingIgnoredDuringExecution: preferred}
	}
	for _, percent := range []int{50, 25} {
		if g.uses("spreads", percent) {
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, g.spread(pod))
		}
	}
	pod.Spec.TopologySpreadConstraints = lo.UniqBy(pod.Spec.TopologySpreadConstraints, func(s corev1.TopologySpreadConstraint) string { return s.TopologyKey })
	return pod
}

func container(name string, requests corev1.ResourceList) corev1.Container {
	return corev1.Container{Name: name, Image: "pause", Resources: corev1.ResourceRequirements{Requests: requests}}
}

func hostPort(port int, protocol corev1.Protocol, ip string) corev1.ContainerPort {
	return corev1.ContainerPort{ContainerPort: int32(port), HostPort: int32(port), Protocol: protocol, HostIP: ip}
}

func (g *generator) addContainers(spec *corev1.PodSpec) {
	main := container("main", amounts(oneOf(g, 100, 250, 500, 900, 1500, 3000), oneOf(g, 128, 512, 1024, 3000, 6000)))
	if g.uses("devices", 8) {
		main.Resources.Requests[resourceGPU] = count(1)
		main.Resources.Limits = corev1.ResourceList{resourceGPU: count(1)}
	}
	spec.Containers = []corev1.Container{main}
	last := &spec.Containers[0]
	for i := range 2 {
		if g.uses("init containers", 25) {
			spec.InitContainers = append(spec.InitContainers, container(fmt.Sprint("init-", i), amounts(oneOf(g, 100, 400, 1200), oneOf(g, 64, 2048))))
			if g.chance(50) {
				last = &spec.InitContainers[len(spec.InitContainers)-1]
				last.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
		}
		if i == 0 && g.uses("ports", 25) {
			last.Ports = []corev1.ContainerPort{hostPort(oneOf(g, 8000, 8000, 8001, 8002),
				oneOf(g, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP), oneOf(g, "", "", "0.0.0.0", "127.0.0.1", "127.0.0.2"))}
		}
	}
}

// nodeLabel returns a key that nodes may have, and its values.
func (g *generator) nodeLabel() (string, []string) {
	switch {
	case g.uses("custom labels", 20):
		return labelRack, racks
	case g.uses("custom labels", 15):
		return labelTeam, teams
	case g.chance(45):
		return labelZone, zones
	case g.chance(35):
		return corev1.LabelArchStable, architectures
	case g.chance(50):
		return v1.LabelCapacityType, capacityTypes
	case g.chance(50): //nolint:gocritic // Each call draws anew.
		return v1.LabelNodePool, lo.Map(g.Pools, func(pool *v1.NodePool, _ int) string { return pool.Name })
	}
	return labelFamily, []string{"c", "m", "r", "a"}
}

func (g *generator) nodeTerm() corev1.NodeSelectorTerm {
	var term corev1.NodeSelectorTerm
	for range oneOf(g, 1, 1, 2) {
		key, values := g.nodeLabel()
		r := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: someOf(g, 2, values)}
		switch {
		case g.chance(25):
			r.Operator, r.Values = corev1.NodeSelectorOpNotIn, r.Values[:1]
		case g.chance(12):
			r = corev1.NodeSelectorRequirement{Key: labelCPUs, Operator: oneOf(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{oneOf(g, "2", "4", "8")}}
		case g.uses("custom labels", 12):
			r = corev1.NodeSelectorRequirement{Key: oneOf(g, labelRack, labelTeam), Operator: oneOf(g, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)}
		}
		term.MatchExpressions = append(term.MatchExpressions, r)
	}
	return term
}

func (g *generator) nodeSelector() *corev1.NodeSelector {
	terms := []corev1.NodeSelectorTerm{g.nodeTerm()}
	for len(terms) < 3 && g.uses("several terms", 50) {
		terms = append(terms, g.nodeTerm())
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}

func (g *generator) nodeAffinity() *corev1.NodeAffinity {
	affinity := &corev1.NodeAffinity{}
	if g.uses("node affinity", 35) {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = g.nodeSelector()
	}
	for range 2 {
		if g.uses("preferences", 15) {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.PreferredSchedulingTerm{Weight: int32(g.upTo(100)), Preference: g.nodeTerm()})
		}
	}
	return affinity
}

func (g *generator) topologyKey() string {
	switch {
	case g.uses("custom labels", 15):
		return labelRack
	case g.uses("rare keys", 20):
		return oneOf(g, v1.LabelCapacityType, v1.LabelCapacityType, corev1.LabelArchStable, v1.LabelNodePool)
	}
	return oneOf(g, labelZone, corev1.LabelHostname)
}

// podSelector selects the pod's own app so many times in a hundred, and else other pods.
func (g *generator) podSelector(pod *corev1.Pod, own int) *metav1.LabelSelector {
	other := fmt.Sprint("w", g.IntN(g.size.Workloads/2+1))
	switch {
	case g.chance(own):
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
	case g.chance(40):
		return &metav1.LabelSelector{MatchLabels: map[string]string{"tier": oneOf(g, pod.Labels["tier"], "back")}}
	case g.chance(30):
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: lo.Uniq([]string{pod.Labels["app"], other})}}}
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": other}}
}

func (g *generator) podTerms(pod *corev1.Pod, feature string, percent int) (required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
	for i := 0; i < 2 && g.uses(feature, percent); i++ {
		term := corev1.PodAffinityTerm{TopologyKey: g.topologyKey(), LabelSelector: g.podSelector(pod, 45)}
		if g.uses("namespaces", 30) {
			term.Namespaces = someOf(g, 2, namespaces)
		}
		if g.uses("namespaces", 30) {
			term.NamespaceSelector = oneOf(g, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"stage": "live"}})
		}
		if g.uses("preferences", 35) {
			preferred = append(preferred, corev1.WeightedPodAffinityTerm{Weight: int32(g.upTo(100)), PodAffinityTerm: term})
		} else {
			required = append(required, term)
		}
	}
	return required, preferred
}

func (g *generator) spread(pod *corev1.Pod) corev1.TopologySpreadConstraint {
	s := corev1.TopologySpreadConstraint{
		TopologyKey: g.topologyKey(), MaxSkew: oneOf[int32](g, 1, 1, 2), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: g.podSelector(pod, 70),
	}
	if g.uses("preferences", 30) {
		s.WhenUnsatisfiable = corev1.ScheduleAnyway
	} else if g.uses("minDomains", 25) {
		s.MinDomains = new(oneOf[int32](g, 2, 3, 4))
	}
	if g.uses("releases", 40) {
		s.MatchLabelKeys = []string{"release"}
	}
	if g.uses("inclusion policies", 35) {
		s.NodeAffinityPolicy = new(oneOf(g, corev1.NodeInclusionPolicyIgnore, corev1.NodeInclusionPolicyHonor))
	}
	if g.uses("inclusion policies", 35) {
		s.NodeTaintsPolicy = new(oneOf(g, corev1.NodeInclusionPolicyIgnore, corev1.NodeInclusionPolicyHonor))
	}
	return s
}

func (g *generator) addStorageClasses() {
	for i, terms := range [][][]string{nil, {{"zone-a"}, {"zone-c"}}, {{"zone-b", "zone-c"}}} {
		g.StorageClasses = append(g.StorageClasses, &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("class-", i)}, Provisioner: Driver,
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
			AllowedTopologies: lo.Map(terms, func(values []string, _ int) corev1.TopologySelectorTerm {
				return corev1.TopologySelectorTerm{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: labelZone, Values: values}}}
			}),
		})
	}
}

// volumeMaker returns what gives each of a workload's pods its volumes, in the zone of its
// node if it has one.
func (g *generator) volumeMaker(template *corev1.Pod) func(pod, zone string) []corev1.Volume {
	perPod := lo.Ternary(g.uses("volumes", 30), g.upTo(2), 0)
	class, bound, shared := oneOf(g, g.StorageClasses...).Name, g.chance(50), g.chance(20)
	return func(pod, zone string) (volumes []corev1.Volume) {
		owner := lo.Ternary(shared && zone == "", template.GenerateName+"all", pod)
		if zone == "" && bound {
			zone = oneOf(g, zones...)
		}
		for i := range perPod {
			name := fmt.Sprintf("%s-%d-%d", owner, g.Seed, i)
			volumes = append(volumes, corev1.Volume{Name: fmt.Sprint("data-", i), VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}})
			if slices.ContainsFunc(g.VolumeClaims, func(c *corev1.PersistentVolumeClaim) bool { return c.Name == name }) {
				continue
			}
			claim := &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: template.Namespace, Name: name},
				Spec: corev1.PersistentVolumeClaimSpec{
					StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
				},
				Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
			}
			if zone != "" {
				g.Volumes = append(g.Volumes, Provision(claim, zone))
			}
			g.VolumeClaims = append(g.VolumeClaims, claim)
		}
		return volumes
	}
}

// Provision binds the PersistentVolumeClaim to a new volume in the zone, and returns the volume.
func Provision(claim *corev1.PersistentVolumeClaim, zone string) *corev1.PersistentVolume {
	name := "volume-" + claim.Name
	claim.Spec.VolumeName, claim.Status.Phase = name, corev1.ClaimBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "pv.kubernetes.io/bind-completed", "yes")
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Driver, VolumeHandle: name}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: labelZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
			}}}},
		},
	}
}

package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelper "k8s.io/component-helpers/storage/volume"
)

// newRevision stands for the hash that a controller would give its pods' template.
const newRevision = "new"

// addPods adds the input's pods, less those that a changed workload would replace, and then
// the replicas that each workload lacks.
func (w *world) addPods(pods []*corev1.Pod, all workloads) error {
	for _, pod := range pods {
		if top := all.topOf(pod); top != nil {
			top.pods = append(top.pods, pod)
		}
	}
	gone := map[*corev1.Pod]bool{}
	for _, load := range all.demanding() {
		live := lo.Filter(load.pods, func(pod *corev1.Pod, _ int) bool { return pod.DeletionTimestamp == nil })
		prototype := w.admission.newPod(load.GetNamespace(), load.GetName(), load.template)
		kept := live
		// A workload read from a cluster has made its pods already. One from a file is a change.
		if load.GetUID() == "" {
			kept = lo.Filter(live, func(pod *corev1.Pod, _ int) bool { return madeFrom(pod, prototype) })
			slices.SortStableFunc(kept, func(a, b *corev1.Pod) int {
				return cmp.Compare(min(len(b.Spec.NodeName), 1), min(len(a.Spec.NodeName), 1))
			})
			kept = lo.Slice(kept, 0, max(load.replicas, 0))
			for _, pod := range lo.Without(live, kept...) {
				gone[pod] = true
			}
		}
		if err := w.addReplicas(load, prototype, kept); err != nil {
			return err
		}
	}
	for _, pod := range pods {
		if gone[pod] {
			continue
		}
		name := ""
		if top := all.topOf(pod); top != nil {
			name = top.String()
			// A live cluster's ReplicaSets come without their Deployments.
			if ref := metav1.GetControllerOfNoCopy(top); ref != nil && top.kind == "ReplicaSet" {
				name = pod.Namespace + "/" + ref.Name
			}
		}
		if pod.UID == "" {
			w.addClaims(pod, nil)
		}
		if err := w.add(pod, 1, name); err != nil {
			return err
		}
	}
	return nil
}

// madeFrom reports whether the pod schedules as the template says. It allows for what
// admission adds: further containers, labels, selectors and tolerations.
func madeFrom(pod, template *corev1.Pod) bool {
	for _, wanted := range template.Spec.Containers {
		have, found := lo.Find(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == wanted.Name })
		if !found || !equality.Semantic.DeepDerivative(wanted.Resources.Requests, have.Resources.Requests) {
			return false
		}
	}
	return equality.Semantic.DeepDerivative(template.Labels, pod.Labels) &&
		equality.Semantic.DeepDerivative(template.Spec.NodeSelector, pod.Spec.NodeSelector) &&
		equality.Semantic.DeepDerivative(template.Spec.Tolerations, pod.Spec.Tolerations) &&
		equality.Semantic.DeepDerivative(template.Spec.Affinity, pod.Spec.Affinity) &&
		equality.Semantic.DeepDerivative(template.Spec.TopologySpreadConstraints, pod.Spec.TopologySpreadConstraints)
}

func (w *world) addReplicas(load *workload, prototype *corev1.Pod, kept []*corev1.Pod) error {
	missing := load.replicas - len(kept)
	if missing <= 0 {
		return nil
	}
	if missing > mostPods {
		return tooMany(load.String())
	}
	w.dress(load, prototype, kept)
	ownClaims := load.stateful != nil && len(load.stateful.Spec.VolumeClaimTemplates) > 0 ||
		slices.ContainsFunc(prototype.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
	if !ownClaims {
		return w.add(prototype, missing, load.String())
	}

	taken := lo.SliceToMap(kept, func(pod *corev1.Pod) (string, bool) { return pod.Name, true })
	ordinal, templates := 0, []corev1.PersistentVolumeClaim(nil)
	if load.stateful != nil {
		ordinal, templates = int(lo.FromPtr(load.stateful.Spec.Ordinals).Start), load.stateful.Spec.VolumeClaimTemplates
	}
	for ; missing > 0; ordinal++ {
		pod := *prototype
		if pod.Name = load.GetName() + "-" + strconv.Itoa(ordinal); taken[pod.Name] {
			continue
		}
		w.addClaims(&pod, templates)
		if err := w.add(&pod, 1, load.String()); err != nil {
			return err
		}
		missing--
	}
	return nil
}

// dress gives the prototype the labels and the owner that its controller would.
func (w *world) dress(load *workload, pod *corev1.Pod, kept []*corev1.Pod) {
	label := func(key, value string) string {
		if len(kept) > 0 {
			value = cmp.Or(kept[0].Labels[key], value)
		}
		metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
		return value
	}
	owner := metav1.OwnerReference{Kind: load.kind, Name: load.GetName(), Controller: new(true)}
	switch load.kind {
	case "Deployment":
		revision := label(appsv1.DefaultDeploymentUniqueLabelKey, newRevision)
		owner.Kind, owner.Name = "ReplicaSet", load.GetName()+"-"+revision
		set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name}}
		set.Spec.Selector = lo.CoalesceOrEmpty(load.selector.DeepCopy(), &metav1.LabelSelector{})
		metav1.AddLabelToSelector(set.Spec.Selector, appsv1.DefaultDeploymentUniqueLabelKey, revision)
		w.state.Set(set)
	case "StatefulSet":
		label(appsv1.ControllerRevisionHashLabelKey, load.GetName()+"-"+newRevision)
	case "Job", "CronJob":
		label(batchv1.JobNameLabel, load.GetName())
		label("job-name", load.GetName())
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
}

// addClaims makes the claims that a pod's ephemeral volumes and its StatefulSet's templates stand for.
func (w *world) addClaims(pod *corev1.Pod, templates []corev1.PersistentVolumeClaim) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			w.addClaim(pod, pod.Name+"-"+volume.Name, volume.Ephemeral.VolumeClaimTemplate.Spec)
		}
	}
	for _, template := range templates {
		name := template.Name + "-" + pod.Name
		pod.Spec.Volumes = append(lo.Reject(pod.Spec.Volumes, func(v corev1.Volume, _ int) bool { return v.Name == template.Name }),
			corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}})
		w.addClaim(pod, name, template.Spec)
	}
}

func (w *world) addClaim(pod *corev1.Pod, name string, spec corev1.PersistentVolumeClaimSpec) {
	if w.admission.claims[types.NamespacedName{Namespace: pod.Namespace, Name: name}] {
		return
	}
	claim := w.admission.claim(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: spec})
	// Manifests seldom come with their cluster's StorageClasses.
	if len(w.admission.storageClasses) == 0 {
		class := cmp.Or(volumehelper.GetPersistentVolumeClaimClass(claim), "default")
		w.warn("StorageClass %s is not in the input; volumes made from templates are taken to follow their pods to any zone", class)
		claim.Spec.StorageClassName = new(fmt.Sprintf("%s (assumed)", class))
		w.state.Set(&storagev1.StorageClass{
			ObjectMeta:        metav1.ObjectMeta{Name: *claim.Spec.StorageClassName},
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		})
	}
	w.state.Set(claim)
}

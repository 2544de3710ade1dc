package model

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podIndex holds the pod records, and the classes that they share.
type podIndex struct {
	byName   map[types.NamespacedName]*Pod
	byNode   podSets[string] // unbound pods are under ""
	byDaemon podSets[Owner]
	classes  map[string]*sharedClass
}

type sharedClass struct {
	*Class
	users int
}

type podSets[K comparable] map[K]map[*Pod]struct{}

func (s podSets[K]) add(key K, pod *Pod) {
	if s[key] == nil {
		s[key] = map[*Pod]struct{}{}
	}
	s[key][pod] = struct{}{}
}

func (s podSets[K]) remove(key K, pod *Pod) {
	if delete(s[key], pod); len(s[key]) == 0 {
		delete(s, key)
	}
}

func newPodIndex() podIndex {
	return podIndex{
		byName:   map[types.NamespacedName]*Pod{},
		byNode:   podSets[string]{},
		byDaemon: podSets[Owner]{},
		classes:  map[string]*sharedClass{},
	}
}

func (x *podIndex) add(object *corev1.Pod, count int) *Pod {
	class := ClassOf(object)
	shared := x.classes[class.Key]
	if shared == nil {
		shared = &sharedClass{Class: vetted(class)}
		x.classes[class.Key] = shared
	}
	shared.users++
	pod := newPod(object, shared.Class, count)
	x.byNode.add(object.Spec.NodeName, pod)
	if pod.Daemon() {
		x.byDaemon.add(pod.Owner, pod)
	}
	return pod
}

func (x *podIndex) remove(key types.NamespacedName) *Pod {
	pod := x.byName[key]
	if pod == nil {
		return nil
	}
	delete(x.byName, key)
	x.byNode.remove(pod.Object.Spec.NodeName, pod)
	x.byDaemon.remove(pod.Owner, pod)
	shared := x.classes[pod.Class.Key]
	if shared.users--; shared.users == 0 {
		delete(x.classes, pod.Class.Key)
	}
	return pod
}

func (x *podIndex) pending() []*Pod {
	var pods []*Pod
	for pod := range x.byNode[""] {
		if !pod.Daemon() && !pod.Static() && !pod.Terminating() && len(pod.Object.Spec.SchedulingGates) == 0 {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, ComparePods)
	return pods
}

func (x *podIndex) newestOf(daemonSet Owner) *Pod {
	var newest *Pod
	for pod := range x.byDaemon[daemonSet] {
		if newest == nil || cmp.Or(
			pod.Object.CreationTimestamp.Compare(newest.Object.CreationTimestamp.Time),
			cmp.Compare(pod.Object.Name, newest.Object.Name)) > 0 {
			newest = pod
		}
	}
	return newest
}

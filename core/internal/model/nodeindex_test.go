package model_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// anyObject draws from few names and provider IDs, so that objects pair, clash and replace each other.
func anyObject(random *rand.Rand, version int) client.Object {
	name, id := func() string { return fmt.Sprint("name-", random.IntN(5)) }, lo.Ternary(random.IntN(4) == 0, "", fmt.Sprint("id-", random.IntN(4)))
	meta := metav1.ObjectMeta{Name: name(), ResourceVersion: fmt.Sprint(version), CreationTimestamp: metav1.Unix(random.Int64N(4), 0)}
	switch random.IntN(5) {
	case 0:
		return &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{ProviderID: id}}
	case 1:
		return &v1.NodeClaim{ObjectMeta: meta, Status: v1.NodeClaimStatus{ProviderID: id}}
	case 2:
		return &storagev1.CSINode{ObjectMeta: meta}
	}
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", Controller: new(true)}}
	return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: name(), PriorityClassName: meta.ResourceVersion, Priority: new(random.Int32())}}
}

func outline(snap *model.Snapshot) []string {
	return append(lo.Map(snap.Nodes, func(n *model.Node, _ int) string {
		pods := lo.Map(n.Pods, func(pod *model.Pod, _ int) string { return pod.Object.ResourceVersion })
		slices.Sort(pods)
		return fmt.Sprintf("%s %p %p %p %v", n.Name, n.Object, n.Claim, n.CSINode, pods)
	}), snap.Daemons[0].Group.Key)
}

var _ = It("gives the snapshot that a new state would, whatever came, went or changed between snapshots", func() {
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // The input must be repeatable.
	agent := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent"}}
	state, present := model.NewState(cloudprovider.Labels{}), map[string]client.Object{"agent": agent}
	state.Set(agent)
	for version := range 3000 {
		object := anyObject(random, version)
		if key := fmt.Sprintf("%T %s", object, object.GetName()); random.IntN(4) == 0 {
			state.Delete(object)
			delete(present, key)
		} else {
			state.Set(object)
			present[key] = object
		}
		if random.IntN(2) == 0 {
			afresh := model.NewState(cloudprovider.Labels{})
			for _, object := range present {
				afresh.Set(object)
			}
			Expect(outline(state.Snapshot(time.Time{}))).To(Equal(outline(afresh.Snapshot(time.Time{}))))
		}
	}
})

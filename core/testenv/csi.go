package testenv

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"
)

// registerDriver creates the CSINode, and labels the node with the driver's topology key.
func (k *Kubelets) registerDriver(ctx context.Context, node *corev1.Node, limit int32) bool {
	csiNode := &storagev1.CSINode{ObjectMeta: ownedBy(node)}
	zone, key := node.Labels[corev1.LabelTopologyZone], k.options.CSIZoneLabel
	if k.options.CSIDriver != "" {
		driver := storagev1.CSINodeDriver{Name: k.options.CSIDriver, NodeID: node.Name, TopologyKeys: []string{key}}
		if limit > 0 {
			driver.Allocatable = &storagev1.VolumeNodeResources{Count: &limit}
		}
		csiNode.Spec.Drivers = []storagev1.CSINodeDriver{driver}
	}
	return persist(ctx, "registering the CSI driver of "+node.Name, func() error {
		if k.options.CSIDriver != "" && node.Labels[key] != zone {
			patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, key, zone)
			if _, err := k.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		_, err := k.client.StorageV1().CSINodes().Create(ctx, csiNode, metav1.CreateOptions{})
		return ignoreExists(err)
	})
}

func (k *Kubelets) watchClaims(ctx context.Context, factory informers.SharedInformerFactory) error {
	if k.options.CSIDriver == "" {
		return nil
	}
	informer, queue := factory.Core().V1().PersistentVolumeClaims().Informer(), newQueue()
	enqueue := func(object any) { queue.Add(cache.MetaObjectToName(object.(metav1.Object)).String()) }
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }})
	k.work(ctx, queue, 2, func(ctx context.Context, key string) error {
		claim, exists, err := informer.GetStore().GetByKey(key)
		if !exists {
			return err
		}
		return k.provision(ctx, claim.(*corev1.PersistentVolumeClaim))
	})
	return err
}

// provision makes a volume in the zone of the node that the scheduler chose.
func (k *Kubelets) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	nodeName := claim.Annotations[volume.AnnSelectedNode]
	if nodeName == "" || claim.Spec.VolumeName != "" || claim.Annotations[volume.AnnStorageProvisioner] != k.options.CSIDriver {
		return nil
	}
	node, exists, _ := k.nodes.GetByKey(nodeName)
	if !exists {
		return fmt.Errorf("node %s of claim %s is not known", nodeName, claim.Name)
	}
	name := "pvc-" + string(claim.UID)
	inZone := corev1.NodeSelectorRequirement{
		Key: k.options.CSIZoneLabel, Operator: corev1.NodeSelectorOpIn,
		Values: []string{node.(*corev1.Node).Labels[corev1.LabelTopologyZone]},
	}
	_, err := k.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: k.options.CSIDriver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               claim.Spec.Resources.Requests,
			AccessModes:            claim.Spec.AccessModes,
			VolumeMode:             claim.Spec.VolumeMode,
			StorageClassName:       volume.GetPersistentVolumeClaimClass(claim),
			ClaimRef:               &corev1.ObjectReference{Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: k.options.CSIDriver, VolumeHandle: name}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
			}},
		},
	}, metav1.CreateOptions{})
	return ignoreExists(err)
}

func ignoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

package termination

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
)

// attachmentsByNode is named so as not to clash with an index that a provider adds.
const attachmentsByNode = "dovetail.nodeName"

func indexAttachments(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &storagev1.VolumeAttachment{}, attachmentsByNode, func(object client.Object) []string {
		return []string{object.(*storagev1.VolumeAttachment).Spec.NodeName}
	})
}

// awaitVolumes returns when to look again, or 0 once the node's volumes have detached or
// its deadline has passed. A volume that is still attached when its instance ends takes
// minutes to become usable elsewhere.
func (c *Controller) awaitVolumes(ctx context.Context, node *corev1.Node, claim *v1.NodeClaim, deadline time.Time) (time.Duration, error) {
	volumes, err := c.attachedVolumes(ctx, node)
	if err != nil {
		return 0, fmt.Errorf("finding the node's volumes: %w", err)
	}
	if len(volumes) == 0 {
		return 0, c.setCondition(ctx, claim, v1.ConditionVolumesDetached, metav1.ConditionTrue, "", "")
	}
	message := "Awaiting the detachment of " + strings.Join(volumes, ", ")
	if !deadline.IsZero() && time.Now().After(deadline) {
		return 0, c.setCondition(ctx, claim, v1.ConditionVolumesDetached, metav1.ConditionFalse, "TerminationGracePeriodElapsed", message)
	}
	c.Events.Publish(node, events.Event{Reason: "AwaitingVolumeDetachment", Message: message})
	return drainPoll, c.setCondition(ctx, claim, v1.ConditionVolumesDetached, metav1.ConditionUnknown, "AwaitingVolumeDetachment", message)
}

// attachedVolumes leaves out those of pods that no drain moves, which would never detach.
func (c *Controller) attachedVolumes(ctx context.Context, node *corev1.Node) ([]string, error) {
	var attachments storagev1.VolumeAttachmentList
	if err := c.Client.List(ctx, &attachments, client.MatchingFields{attachmentsByNode: node.Name}); err != nil {
		return nil, err
	}
	volumes := sets.New[string]()
	for i := range attachments.Items {
		if name := attachments.Items[i].Spec.Source.PersistentVolumeName; name != nil {
			volumes.Insert(*name)
		}
	}
	for _, pod := range c.Cluster.PodsOn(node.Name) {
		if len(volumes) == 0 || lifecycle.Drainable(pod, time.Now()) {
			continue
		}
		for _, name := range volumeClaimsOf(pod) {
			var volumeClaim corev1.PersistentVolumeClaim
			if err := c.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &volumeClaim); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			volumes.Delete(volumeClaim.Spec.VolumeName)
		}
	}
	return sets.List(volumes), nil
}

func volumeClaimsOf(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			names = append(names, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return names
}

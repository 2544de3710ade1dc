package move

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/conditions"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// A move marks its members: each NodeClaim has the record, each old one the DisruptionReason
// condition, and each old node the taint. All of these writes are safe to repeat.

// mark taints the old nodes and says why on their NodeClaims.
func (d *Driver) mark(ctx context.Context, m *Move) error {
	c := d.config.Cluster
	for _, node := range m.Old {
		taintErr := c.EditNode(ctx, node.Object, func(node *corev1.Node) { addTaint(node, model.DisruptedTaint) })
		_, err := c.EditNodeClaimStatus(ctx, node.Claim, func(claim *v1.NodeClaim) {
			conditions.OfClaim(claim).Put(v1.ConditionDisruptionReason, metav1.ConditionTrue, m.Cause.Label(), "move "+m.ID)
		})
		if err := errors.Join(taintErr, err); err != nil {
			return fmt.Errorf("marking Node %s: %w", node.Name, err)
		}
	}
	d.memory.progressOf(m.ID).TaintedAt = c.Now()
	return nil
}

// record writes the step on those of the members that still have the move's record.
func (d *Driver) record(ctx context.Context, id string, next Enter, members []*model.Node) error {
	for _, node := range members {
		err := d.config.Cluster.EditNodeClaim(ctx, node.Claim, func(claim *v1.NodeClaim) {
			if record, found := Of(claim); found && record.ID == id {
				record.Step, record.Deadline = next.Step, next.Deadline
				record.Put(claim)
			}
		})
		if err != nil {
			return fmt.Errorf("recording step %s on NodeClaim %s: %w", next.Step, node.Claim.Name, err)
		}
	}
	return nil
}

// forget takes the nodes out of their move. ClearLeftovers then withdraws their other marks.
func (d *Driver) forget(ctx context.Context, nodes ...*model.Node) error {
	var errs []error
	for _, node := range nodes {
		err := d.config.Cluster.EditNodeClaim(ctx, node.Claim, func(claim *v1.NodeClaim) { delete(claim.Annotations, Annotation) })
		if !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// isLeftover reports whether a node that is in no move has a mark of one, or a pod that one released.
func isLeftover(node *model.Node) bool {
	if node.Claim == nil || node.Claim.UID == "" || node.Deleting {
		return false
	}
	if _, moving := Of(node.Claim); moving {
		return false
	}
	return hasTaint(node.Object, model.DisruptedTaint) || metav1.HasAnnotation(node.Claim.ObjectMeta, Annotation) ||
		meta.FindStatusCondition(node.Claim.Status.Conditions, v1.ConditionDisruptionReason) != nil || node.Surging
}

// unmark withdraws every mark and restores released pods, unless the node turns out to be deleting.
func (d *Driver) unmark(ctx context.Context, node *model.Node) error {
	c := d.config.Cluster
	claim, err := c.EditNodeClaimStatus(ctx, node.Claim, func(claim *v1.NodeClaim) {
		if claim.DeletionTimestamp == nil {
			conditions.OfClaim(claim).Clear(v1.ConditionDisruptionReason)
		}
	})
	if err != nil || claim.DeletionTimestamp != nil {
		return err
	}
	errs := []error{d.forget(ctx, &model.Node{Claim: claim})}
	for _, pod := range node.Pods {
		errs = append(errs, d.config.Evictor.Restore(ctx, pod.Object))
	}
	if node.Object != nil {
		errs = append(errs, c.EditNode(ctx, node.Object, func(node *corev1.Node) {
			if node.DeletionTimestamp == nil {
				removeTaint(node, model.DisruptedTaint)
			}
		}))
	}
	return errors.Join(errs...)
}

func hasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return node != nil && model.HasTaint(node.Spec.Taints, taint)
}

func addTaint(node *corev1.Node, taint corev1.Taint) {
	if !hasTaint(node, taint) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func removeTaint(node *corev1.Node, taint corev1.Taint) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

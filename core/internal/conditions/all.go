package conditions

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// All returns the conditions of a node, NodeClaim, pool or class, and none for anything else.
func All(object client.Object) []metav1.Condition {
	switch o := object.(type) {
	case *v1.NodeClaim:
		return o.Status.Conditions
	case *v1.NodePool:
		return o.Status.Conditions
	case cloudprovider.NodeClass:
		return o.StatusConditions()
	case *corev1.Node:
		return lo.Map(o.Status.Conditions, func(c corev1.NodeCondition, _ int) metav1.Condition {
			return metav1.Condition{
				Type: string(c.Type), Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
			}
		})
	}
	return nil
}

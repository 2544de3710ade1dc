package plantest

import (
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Bought returns an on-demand node in zone a, of a type named as in Catalog. The pool may be "".
// more has further labels, as keys and values in turn; an empty value removes a label.
func Bought(name, pool, instanceType string, more ...string) *corev1.Node {
	node := Node(name, "a", lo.Must(strconv.Atoi(instanceType[1:])))
	node.Spec.ProviderID = name
	given := []string{v1.LabelNodePool, pool, corev1.LabelInstanceTypeStable, instanceType, v1.LabelCapacityType, v1.CapacityTypeOnDemand}
	for _, label := range lo.Chunk(append(given, more...), 2) {
		node.Labels[label[0]] = label[1]
	}
	node.Labels = lo.OmitByValues(node.Labels, []string{""})
	return node
}

// ClaimOf returns the initialized NodeClaim of a node.
func ClaimOf(node *corev1.Node) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: types.UID(node.Name), Labels: lo.Assign(node.Labels)}}
	claim.Status.ProviderID, claim.Status.NodeName = node.Spec.ProviderID, node.Name
	claim.Status.Conditions = []metav1.Condition{{Type: v1.ConditionInitialized, Status: metav1.ConditionTrue}}
	return claim
}

// Unlaunched returns a NodeClaim that may become any of the instance types.
func Unlaunched(name, pool string, instanceTypes ...string) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelNodePool: pool}}}
	claim.Spec.Requirements = []v1.Requirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: instanceTypes}}
	return claim
}

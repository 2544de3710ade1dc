// Package v1 holds the karpenter.sh/v1 resources, NodePool and NodeClaim, and the labels,
// annotations, taints and conditions that go with them.
//
// An empty list or map is written back as empty and an absent one as absent, because the
// two can mean different things: absent budgets are defaulted, empty ones are not.
//
// +kubebuilder:object:generate=true
// +groupName=karpenter.sh
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group, and the domain of the package's labels, annotations and taints.
const Group = "karpenter.sh"

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1"}

// AddToScheme registers NodePool, NodeClaim and their lists.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &NodePool{}, &NodePoolList{}, &NodeClaim{}, &NodeClaimList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

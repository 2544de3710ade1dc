package plantest

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Deployment makes pods as Pods does.
func Deployment(name string, replicas int32, requests, spec string) *appsv1.Deployment {
	like := DaemonSet(name, requests, spec)
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: like.ObjectMeta,
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: like.Spec.Template.Labels}, Template: like.Spec.Template},
	}
}

// PDB selects the pods labelled app=name. spec has further fields of its spec.
func PDB(name, spec string) *policyv1.PodDisruptionBudget {
	return Decode[policyv1.PodDisruptionBudget](fmt.Sprintf(
		"{kind: PodDisruptionBudget, metadata: {namespace: default, name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}, %s}}", name, spec))
}

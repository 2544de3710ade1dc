package provider

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

var _ cloudprovider.Repairer = (*provider)(nil)

// RepairPolicies lists the kubelet's own condition, and those of EKS's node monitoring agent.
func (*provider) RepairPolicies() []cloudprovider.RepairPolicy {
	const patience = 30 * time.Minute
	return []cloudprovider.RepairPolicy{
		{Condition: corev1.NodeReady, Status: corev1.ConditionFalse, After: patience},
		{Condition: corev1.NodeReady, Status: corev1.ConditionUnknown, After: patience},
		{Condition: "StorageReady", Status: corev1.ConditionFalse, After: patience},
		{Condition: "NetworkingReady", Status: corev1.ConditionFalse, After: patience},
		{Condition: "KernelReady", Status: corev1.ConditionFalse, After: patience},
		{Condition: "ContainerRuntimeReady", Status: corev1.ConditionFalse, After: patience},
		{Condition: "AcceleratedHardwareReady", Status: corev1.ConditionFalse, After: 10 * time.Minute},
	}
}

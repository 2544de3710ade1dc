# The templates and values are links to those of the dovetail chart.
apiVersion: v2
name: dovetail-azure
description: An experimental Kubernetes node autoscaler for AKS that packs pods by price.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaler, azure, karpenter, nodes]

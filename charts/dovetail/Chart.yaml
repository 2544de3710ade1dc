apiVersion: v2
name: dovetail
description: A Kubernetes node autoscaler for AWS that packs pods by price, and takes Karpenter's values.
type: application
version: 0.2.0
# The Makefile reads the version of a release from here. A test holds the other charts to it.
appVersion: 0.2.0
# "-0" admits the versions that EKS reports, such as 1.34.1-eks-abcdef.
kubeVersion: ">=1.30.0-0"
keywords: [autoscaler, aws, karpenter, nodes]

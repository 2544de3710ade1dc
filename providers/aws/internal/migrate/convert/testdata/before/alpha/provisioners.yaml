# The fleet of the shop.
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata:
  name: shop
spec:
  # Keep in step with the quota.
  limits:
    resources:
      cpu: 1000   # cores
  labels:
    team: 'shop'
  requirements:
  # Spot is fine here.
  - key: karpenter.sh/capacity-type
    operator: In
    values: ["spot", "on-demand"]

  providerRef:
    name: shared
  ttlSecondsAfterEmpty: 30  # half a minute
  ttlSecondsUntilExpired: 604800
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata:
  name: dense
spec:
  annotations:
    karpenter.sh/do-not-consolidate: "true"
  # Small pods only.
  kubeletConfiguration:
    containerRuntime: containerd
    maxPods: 200 # prefix delegation
    kubeReserved: {cpu: 1, memory: 2Gi}
  providerRef: {name: shared}
  weight: 10
---
apiVersion:   v1
kind:   Namespace
metadata: {name:   shop}   # untouched
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata:
  name: inline
spec:
  consolidation:
    enabled: true # cheaper
  taints:
    - {key: gpu, effect: NoSchedule}
  provider:
    amiFamily: Ubuntu
    amiSelector:
      aws::name: ubuntu-eks/*
    subnetSelector:
      aws-ids: subnet-0a, subnet-0b
    securityGroupSelector:
      Name: nodes

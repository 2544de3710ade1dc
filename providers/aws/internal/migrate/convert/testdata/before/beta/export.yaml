apiVersion: v1
items:
- apiVersion: karpenter.sh/v1beta1
  kind: NodeClaim
  metadata:
    labels:
      karpenter.sh/nodepool: general
    name: general-x7k2p
  spec:
    kubelet:
      maxPods: 58
    nodeClassRef:
      name: default
    requirements: []
  status:
    conditions:
    - lastTransitionTime: "2024-05-01T10:00:00Z"
      severity: Warning
      status: "True"
      type: Empty
    - lastTransitionTime: "2024-05-01T09:00:00Z"
      status: "True"
      type: Launched
- apiVersion: karpenter.sh/v1alpha5
  kind: Machine
  metadata:
    labels:
      karpenter.sh/provisioner-name: shop
    name: shop-b4n9q
    uid: 5b1f0f0e-55c8-4c5e-8f55-0c8d0a3c2a11
  spec:
    machineTemplateRef:
      name: shared
  status:
    conditions:
    - lastTransitionTime: "2023-05-01T09:00:00Z"
      status: "True"
      type: MachineLaunched
kind: List

apiVersion: v1
items:
- apiVersion: karpenter.sh/v1
  kind: NodeClaim
  metadata:
    labels:
      karpenter.sh/nodepool: general
    name: general-x7k2p
  spec:
    nodeClassRef:
      name: default
      group: karpenter.k8s.aws
      kind: EC2NodeClass
    requirements: []
    expireAfter: 168h
  status:
    conditions:
    - lastTransitionTime: "2024-05-01T09:00:00Z"
      status: "True"
      type: Launched
- apiVersion: karpenter.sh/v1
  kind: NodeClaim
  metadata:
    labels:
      karpenter.sh/nodepool: shop
    name: shop-b4n9q
  spec:
    nodeClassRef:
      name: shared
      group: karpenter.k8s.aws
      kind: EC2NodeClass
    requirements: []
    expireAfter: 604800s
  status:
    conditions:
    - lastTransitionTime: "2023-05-01T09:00:00Z"
      status: "True"
      type: Launched
kind: List

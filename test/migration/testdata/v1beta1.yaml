apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata: {name: default}
spec:
  amiFamily: AL2023
  role: node
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: demo}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: demo}}]
---
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: api}
spec:
  disruption: {consolidationPolicy: WhenUnderutilized, expireAfter: 2000h, budgets: [{nodes: 100%}]}
  template:
    spec:
      nodeClassRef: {name: default}
      kubelet: {maxPods: 20}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m6i.large]}
---
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: batch}
spec:
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1m, expireAfter: Never, budgets: [{nodes: 100%}]}
  template:
    spec:
      nodeClassRef: {apiVersion: karpenter.k8s.aws/v1beta1, kind: EC2NodeClass, name: default}
      kubelet: {maxPods: 25}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m6i.large]}

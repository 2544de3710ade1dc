apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
    name: general
spec:
    template:
        spec:
            requirements: &linux
                - {key: kubernetes.io/os, operator: In, values: [linux]}
            nodeClassRef:
                group: karpenter.k8s.aws
                kind: EC2NodeClass
                name: default
            # A week.
            expireAfter: 168h
    # As the CNI allows.
    disruption:
        consolidationPolicy: "WhenEmptyOrUnderutilized"
        consolidateAfter: 0s
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: frozen}
spec:
  template: {spec: {requirements: [], nodeClassRef: {name: default, group: karpenter.k8s.aws, kind: EC2NodeClass}, expireAfter: Never}}
  disruption: {consolidateAfter: Never, consolidationPolicy: WhenEmptyOrUnderutilized}

apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
    name: general
spec:
    template:
        spec:
            requirements: &linux
                - {key: kubernetes.io/os, operator: In, values: [linux]}
            nodeClassRef:
                apiVersion: karpenter.k8s.aws/v1beta1
                kind: EC2NodeClass
                name: default
            kubelet:
                # As the CNI allows.
                maxPods: 58
    disruption:
        consolidationPolicy: "WhenUnderutilized"
        # A week.
        expireAfter: 168h
---
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: frozen}
spec:
  template: {spec: {requirements: [], nodeClassRef: {name: default}, kubelet: {maxPods: 58}, resources: {}}}
  disruption: {consolidateAfter: Never, expireAfter: Never}

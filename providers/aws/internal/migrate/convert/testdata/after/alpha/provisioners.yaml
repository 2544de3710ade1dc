# The fleet of the shop.
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: shop
spec:
  # Keep in step with the quota.
  limits:
    cpu: 1000   # cores
  template:
    metadata:
      labels:
        team: 'shop'
    spec:
      requirements:
      # Spot is fine here.
      - key: karpenter.sh/capacity-type
        operator: In
        values: ["spot", "on-demand"]
      - key: kubernetes.io/os
        operator: In
        values: [linux]
      - key: kubernetes.io/arch
        operator: In
        values: [amd64]
      - key: karpenter.k8s.aws/instance-category
        operator: In
        values: [c, m, r]
      - key: karpenter.k8s.aws/instance-generation
        operator: Gt
        values: ["2"]

      nodeClassRef:
        name: shared
        group: karpenter.k8s.aws
        kind: EC2NodeClass
      expireAfter: 604800s
  disruption:
    consolidateAfter: 30s  # half a minute
    consolidationPolicy: WhenEmpty
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: dense
spec:
  template:
    metadata:
      annotations:
        karpenter.sh/do-not-disrupt: "true"
    spec:
      requirements:
        - key: kubernetes.io/os
          operator: In
          values: [linux]
        - key: kubernetes.io/arch
          operator: In
          values: [amd64]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [on-demand]
        - key: karpenter.k8s.aws/instance-category
          operator: In
          values: [c, m, r]
        - key: karpenter.k8s.aws/instance-generation
          operator: Gt
          values: ["2"]
      nodeClassRef: {name: shared-dense, group: karpenter.k8s.aws, kind: EC2NodeClass}
      expireAfter: Never
  weight: 10
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: Never
---
apiVersion:   v1
kind:   Namespace
metadata: {name:   shop}   # untouched
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: inline
spec:
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized # cheaper
    consolidateAfter: 0s
  template:
    spec:
      taints:
        - {key: gpu, effect: NoSchedule}
      requirements:
        - key: kubernetes.io/os
          operator: In
          values: [linux]
        - key: kubernetes.io/arch
          operator: In
          values: [amd64]
        - key: karpenter.sh/capacity-type
          operator: In
          values: [on-demand]
        - key: karpenter.k8s.aws/instance-category
          operator: In
          values: [c, m, r]
        - key: karpenter.k8s.aws/instance-generation
          operator: Gt
          values: ["2"]
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: inline
      expireAfter: Never
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: inline
spec:
  amiFamily: AL2
  amiSelectorTerms:
    - name: "ubuntu-eks/*"
      owner: self
    - name: "ubuntu-eks/*"
      owner: amazon
  subnetSelectorTerms:
    - id: subnet-0a
    - id: subnet-0b
  securityGroupSelectorTerms:
    - tags:
        Name: nodes
  instanceProfile: nodes
  tags:
    owner: platform
  blockDeviceMappings:
    - deviceName: /dev/sda1
      rootVolume: true
      ebs:
        volumeSize: 20Gi
        volumeType: gp3
        encrypted: true
  metadataOptions:
    httpPutResponseHopLimit: 2
    httpTokens: required
    httpProtocolIPv6: disabled

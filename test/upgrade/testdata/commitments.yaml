# One of each kind that the last release knew. The first covers the pool `tuned`.
version: 1
commitments:
  - name: zonal
    requirements:
      - {key: node.kubernetes.io/instance-type, operator: In, values: [r6i.large]}
    nodes: 4
    hourlyCost: 0.32
  - name: regional
    requirements:
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [i4i]}
    cpu: 64
    hourlyCost: 1.92
  - name: savings-plan
    requirements:
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [x2idn]}
    hourlyCost: 3
    discount: 34%
    expires: 2099-03-01T00:00:00Z

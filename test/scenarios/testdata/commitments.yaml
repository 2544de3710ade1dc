version: 1
commitments:
  - name: zonal
    requirements:
      - {key: node.kubernetes.io/instance-type, operator: In, values: [r5.xlarge]}
      - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}
    nodes: 2
    hourlyCost: 0.3
  - name: regional
    requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}]
    cpu: 16
    hourlyCost: 0.48
  - {name: savings-plan, hourlyCost: 0.6, discount: 27%, expires: 2028-03-01T00:00:00Z}
  - {name: lapsed, hourlyCost: 5, discount: 40%, expires: 2026-03-01T00:00:00Z}

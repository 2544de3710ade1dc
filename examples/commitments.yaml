# One cluster's share of each kind of AWS commitment, in the order in which AWS applies them.
# This is not a manifest. Name it with --commitments, or put its list in the Helm value
# dovetail.commitments:
#
#   dovetail plan -f examples/general.yaml --commitments examples/commitments.yaml
version: 1
commitments:
  # Zonal Reserved Instances: 1 r6i.2xlarge in one zone.
  - name: zonal
    requirements:
      - {key: node.kubernetes.io/instance-type, operator: In, values: [r6i.2xlarge]}
      - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}
    nodes: 1
    hourlyCost: 0.33
  # Regional, size-flexible Reserved Instances: 4 m5.2xlarge, as any sizes of m5.
  - name: regional
    requirements:
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}
      - {key: kubernetes.io/os, operator: In, values: [linux]}
    cpu: 32
    hourlyCost: 0.96
  # An EC2 Instance Savings Plan: one family.
  - name: c6i-plan
    requirements:
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}
    hourlyCost: 0.45
    discount: 34%
  # A Compute Savings Plan: any type.
  - name: compute-plan
    hourlyCost: 0.4
    discount: 27%
    # Any commitment may say when it ends:
    # expires: 2030-03-01T00:00:00Z

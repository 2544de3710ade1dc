replicas: 2
logEncoding: console
settings:
  aws:
    # Must match EKS.
    clusterName: demo
    defaultInstanceProfile: nodes
    interruptionQueueName: "demo"
    tags:
      owner: platform
  featureGates:
    driftEnabled: true
controller:
  logLevel: debug
  env:
    - name: LEADER_ELECT
      value: "false"

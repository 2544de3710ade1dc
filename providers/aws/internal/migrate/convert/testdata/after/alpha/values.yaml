replicas: 2
settings:
  aws:
    defaultInstanceProfile: nodes
    tags:
      owner: platform
  # Must match EKS.
  clusterName: demo
  interruptionQueue: "demo"
controller:
  env:
    - name: DISABLE_LEADER_ELECTION
      value: "true"
logLevel: debug

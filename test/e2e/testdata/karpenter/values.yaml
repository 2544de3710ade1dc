replicas: 0
controller:
  image: {repository: registry.example/karpenter/controller, tag: 1.8.0}

# What the sandbox starts with.
apiVersion: sim.dovetail.sh/v1alpha1
kind: SimNodeClass
metadata: {name: default}
spec: {image: base}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      nodeClassRef: {group: sim.dovetail.sh, kind: SimNodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [leased, borrowed]}
        - {key: sim.dovetail.sh/cores, operator: Lt, values: ["17"]}
  disruption: {consolidateAfter: 10s}
  limits: {cpu: 500}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sim-market, namespace: kube-system}
data:
  rules: |
    # - {selector: karpenter.sh/capacity-type=borrowed, soldOut: true}
    # - {selector: sim.dovetail.sh/shape=pine, priceFactor: 3}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 0
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 600m, memory: 1Gi}

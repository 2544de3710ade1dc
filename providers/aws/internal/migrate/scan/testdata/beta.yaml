apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system}
spec:
  selector: {matchLabels: {app: karpenter}}
  template:
    metadata: {labels: {app: karpenter}}
    spec:
      containers:
        - {name: controller, image: "mirror.example:5000/karpenter/controller:v0.34.2@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
---
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata: {name: general}
spec:
  disruption:
    consolidationPolicy: WhenUnderutilized
    budgets: [{nodes: 10%}]
  template:
    spec:
      nodeClassRef: {name: general}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: Exists, minValues: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: trainer
  namespace: default
  annotations: {karpenter.sh/do-not-evict: "true"}
spec:
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
  containers: [{name: main, image: trainer}]

# A pool for AKS that prefers spot, and a service to plan with it.
apiVersion: karpenter.azure.com/v1beta1
kind: AKSNodeClass
metadata:
  name: default
spec:
  maxPods: 110
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - {key: karpenter.azure.com/sku-family, operator: In, values: [D, E, F]}
  disruption:
    consolidateAfter: 10s
  limits:
    cpu: 100
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      tolerations:
        - {key: kubernetes.azure.com/scalesetpriority, value: spot, effect: NoSchedule}
      containers:
        - name: web
          image: nginx
          resources:
            requests: {cpu: "1", memory: 2Gi}

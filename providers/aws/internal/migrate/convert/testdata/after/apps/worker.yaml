apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata:
      labels: {app: worker}
      annotations:
        # karpenter.sh/do-not-evict keeps jobs from being cut short.
        karpenter.sh/do-not-disrupt: "true"
    spec:
      nodeSelector: {"karpenter.sh/nodepool": shop}
      tolerations:
        - key: karpenter.sh/disrupted
          effect: NoSchedule
      containers: [{name: main, image: pause}]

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
        karpenter.sh/do-not-evict: "true"
        karpenter.sh/do-not-disrupt: "true"
    spec:
      nodeSelector: {"karpenter.sh/provisioner-name": shop}
      tolerations:
        - key: karpenter.sh/disruption
          value: disrupting
          effect: NoSchedule
      containers: [{name: main, image: pause}]

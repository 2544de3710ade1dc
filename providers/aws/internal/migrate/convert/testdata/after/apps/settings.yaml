apiVersion: v1
kind: ConfigMap
metadata:
  name: karpenter-global-settings
data:
  "CLUSTER_NAME": "demo"
  BATCH_MAX_DURATION: 10s

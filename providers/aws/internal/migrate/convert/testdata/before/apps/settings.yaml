apiVersion: v1
kind: ConfigMap
metadata:
  name: karpenter-global-settings
data:
  "aws.clusterName": "demo"
  aws.enablePodENI: "false"
  batchMaxDuration: 10s

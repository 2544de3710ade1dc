# The objects of trial.md. envsubst fills in the name of the cluster.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: trial}
spec:
  role: DovetailNodeRole-$CLUSTER
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: $CLUSTER}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: $CLUSTER}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: trial}
spec:
  limits: {cpu: 32}
  disruption: {consolidateAfter: 30s}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: trial}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: trial}
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources: {requests: {cpu: 500m, memory: 512Mi}}

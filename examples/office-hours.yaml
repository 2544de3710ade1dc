# A NodePool whose pods are not moved from 09:00 to 18:00 on working days in Berlin. Empty nodes
# still go. Budgets do not hold back interruptions, and only slow expiry.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: office-hours
spec:
  # Replace the role and the tag values with your cluster's.
  role: KarpenterNodeRole-demo
  amiSelectorTerms:
    # Pinned, so that a new image replaces nodes only when you edit this. Take the current
    # release from https://github.com/awslabs/amazon-eks-ami/releases.
    - alias: al2023@v20260701
  subnetSelectorTerms:
    - tags: {karpenter.sh/discovery: demo}
  securityGroupSelectorTerms:
    - tags: {karpenter.sh/discovery: demo}
  # The disk holds images, logs and emptyDir volumes.
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs: {volumeSize: 50Gi, volumeType: gp3, encrypted: true}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: office-hours
  annotations:
    # Without this, schedules are in UTC.
    dovetail.sh/budget-time-zone: Europe/Berlin
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: office-hours}
      # No node outlives 30 days, whatever protects its pods.
      expireAfter: 720h
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
  limits:
    cpu: 200
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 5m
    # The strictest of the budgets that are active applies.
    budgets:
      - nodes: 20%
      - nodes: "0"
        reasons: [Drifted, Underutilized]
        schedule: 0 9 * * mon-fri
        duration: 9h
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: intranet
spec:
  replicas: 4
  selector:
    matchLabels: {app: intranet}
  template:
    metadata:
      labels: {app: intranet}
    spec:
      containers:
        - name: main
          image: nginx:1.27
          resources:
            requests: {cpu: 1, memory: 2Gi}
          readinessProbe:
            httpGet: {path: /, port: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: intranet
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: intranet}

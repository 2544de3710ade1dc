# A NodePool that may launch anything but burstable and flex types. They are the cheapest for small
# pods, but are not built to run at full CPU all day.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: steady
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
  name: steady
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: steady}
      # No node outlives 30 days, whatever protects its pods.
      expireAfter: 720h
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.k8s.aws/instance-category, operator: NotIn, values: [t]}
        - {key: karpenter.k8s.aws/instance-capability-flex, operator: In, values: ["false"]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
  limits:
    cpu: 200
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: encoder
spec:
  replicas: 3
  selector:
    matchLabels: {app: encoder}
  template:
    metadata:
      labels: {app: encoder}
    spec:
      containers:
        - name: main
          image: nginx:1.27
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          readinessProbe:
            httpGet: {path: /, port: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: encoder
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: encoder}

# A NodePool of ARM nodes. Its taint keeps out pods whose images are not built for ARM; those
# that tolerate it go there whenever that is cheaper.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: arm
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
  name: arm
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: arm}
      # No node outlives 30 days, whatever protects its pods.
      expireAfter: 720h
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: kubernetes.io/arch, operator: In, values: [arm64]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
      taints:
        - {key: example.com/arm, effect: NoSchedule}
  limits:
    cpu: 200
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 20
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: main
          image: nginx:1.27
          resources:
            requests: {cpu: 750m, memory: 1Gi}
          readinessProbe:
            httpGet: {path: /, port: 80}
      tolerations:
        - {key: example.com/arm, operator: Exists}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: api}

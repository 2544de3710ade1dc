# A service with room kept for more of its pods, so that they start without waiting for a node.
# It needs the feature gate CapacityBuffer: the Helm value settings.featureGates.capacityBuffer,
# or on the local cluster, make up FLAGS=--feature-gates=CapacityBuffer=true.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: peaks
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
  name: peaks
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: peaks}
      # No node outlives 30 days, whatever protects its pods.
      expireAfter: 720h
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
  limits:
    cpu: 200
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 10
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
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
  name: checkout
spec:
  maxUnavailable: 20%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: checkout}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata:
  name: checkout
  annotations:
    # Room for 20 pods on working days. The window opens before the peak, so that nodes can boot.
    dovetail.sh/replicas-schedule: |
      - {schedule: "30 7 * * mon-fri", duration: 10h, replicas: 20, timeZone: Europe/Berlin}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: checkout}
  # Room for 4 at other times.
  replicas: 4

# A service that keeps answering while its nodes are drained. It needs the AWS Load Balancer
# Controller. Each wait outlasts the one before:
#
#   deregistration 30 s < preStop 45 s < the pod's grace 75 s < the node's wait 90 s
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: serving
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
  name: serving
spec:
  template:
    metadata:
      annotations:
        # The instance runs this long after its node is taken out of load balancers, for the
        # sake of those that target instances and not pods.
        dovetail.sh/load-balancer-wait: 90s
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: serving}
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
apiVersion: v1
kind: Namespace
metadata:
  name: storefront
  labels:
    # A new pod is Ready, and so counts for the budget below, only once the balancer sends it traffic.
    elbv2.k8s.aws/pod-readiness-gate-inject: enabled
---
apiVersion: v1
kind: Service
metadata:
  name: storefront
  namespace: storefront
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
    service.beta.kubernetes.io/aws-load-balancer-target-group-attributes: deregistration_delay.timeout_seconds=30
spec:
  type: LoadBalancer
  loadBalancerClass: service.k8s.aws/nlb
  selector: {app: storefront}
  ports:
    - {port: 80, targetPort: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: storefront
  namespace: storefront
spec:
  maxUnavailable: 1
  # A pod that never became ready does not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: storefront}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: storefront
spec:
  replicas: 6
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: main
          image: nginx:1.27
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          readinessProbe:
            httpGet: {path: /, port: 80}
          lifecycle:
            # Keep serving until the balancer has let go.
            preStop:
              sleep: {seconds: 45}
      terminationGracePeriodSeconds: 75
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: storefront}

# A NodePool for batch work only, and a Job that runs there. No running pod is moved to save money.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: batch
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
  # Jobs pull many images, and write scratch files.
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs: {volumeSize: 100Gi, volumeType: gp3, encrypted: true}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: batch
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: batch}
      # Expiry ends running pods, so keep this well above your longest job.
      expireAfter: 720h
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
      taints:
        - {key: example.com/batch, effect: NoSchedule}
  limits:
    cpu: 200
  disruption:
    consolidationPolicy: WhenEmpty
    # The usual gap between jobs, so that the next one finds a warm node.
    consolidateAfter: 2m
    budgets:
      - nodes: 10%
        reasons: [Drifted, Underutilized]
      # Empty nodes may all go at once.
      - nodes: 100%
        reasons: [Empty]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: render
spec:
  completions: 24
  parallelism: 12
  backoffLimit: 3
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {app: render}
      annotations:
        # Only the local cluster reads this. It runs no containers, and ends the pod after this long.
        bench/run-seconds: "60"
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: 2, memory: 4Gi}
      # The toleration lets the pods onto the batch nodes, and the selector keeps them off all others.
      tolerations:
        - {key: example.com/batch, operator: Exists}
      nodeSelector: {karpenter.sh/nodepool: batch}

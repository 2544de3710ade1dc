apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: shop
  region: us-east-1
  tags: {owner: platform}
vpc:
  subnets:
    private:
      us-east-1a: {id: subnet-0a}
      us-east-1b: {id: subnet-0b}
managedNodeGroups:
  - name: Web_Servers
    instanceTypes: [m5.xlarge, m5a.xlarge]
    minSize: 2
    maxSize: 20
    privateNetworking: true
    amiFamily: AmazonLinux2023
    releaseVersion: 1.33.0-20250620
    volumeSize: 100
    volumeEncrypted: true
    maxPodsPerNode: 58
    labels: {team: web, tier: "1"}
    taints:
      - {key: dedicated, value: web, effect: NoSchedule}
      - {key: node.cilium.io/agent-not-ready, value: "true", effect: NoExecute}
    iam:
      instanceRoleARN: arn:aws:iam::111122223333:role/eks/web-nodes
      withAddonPolicies: {autoScaler: true, ebs: true, efs: false}
    ssh: {allow: true, publicKeyName: ops}
    tags:
      cost-centre: "42"
      k8s.io/cluster-autoscaler/enabled: "true"
  - name: arm
    spot: true
    instanceSelector: {vCPUs: 4, memory: 16GiB, cpuArchitecture: arm64}
    amiFamily: Bottlerocket
    minSize: 0
    maxSize: 5
nodeGroups:
  - name: batch
    minSize: 0
    maxSize: 50
    privateNetworking: true
    availabilityZones: [us-east-1a]
    instancesDistribution:
      instanceTypes: [c5.2xlarge, c5d.2xlarge]
      onDemandBaseCapacity: 0
      onDemandPercentageAboveBaseCapacity: 0
      maxPrice: 0.2
    taints:
      batch: "true:NoSchedule"
    kubeletExtraConfig:
      kubeReserved: {cpu: 300m}
      featureGates: {RotateKubeletServerCertificate: true}
    preBootstrapCommands: [sysctl -w vm.max_map_count=262144]
    tags:
      k8s.io/cluster-autoscaler/node-template/label/workload: batch
      k8s.io/cluster-autoscaler/node-template/taint/batch: "true:NoSchedule"

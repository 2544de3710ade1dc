apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: shared
spec:
  # two zones
  subnetSelectorTerms:
    - tags:
        Name: private-a
    - tags:
        Name: private-b
  # Made by Terraform.
  securityGroupSelectorTerms:
    - tags:
        karpenter.sh/discovery: "demo" # the cluster's name
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs:
        volumeSize: 50Gi
  userData: |
    #!/bin/bash
    echo hello

    # the end
  instanceProfile: nodes
  tags:
    owner: platform
  amiSelectorTerms:
    - alias: al2@latest
  metadataOptions:
    httpPutResponseHopLimit: 2
    httpTokens: required
    httpProtocolIPv6: disabled
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: shared-dense
spec:
  subnetSelectorTerms:
    - tags:
        Name: private-a
    - tags:
        Name: private-b
  # Made by Terraform.
  securityGroupSelectorTerms:
    - tags:
        karpenter.sh/discovery: "demo" # the cluster's name
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs:
        volumeSize: 50Gi
  userData: |
    #!/bin/bash
    echo hello

    # the end
  instanceProfile: nodes
  tags:
    owner: platform
  amiSelectorTerms:
    - alias: al2@latest
  metadataOptions:
    httpPutResponseHopLimit: 2
    httpTokens: required
    httpProtocolIPv6: disabled
  # Small pods only.
  kubelet:
    maxPods: 200 # prefix delegation
    kubeReserved: {cpu: "1", memory: 2Gi}

apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata:
  name: shared
spec:
  subnetSelector:
    Name: private-a,private-b # two zones
  # Made by Terraform.
  securityGroupSelector:
    karpenter.sh/discovery: "demo" # the cluster's name
  blockDeviceMappings:
    - deviceName: /dev/xvda
      ebs:
        volumeSize: 51200Mi
  userData: |
    #!/bin/bash
    echo hello

    # the end

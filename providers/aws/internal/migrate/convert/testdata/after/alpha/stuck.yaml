apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata: {name: own}
spec:
  launchTemplate: golden
  subnetSelector: {Name: private}
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: own}
spec:
  annotations: {karpenter.sh/do-not-consolidate: "true"}
  providerRef: {name: own}

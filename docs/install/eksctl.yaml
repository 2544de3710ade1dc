# A cluster for Dovetail. envsubst fills in its name, region and account.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: $CLUSTER
  region: $AWS_REGION
  version: "1.34"
  tags: {karpenter.sh/discovery: $CLUSTER}
addons:
  - name: eks-pod-identity-agent
managedNodeGroups:
  - {name: system, instanceType: m6i.large, desiredCapacity: 2}
accessConfig:
  authenticationMode: API_AND_CONFIG_MAP
  accessEntries:
    - {principalARN: "arn:aws:iam::$ACCOUNT:role/DovetailNodeRole-$CLUSTER", type: EC2_LINUX}
iam:
  podIdentityAssociations:
    - namespace: kube-system
      serviceAccountName: dovetail
      permissionPolicyARNs: ["arn:aws:iam::$ACCOUNT:policy/DovetailController-$CLUSTER"]

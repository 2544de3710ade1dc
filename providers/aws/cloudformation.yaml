AWSTemplateFormatVersion: "2010-09-09"
Description: What Dovetail needs in AWS - the controller's policy, the node role, and the interruption queue with its rules.

Parameters:
  ClusterName:
    Type: String
    Description: The EKS cluster's name. The queue gets the same one.
    # Short enough for the node role's name, and safe to put in the policy's JSON.
    AllowedPattern: "[0-9A-Za-z][0-9A-Za-z_-]{0,45}"

Resources:
  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: {"Fn::Sub": "DovetailNodeRole-${ClusterName}"}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: {"Fn::Sub": "ec2.${AWS::URLSuffix}"}}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy"}
        - {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy"}
        - {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly"}

  # The document is text because only then can a condition's key hold the cluster's name.
  ControllerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: {"Fn::Sub": "DovetailController-${ClusterName}"}
      PolicyDocument:
        Fn::Sub: |
          {
            "Version": "2012-10-17",
            "Statement": [
              {
                "Sid": "ReadRegion",
                "Effect": "Allow",
                "Action": [
                  "ec2:DescribeCapacityReservations", "ec2:DescribeImages", "ec2:DescribeInstances",
                  "ec2:DescribeInstanceStatus", "ec2:DescribeInstanceTypeOfferings", "ec2:DescribeInstanceTypes",
                  "ec2:DescribeLaunchTemplates", "ec2:DescribePlacementGroups", "ec2:DescribeSecurityGroups",
                  "ec2:DescribeSpotPriceHistory", "ec2:DescribeSubnets"
                ],
                "Resource": ["*"],
                "Condition": {"StringEquals": {"aws:RequestedRegion": "${AWS::Region}"}}
              },
              {
                "Sid": "ReadGlobal",
                "Effect": "Allow",
                "Action": ["pricing:GetProducts", "iam:GetInstanceProfile", "iam:ListInstanceProfiles"],
                "Resource": ["*"]
              },
              {
                "Sid": "ReadImageAliases",
                "Effect": "Allow",
                "Action": ["ssm:GetParameter"],
                "Resource": ["arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*"]
              },
              {
                "Sid": "ReadCluster",
                "Effect": "Allow",
                "Action": ["eks:DescribeCluster"],
                "Resource": ["arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"]
              },
              {
                "Sid": "ReadShifts",
                "Effect": "Allow",
                "Action": ["arc-zonal-shift:GetManagedResource"],
                "Resource": ["*"],
                "Condition": {"StringEquals": {
                  "arc-zonal-shift:ResourceIdentifier": "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"
                }}
              },
              {
                "Sid": "LaunchFrom",
                "Effect": "Allow",
                "Action": ["ec2:CreateFleet", "ec2:RunInstances"],
                "Resource": [
                  "arn:${AWS::Partition}:ec2:${AWS::Region}::image/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:capacity-reservation/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:placement-group/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*"
                ]
              },
              {
                "Sid": "UseOwnTemplates",
                "Effect": "Allow",
                "Action": ["ec2:CreateFleet", "ec2:RunInstances", "ec2:DeleteLaunchTemplate"],
                "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:*:launch-template/*"],
                "Condition": {
                  "StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"},
                  "StringLike": {"aws:ResourceTag/karpenter.sh/nodepool": "*"}
                }
              },
              {
                "Sid": "CreateTagged",
                "Effect": "Allow",
                "Action": ["ec2:CreateFleet", "ec2:CreateLaunchTemplate", "ec2:RunInstances"],
                "Resource": [
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:fleet/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:launch-template/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:network-interface/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:spot-instances-request/*",
                  "arn:${AWS::Partition}:ec2:${AWS::Region}:*:volume/*"
                ],
                "Condition": {
                  "StringEquals": {
                    "aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned",
                    "aws:RequestTag/eks:eks-cluster-name": "${ClusterName}"
                  },
                  "StringLike": {"aws:RequestTag/karpenter.sh/nodepool": "*"}
                }
              },
              {
                "Sid": "TagAtCreation",
                "Effect": "Allow",
                "Action": ["ec2:CreateTags"],
                "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:*:*/*"],
                "Condition": {
                  "StringEquals": {
                    "ec2:CreateAction": ["CreateFleet", "CreateLaunchTemplate", "RunInstances"],
                    "aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned",
                    "aws:RequestTag/eks:eks-cluster-name": "${ClusterName}"
                  },
                  "StringLike": {"aws:RequestTag/karpenter.sh/nodepool": "*"}
                }
              },
              {
                "Sid": "NameOwnInstances",
                "Effect": "Allow",
                "Action": ["ec2:CreateTags"],
                "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*"],
                "Condition": {
                  "StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"},
                  "StringLike": {"aws:ResourceTag/karpenter.sh/nodepool": "*"},
                  "StringEqualsIfExists": {"aws:RequestTag/eks:eks-cluster-name": "${ClusterName}"},
                  "ForAllValues:StringEquals": {"aws:TagKeys": ["Name", "karpenter.sh/nodeclaim", "eks:eks-cluster-name"]}
                }
              },
              {
                "Sid": "TerminateOwnInstances",
                "Effect": "Allow",
                "Action": ["ec2:TerminateInstances"],
                "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*"],
                "Condition": {
                  "StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"},
                  "StringLike": {"aws:ResourceTag/karpenter.sh/nodepool": "*"}
                }
              },
              {
                "Sid": "PassNodeRole",
                "Effect": "Allow",
                "Action": ["iam:PassRole"],
                "Resource": ["${NodeRole.Arn}"],
                "Condition": {"StringEquals": {"iam:PassedToService": ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"]}}
              },
              {
                "Sid": "CreateProfiles",
                "Effect": "Allow",
                "Action": ["iam:CreateInstanceProfile", "iam:TagInstanceProfile"],
                "Resource": ["arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/karpenter/${AWS::Region}/${ClusterName}/*"],
                "Condition": {
                  "StringEquals": {
                    "aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned",
                    "aws:RequestTag/eks:eks-cluster-name": "${ClusterName}",
                    "aws:RequestTag/topology.kubernetes.io/region": "${AWS::Region}"
                  },
                  "StringLike": {"aws:RequestTag/karpenter.k8s.aws/ec2nodeclass": "*"}
                }
              },
              {
                "Sid": "ChangeOwnProfiles",
                "Effect": "Allow",
                "Action": ["iam:AddRoleToInstanceProfile", "iam:DeleteInstanceProfile", "iam:RemoveRoleFromInstanceProfile"],
                "Resource": ["arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*"],
                "Condition": {
                  "StringEquals": {
                    "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned",
                    "aws:ResourceTag/topology.kubernetes.io/region": "${AWS::Region}"
                  },
                  "StringLike": {"aws:ResourceTag/karpenter.k8s.aws/ec2nodeclass": "*"}
                }
              },
              {
                "Sid": "ReadQueue",
                "Effect": "Allow",
                "Action": ["sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"],
                "Resource": ["${Queue.Arn}"]
              }
            ]
          }

  Queue:
    Type: AWS::SQS::Queue
    UpdateReplacePolicy: Delete
    DeletionPolicy: Delete
    Properties:
      QueueName: {Ref: ClusterName}
      # Long enough for a notice of maintenance to outlast a controller that is down.
      MessageRetentionPeriod: 3600
      SqsManagedSseEnabled: true

  # A message drains a node, so of EventBridge's rules only this stack's may send one.
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{Ref: Queue}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: {"Fn::GetAtt": [Queue, Arn]}
            Condition:
              ArnEquals:
                aws:SourceArn: [{"Fn::GetAtt": [InstanceRule, Arn]}, {"Fn::GetAtt": [HealthRule, Arn]}]
          - Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: {"Fn::GetAtt": [Queue, Arn]}
            Condition: {Bool: {"aws:SecureTransport": false}}

  InstanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
          - EC2 Instance State-change Notification
          - EC2 Capacity Reservation Instance Interruption Warning
      Targets: [{Id: queue, Arn: {"Fn::GetAtt": [Queue, Arn]}}]

  HealthRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail: {service: [EC2]}
      Targets: [{Id: queue, Arn: {"Fn::GetAtt": [Queue, Arn]}}]

Outputs:
  ControllerPolicyArn:
    Description: Attach this to the controller's role.
    Value: {Ref: ControllerPolicy}
  NodeRoleName:
    Description: The value of an EC2NodeClass's spec.role.
    Value: {Ref: NodeRole}
  NodeRoleArn:
    Description: Give this an access entry in the cluster.
    Value: {"Fn::GetAtt": [NodeRole, Arn]}
  QueueName:
    Description: The value of --interruption-queue.
    Value: {"Fn::GetAtt": [Queue, QueueName]}

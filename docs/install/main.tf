# Dovetail in an existing cluster that has the Pod Identity agent, from a checkout in dovetail/.
variable "cluster" { type = string }

resource "aws_cloudformation_stack" "dovetail" {
  name          = "dovetail-${var.cluster}"
  template_body = file("dovetail/providers/aws/cloudformation.yaml")
  parameters    = { ClusterName = var.cluster }
  capabilities  = ["CAPABILITY_NAMED_IAM"]
}

resource "aws_eks_access_entry" "nodes" {
  cluster_name  = var.cluster
  principal_arn = aws_cloudformation_stack.dovetail.outputs["NodeRoleArn"]
  type          = "EC2_LINUX"
}

resource "aws_iam_role" "dovetail" {
  name = "dovetail-${var.cluster}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "pods.eks.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
    }]
  })
}

resource "aws_iam_role_policy_attachment" "dovetail" {
  role       = aws_iam_role.dovetail.name
  policy_arn = aws_cloudformation_stack.dovetail.outputs["ControllerPolicyArn"]
}

resource "aws_eks_pod_identity_association" "dovetail" {
  cluster_name    = var.cluster
  namespace       = "kube-system"
  service_account = "dovetail"
  role_arn        = aws_iam_role.dovetail.arn
}

resource "helm_release" "crds" {
  name      = "dovetail-crd"
  namespace = "kube-system"
  chart     = "./dovetail/charts/dovetail-crd"
}

resource "helm_release" "dovetail" {
  name      = "dovetail"
  namespace = "kube-system"
  chart     = "./dovetail/charts/dovetail"
  skip_crds = true
  values = [file("image.yaml"), yamlencode({
    settings = { clusterName = var.cluster, interruptionQueue = aws_cloudformation_stack.dovetail.outputs["QueueName"] }
  })]
  depends_on = [helm_release.crds, aws_eks_pod_identity_association.dovetail, aws_iam_role_policy_attachment.dovetail]
}

resource "kubectl_manifest" "provisioner" {
  # apiVersion: karpenter.sh/v1alpha5 is old
  yaml_body = <<-YAML
    apiVersion: karpenter.sh/v1alpha5
    kind: Provisioner
  YAML
}

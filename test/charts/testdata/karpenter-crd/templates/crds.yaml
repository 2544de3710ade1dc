{{- range $kind := list "NodePool" "NodeClaim" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: {{ lower $kind }}s.karpenter.sh}
spec:
  group: karpenter.sh
  scope: Cluster
  names: {kind: {{ $kind }}, plural: {{ lower $kind }}s}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}

{{- with .Values.dovetail.commitments -}}
apiVersion: v1
kind: ConfigMap
{{ include "dovetail.metadata" (dict "root" $ "suffix" "-commitments") }}
data:
  commitments.yaml: |
    {{- dict "version" 1 "commitments" . | toYaml | nindent 4 }}
{{- end }}

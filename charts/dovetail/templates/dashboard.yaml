{{- $dashboard := .Values.grafanaDashboard -}}
{{- if $dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "dovetail.metadata" (dict "root" . "suffix" "-dashboard" "namespace" $dashboard.namespace "labels" $dashboard.labels "annotations" $dashboard.annotations) }}
data:
  dovetail.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}

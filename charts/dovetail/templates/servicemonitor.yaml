{{- $monitor := .Values.serviceMonitor -}}
{{- if $monitor.enabled -}}
{{- $endpoint := dict "port" "http-metrics" "path" "/metrics" -}}
{{- range $field, $value := pick $monitor "relabelings" "metricRelabelings" -}}
  {{- if $value }}{{ $_ := set $endpoint $field $value }}{{ end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "dovetail.metadata" (dict "root" . "labels" $monitor.additionalLabels) }}
spec:
  jobLabel: app.kubernetes.io/name
  {{- with $monitor.sampleLimit }}
  sampleLimit: {{ int64 . }}
  {{- end }}
  namespaceSelector:
    matchNames: [{{ .Release.Namespace | quote }}]
  selector:
    matchLabels:
      {{- include "dovetail.selectorLabels" . | nindent 6 }}
  endpoints:
    {{- mergeOverwrite $endpoint ($monitor.endpointConfig | default dict) | list | toYaml | nindent 4 }}
{{- end }}

{{- if not .Values.observeOnly -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "dovetail.metadata" (dict "root" . "name" .Values.podDisruptionBudget.name) }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "dovetail.selectorLabels" . | nindent 6 }}
{{- end }}

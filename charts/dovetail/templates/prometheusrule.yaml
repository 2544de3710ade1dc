{{- $rules := .Values.prometheusRule -}}
{{- if $rules.enabled -}}
{{- $groups := (.Files.Get "files/alerts.yaml" | fromYaml).groups -}}
{{- $unknown := $rules.disabled | default list -}}
{{- range $group := $groups -}}
  {{- $kept := list -}}
  {{- range $group.rules -}}
    {{- if has .alert $unknown }}{{ $unknown = without $unknown .alert }}{{ else }}{{ $kept = append $kept . }}{{ end -}}
  {{- end -}}
  {{- $_ := set $group "rules" $kept -}}
{{- end -}}
{{- with $unknown }}{{ fail (printf "prometheusRule.disabled names no alert of files/alerts.yaml: %s" (join ", " .)) }}{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "dovetail.metadata" (dict "root" . "labels" $rules.additionalLabels) }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}

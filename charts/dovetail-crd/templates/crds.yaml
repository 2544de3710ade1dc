{{- range .Files.Get "files/crds.yaml" | replace "\r\n" "\n" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml . }}
{{- $_ := merge $crd.metadata.annotations ($.Values.additionalAnnotations | default dict) }}
---
{{ toYaml $crd }}
{{- end }}

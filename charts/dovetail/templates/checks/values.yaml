{{- /* Helm renders deeper files first, so these messages come before any other template trips. */ -}}
{{- $image := .Values.controller.image -}}
{{- $tag := $image.tag | default .Chart.AppVersion | toString -}}
{{- $push := "Push Dovetail's image with `make image REPO=...`, and set controller.image.repository, .tag and .digest to what it prints." -}}
{{- $reuse := "To keep a release's values, upgrade with --reset-then-reuse-values, not --reuse-values." -}}
{{- if not $image.repository -}}
  {{- fail (printf "controller.image.repository is required. %s %s" $push $reuse) -}}
{{- else if regexMatch "(^|/)karpenter([-/]controller|-provider-aws)?([:@].*)?$" $image.repository -}}
  {{- fail (printf "controller.image.repository is %s, which is Karpenter's image. %s %s" $image.repository $push $reuse) -}}
{{- else if and (regexMatch "^v?1\\.[0-9]+\\.[0-9]+(@.*)?$" $tag) (semverCompare "<1.0.0-0" .Chart.AppVersion) -}}
  {{- fail (printf "controller.image.tag is %s, which is a version of Karpenter's image. %s %s" $tag $push $reuse) -}}
{{- else if not (hasKey .Values "dovetail") -}}
  {{- fail (printf "The values lack this chart's defaults. %s" $reuse) -}}
{{- else if not .Values.settings.clusterName -}}
  {{- fail "settings.clusterName is required: the name of the EKS cluster." -}}
{{- else if and .Values.observeOnly (eq .Release.Name "karpenter") -}}
  {{- fail "observeOnly in the release named karpenter would leave the cluster without an autoscaler. Install it as a release of its own: helm install dovetail-observer ... --skip-crds" -}}
{{- end -}}

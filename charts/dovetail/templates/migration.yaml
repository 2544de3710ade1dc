{{- if (.Values.conversionWebhook | default dict).enabled -}}
{{- if .Values.observeOnly }}{{ fail "conversionWebhook.enabled changes the cluster, and observeOnly must not" }}{{ end -}}
{{- $name := printf "%s-migrate" (include "dovetail.fullname" . | trunc 46 | trimSuffix "-") -}}
{{- $env := dict -}}
{{- range .Values.controller.env }}{{ $_ := set $env .name .value }}{{ end -}}
{{- $lease := $env.LEADER_ELECTION_NAME | default "karpenter-leader-election" -}}
{{- $leaseNamespace := $env.LEADER_ELECTION_NAMESPACE | default .Release.Namespace -}}
{{- $image := .Values.controller.image -}}
{{- $port := .Values.conversionWebhook.port | int -}}
{{- /* The controller's Deployment, Service and budget must not select this pod. */ -}}
{{- $selector := dict "app.kubernetes.io/name" "dovetail-migrate" "app.kubernetes.io/instance" .Release.Name -}}

{{- $container := dict
  "name" "migrate"
  "image" (print $image.repository ":" ($image.tag | default .Chart.AppVersion) (empty $image.digest | ternary "" (print "@" $image.digest)))
  "imagePullPolicy" .Values.imagePullPolicy
  "args" (list "migrate" "in-place"
    (printf "--webhook-service=%s/%s" .Release.Namespace $name) (printf "--webhook-listen=:%d" $port)
    (print "--leader-election-name=" $lease) (print "--leader-election-namespace=" $leaseNamespace))
  "ports" (list (dict "name" "webhook" "containerPort" $port "protocol" "TCP"))
  "resources" (.Values.controller.resources | default dict)
  "securityContext" (dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "allowPrivilegeEscalation" false
    "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL"))) -}}
{{- $pod := dict "serviceAccountName" $name "restartPolicy" "Never" "containers" (list $container) -}}
{{- $fields := pick .Values "priorityClassName" "schedulerName" "imagePullSecrets" "hostNetwork" "dnsPolicy" "dnsConfig" "nodeSelector" "tolerations" -}}
{{- range $field, $value := merge $fields (dict "securityContext" .Values.podSecurityContext "affinity" (pick (.Values.affinity | default dict) "nodeAffinity")) -}}
  {{- if $value }}{{ $_ := set $pod $field $value }}{{ end -}}
{{- end -}}

apiVersion: batch/v1
kind: Job
{{- /* A Job's pod cannot change, so another pod makes another Job. */}}
{{ include "dovetail.metadata" (dict "root" . "name" (printf "%s-%s" $name (toJson $pod | sha256sum | trunc 8))) }}
spec:
  template:
    metadata:
      labels:
        {{- toYaml $selector | nindent 8 }}
    spec:
      {{- toYaml $pod | nindent 6 }}
---
apiVersion: v1
kind: Service
{{ include "dovetail.metadata" (dict "root" . "name" $name) }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
      protocol: TCP
---
# The controller's own account never gets the right to change a CRD.
apiVersion: v1
kind: ServiceAccount
{{ include "dovetail.metadata" (dict "root" . "name" $name) }}
{{- $cluster := dict "root" . "name" $name "kind" "ClusterRole" "clusterScoped" true }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "dovetail.metadata" $cluster }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions, customresourcedefinitions/status]
    resourceNames: [nodepools.karpenter.sh, nodeclaims.karpenter.sh, ec2nodeclasses.karpenter.k8s.aws]
    verbs: [get, update]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list, update]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list, update, create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
{{- $local := dict "root" . "name" $name "kind" "Role" "namespace" $leaseNamespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "dovetail.metadata" $local }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease | quote }}]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
{{- range list $cluster $local }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ include "dovetail.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $name | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}

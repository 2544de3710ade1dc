{{- $role := dict "root" . "kind" "ClusterRole" "clusterScoped" true -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "dovetail.metadata" $role }}
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims, nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [{{ include "dovetail.classGroup" . }}]
    resources: [{{ include "dovetail.classes" . }}]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers, provisioningrequests]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, podtemplates, nodes, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  # A Job says whether an eviction would fail it.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  # Their selectors decide which pods a default spread constraint counts.
  - apiGroups: [""]
    resources: [services, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices, devicetaintrules]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  {{- if .Values.observeOnly }}
  # An observer reads the cluster as the plan command does.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  {{- else }}
  # A controller that holds a Lease of this name in another namespace would act beside this one.
  {{- $env := dict }}
  {{- range .Values.controller.env }}{{ $_ := set $env .name .value }}{{ end }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $env.LEADER_ELECTION_NAME | default "karpenter-leader-election" | quote }}]
    verbs: [list]
  # Dovetail only patches. Update allows nothing more, and Karpenter's pods, which share this role
  # until an upgrade has replaced them, may need it.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [create, patch, update, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/status, nodepools, nodepools/status, nodeoverlays/status]
    verbs: [patch, update]
  - apiGroups: [{{ include "dovetail.classGroup" . }}]
    resources: [{{ include "dovetail.classes" . }}, {{ include "dovetail.classes" . }}/status]
    verbs: [patch, update]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status]
    verbs: [patch, update]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch, update, delete]
  # A surge patches a pod's labels, and fading its annotations. A pod is deleted when its node's grace period runs out.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction, pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if include "dovetail.azure" . }}
  # AKS announces a spot eviction in an Event on the node.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  {{- end }}
  {{- with .Values.additionalClusterRoleRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- end }}
---
{{ include "dovetail.binding" $role }}
{{- if not .Values.observeOnly }}
---
# Adds to the built-in admin role, as Karpenter's chart does. The controller does not hold it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "dovetail.metadata" (dict "root" . "suffix" "-admin" "clusterScoped" true "labels" (dict "rbac.authorization.k8s.io/aggregate-to-admin" "true")) }}
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodepools/status, nodeclaims, nodeclaims/status]
    verbs: [get, list, watch, create, delete, patch]
  - apiGroups: [{{ include "dovetail.classGroup" . }}]
    resources: [{{ include "dovetail.classes" . }}]
    verbs: [get, list, watch, create, delete, patch]
{{- end }}

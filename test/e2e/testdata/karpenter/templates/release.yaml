apiVersion: v1
kind: ServiceAccount
metadata:
  name: karpenter
  annotations: {{ toJson .Values.serviceAccount.annotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: &selector {app.kubernetes.io/name: karpenter, app.kubernetes.io/instance: karpenter}
  template:
    metadata: {labels: *selector}
    spec:
      serviceAccountName: karpenter
      containers:
        - name: controller
          image: {{ .Values.controller.image.repository }}:{{ .Values.controller.image.tag }}
          env:
            - {name: KUBERNETES_MIN_VERSION, value: 1.19.0-0}
            - {name: SYSTEM_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: MEMORY_LIMIT, valueFrom: {resourceFieldRef: {containerName: controller, resource: limits.memory, divisor: "0"}}}
          ports: [{name: http-metrics, containerPort: 8080}, {name: http, containerPort: 8081}]
---
apiVersion: v1
kind: Service
metadata: {name: karpenter}
spec:
  selector: {app.kubernetes.io/name: karpenter, app.kubernetes.io/instance: karpenter}
  ports: [{name: http-metrics, port: 8080, targetPort: http-metrics}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: karpenter}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: karpenter, app.kubernetes.io/instance: karpenter}
{{- range $name, $kind := dict "karpenter" "ClusterRole" "karpenter-core" "ClusterRole" "karpenter-dns" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {name: {{ $name }}}
rules: [{apiGroups: [""], resources: [services], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: karpenter, namespace: {{ $.Release.Namespace }}}]
{{- end }}

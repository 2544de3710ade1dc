# Each value that the chart passes on unchanged, set to other than its default.
replicas: 3
revisionHistoryLimit: 0
strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 50%}}
podLabels: {tier: "1"}
podAnnotations: {prometheus.io/scrape: "true"}
podSecurityContext: {fsGroup: 1000, seccompProfile: {type: Unconfined}}
priorityClassName: platform
schedulerName: packer
terminationGracePeriodSeconds: 90
imagePullPolicy: Always
imagePullSecrets: [{name: mirror}]
hostNetwork: true
dnsPolicy: None
dnsConfig: {nameservers: [192.0.2.53], options: [{name: ndots, value: "1"}]}
initContainers: [{name: wait, image: wait, args: ["{{ not a template }}"]}]
extraVolumes: [{name: logs, emptyDir: {}}, {name: own, emptyDir: {}}, {name: spool, emptyDir: {}}]
nodeSelector: {kubernetes.io/os: linux, system: "true"}
tolerations: [{operator: Exists}]
topologySpreadConstraints: [{maxSkew: 2, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {tier: "1"}}}]
service:
  annotations: {prometheus.io/port: "9090"}
serviceAccount:
  annotations: {eks.amazonaws.com/sts-regional-endpoints: "true"}
serviceMonitor:
  enabled: true
  relabelings: [{sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node, replacement: $1}]
  metricRelabelings: [{action: drop, sourceLabels: [__name__], regex: karpenter_pods_.*}]
controller:
  containerName: scaler
  image: {tag: mine, digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
  metrics: {port: 9090}
  healthProbe: {port: 9091}
  env: [{name: KUBERNETES_MIN_VERSION, value: 1.19.0-0}]
  envFrom: [{configMapRef: {name: proxy}}]
  resources: {requests: {cpu: 500m}, limits: {memory: 1Gi}}
  extraVolumeMounts: [{name: logs, mountPath: /logs}]
  sidecarContainer: [{name: shipper, image: shipper, volumeMounts: [{name: own, mountPath: /own}]}]
  sidecarVolumeMounts: [{name: spool, mountPath: /spool}]
  securityContext:
    appArmorProfile: {type: RuntimeDefault}
    seLinuxOptions: {level: "s0:c1,c2"}
    seccompProfile: {type: RuntimeDefault}

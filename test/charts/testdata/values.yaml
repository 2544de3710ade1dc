# Values as a user of Karpenter's chart has them, with keys that it has since dropped.
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/karpenter
additionalLabels: {team: platform}
additionalAnnotations: {note: "a: b"}
additionalClusterRoleRules:
  - {apiGroups: [example.com], resources: [widgets], verbs: [delete]}
podLabels: {tier: system}
podDisruptionBudget: {name: karpenter, maxUnavailable: 50%}
terminationGracePeriodSeconds: 0
webhook: {enabled: false}
logLevel: debug
logOutputPaths: [stdout, /logs/all]
extraVolumes: [{name: logs, emptyDir: {}}]
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, podAffinityTerm: {topologyKey: topology.kubernetes.io/zone}}
      - {weight: 1, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: dns}}}}
serviceMonitor:
  enabled: true
  additionalLabels: {release: prometheus}
  sampleLimit: 1000000
  endpointConfig: {interval: 15s}
controller:
  resources:
    requests: {cpu: 1, memory: 1Gi}
    limits: {memory: 1Gi}
  env:
    - {name: BATCH_MAX_DURATION, value: 30s}
    - {name: LEADER_ELECTION_NAME, value: ours}
    - {name: LEADER_ELECTION_NAMESPACE, value: leases}
  extraVolumeMounts: [{name: logs, mountPath: /logs}]
  sidecarContainer: [{name: shipper, image: shipper}]
settings:
  interruptionQueue: "{{ .Values.settings.clusterName }}-events"
  vmMemoryOverheadPercent: 0
  reservedENIs: 1
  isolatedVPC: true
  featureGates: {spotToSpotConsolidation: true, drift: true}

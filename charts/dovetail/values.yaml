# A value that Karpenter's chart has too means the same here.

# The app.kubernetes.io/name label. Default: dovetail if the release's name contains that word,
# and otherwise karpenter, so that upgrading a Karpenter release renames nothing.
nameOverride: ""
# The name of the Deployment, Service and ServiceAccount. Default: the release's, followed by
# the name above unless it contains it.
fullnameOverride: ""
# Added to every object.
additionalLabels: {}
additionalAnnotations: {}

serviceAccount:
  create: true
  # IAM trusts this name and the release's namespace. Default: the full name.
  name: ""
  # For IRSA, eks.amazonaws.com/role-arn.
  annotations: {}
# Appended to the controller's ClusterRole, except with observeOnly.
additionalClusterRoleRules: []

service:
  annotations: {}
serviceMonitor:
  # Needs the Prometheus operator's CRDs.
  enabled: false
  additionalLabels: {}
  relabelings: []
  metricRelabelings: []
  # Further fields of the endpoint, such as interval.
  endpointConfig: {}
  sampleLimit: null
prometheusRule:
  # The alerts of files/alerts.yaml. Needs the Prometheus operator's CRDs.
  enabled: false
  additionalLabels: {}
  # Names of alerts to leave out.
  disabled: []
grafanaDashboard:
  # A ConfigMap with files/dashboard.json, for Grafana's sidecar to load.
  enabled: false
  # Default: the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

# One leads, and the others stand by.
replicas: 2
revisionHistoryLimit: 10
strategy:
  rollingUpdate:
    maxUnavailable: 1
podDisruptionBudget:
  # Default: the full name.
  name: ""
  maxUnavailable: 1

# Fields of the pod.
podLabels: {}
podAnnotations: {}
podSecurityContext:
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
priorityClassName: system-cluster-critical
schedulerName: default-scheduler
terminationGracePeriodSeconds: null
imagePullPolicy: IfNotPresent
imagePullSecrets: []
hostNetwork: false
# Use Default if the cluster's DNS runs on nodes that Dovetail launches.
dnsPolicy: ClusterFirst
dnsConfig: {}
initContainers: []
extraVolumes: []
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# In affinity and topologySpreadConstraints, a term without a labelSelector gets the pod's own.
affinity:
  # The controller must not run on a node that it may remove.
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - key: karpenter.sh/nodepool
              operator: DoesNotExist
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: DoNotSchedule

controller:
  containerName: controller
  image:
    # Required. No image is published: `make image REPO=...` pushes one and prints these three values.
    repository: ""
    # Default: the chart's appVersion.
    tag: ""
    digest: ""
  # A variable here replaces one of the same name that the chart would set. Every flag has one.
  env: []
  envFrom: []
  # The CPU request scales the number of workers, and the memory limit bounds the heap.
  resources: {}
  # appArmorProfile, seLinuxOptions and seccompProfile. The rest is fixed at the restricted profile.
  securityContext: {}
  extraVolumeMounts: []
  # Further containers, which get extraVolumeMounts and sidecarVolumeMounts.
  sidecarContainer: []
  sidecarVolumeMounts: []
  metrics:
    port: 8080
  healthProbe:
    port: 8081

# debug, info or error.
logLevel: info
logOutputPaths: [stdout]
logErrorOutputPaths: [stderr]

# Each sets the flag of the same name. Strings may hold template expressions. As in Karpenter's
# chart, "", false and 0 leave the flag at its default.
settings:
  # Required.
  clusterName: ""
  clusterEndpoint: ""
  clusterCABundle: ""
  eksControlPlane: false
  isolatedVPC: false
  # The SQS queue's name. Without one, spot interruptions are not heard.
  interruptionQueue: ""
  vmMemoryOverheadPercent: 0.075
  reservedENIs: "0"
  disableDryRun: false
  enableZonalShift: false
  amiRefreshInterval: 1m
  subnetRefreshInterval: 1m
  batchMaxDuration: 10s
  batchIdleDuration: 1s
  preferencePolicy: Respect
  minValuesPolicy: Strict
  # true launches nothing for pods with resource claims. Otherwise they get nodes wherever the cluster serves that API.
  ignoreDRARequests: null
  # true overrides ignoreDRARequests, and turns on both of the gates draNVIDIAGPU and draEFA.
  enableDRA: null
  disableClusterStateObservability: false
  # kube-scheduler's podTopologySpread.defaultConstraints, as a map or as text.
  schedulerConfig: null
  featureGates:
    reservedCapacity: true
    # Null lets spot replace spot wherever 15 instance types would do.
    spotToSpotConsolidation: null
    nodeRepair: false
    nodeOverlay: false
    staticCapacity: false
    capacityBuffer: false
  awsFeatureGates:
    nodeClassCEL: false
    # false leaves NVIDIA's GPUs, or EFAs, out of the built-in table of what drivers will publish on a new node.
    draNVIDIAGPU: null
    draEFA: null

# Run beside another autoscaler and report what Dovetail would do: one replica, no Lease, and
# permission only to read. Install it as a release of its own, with --skip-crds.
observeOnly: false

# Move a cluster that serves v1beta1 to v1, by a Job that runs `dovetail migrate in-place`.
# Upgrade with --skip-crds, and turn this off once the Job has succeeded.
conversionWebhook:
  enabled: false
  # The API server must reach the Job's pod on this port.
  port: 8443

# A webhook that keeps dovetail.sh/on-demand; see docs/guides/spot.md. It is sent only the workloads and pods that
# have the annotation, and they are let through if it does not answer. It needs Kubernetes 1.30.
onDemandFloor:
  enabled: false
  # The API server must reach the controller's pods on this port.
  port: 9443
  # A TLS Secret of your own, such as cert-manager's, for the Service's name. Without one, Helm makes a
  # certificate and keeps it at upgrades; tools that only render the chart make a new one each time.
  secretName: ""
  # For the MutatingWebhookConfiguration, such as cert-manager.io/inject-ca-from.
  annotations: {}

# Dovetail's own flags: seatPods sets --seat-pods. Here false and 0 are passed on.
dovetail:
  # Bind pods to the nodes launched for them. Turn off with a customised kube-scheduler.
  seatPods: true
  # What one eviction is taken to cost, in dollars. Null keeps the controller's default.
  evictionCost: null
  # Steer pods off the nodes that should go next, by a PreferNoSchedule taint and deletion costs.
  fadeNodes: true
  # How much of a pool's bill may go to keeping replicas apart, nodes small and CPUs fast. Null is 2%.
  resilienceBudget: null
  # Limits on the nodes of all pools together, such as {cpu: 1000, memory: 4Ti, nodes: 200}.
  clusterLimits: {}
  # A limit on the hourly price of those nodes, before commitments. Null or 0 is none.
  costLimit: null
  # This cluster's share of Savings Plans and Reserved Instances, narrowest first; see docs/prices.md.
  # For example: [{name: compute-plan, hourlyCost: 12.5, discount: 28%}]
  commitments: []
  # Consolidate despite safe-to-evict=false and scale-down-disabled.
  ignoreClusterAutoscalerAnnotations: false
  # Start the successor of a one-replica Deployment's pod before evicting it.
  surgeSingleReplicas: true
  surgeTimeout: 10m
  # The hourly saving for which a single replica that cannot surge is evicted. Null keeps the controller's default.
  outageCost: null
  # How long a drain waits for room, and for a workload to gain a ready pod. 0 leaves the pace to PDBs.
  successorTimeout: 10m
  # Delete every node as soon as it expires, outside budgets and with no replacement first.
  forcefulExpiry: false
  # Remove a node that has not initialized this long after it registered. 0 keeps it.
  initializationTimeout: 30m
  # Replace a node this long before it expires.
  replaceBeforeExpiry: 1h
  # The least time between taking a node out of load balancers and ending its instance.
  loadBalancerWait: 0s
  # Replace a spot node when EC2 recommends it.
  replaceOnRebalance: false
  # How old an AMI release must be before an alias that follows latest moves to it.
  # Each cluster adds up to a quarter, or 6h at most, so that they do not roll together. 0s is at once.
  amiMinimumAge: 24h

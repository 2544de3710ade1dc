# A cluster with "private" in every field that a snapshot must leave out.
{apiVersion: toy.example/v1, kind: ToyClass, metadata: {name: disks, annotations: {note: private}}, diskPrice: 0.5}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general, annotations: {kubectl.kubernetes.io/last-applied-configuration: private}}
spec:
  template:
    metadata: {annotations: {note: private}}
    spec: {nodeClassRef: {group: toy.example, kind: ToyClass, name: disks}, requirements: []}
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: deal, annotations: {note: private}}
spec: {priceAdjustment: "-10%", requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [small]}]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: claim-n1
  annotations: {dovetail.sh/launch: private}
  labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}
spec: {requirements: [], nodeClassRef: {group: toy.example, kind: ToyClass, name: disks}}
status: {providerID: id-n1, conditions: [{type: Initialized, status: "True", reason: Done, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}
spec: {providerID: id-n1}
status: {allocatable: {cpu: "8", memory: 32Gi, pods: "10"}, addresses: [{type: InternalDNS, address: private}], images: [{names: [private]}]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: claim-n2
  annotations: {dovetail.sh/launch: private}
  labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}
spec: {requirements: [], nodeClassRef: {group: toy.example, kind: ToyClass, name: disks}}
status: {providerID: id-n2, conditions: [{type: Initialized, status: "True", reason: Done, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}
spec: {providerID: id-n2}
status: {allocatable: {cpu: "8", memory: 32Gi, pods: "10"}, addresses: [{type: InternalDNS, address: private}], images: [{names: [private]}]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: claim-n3
  annotations: {dovetail.sh/launch: private}
  labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}
spec: {requirements: [], nodeClassRef: {group: toy.example, kind: ToyClass, name: disks}}
status: {providerID: id-n3, conditions: [{type: Initialized, status: "True", reason: Done, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: n3
  labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}
spec: {providerID: id-n3}
status: {allocatable: {cpu: "8", memory: 32Gi, pods: "10"}, addresses: [{type: InternalDNS, address: private}], images: [{names: [private]}]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: claim-n4
  annotations: {dovetail.sh/launch: private}
  labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}
spec: {requirements: [], nodeClassRef: {group: toy.example, kind: ToyClass, name: disks}}
status: {providerID: id-n4, conditions: [{type: Initialized, status: "True", reason: Done, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: Node
metadata:
  name: n4
  labels: {karpenter.sh/nodepool: general, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: large, topology.kubernetes.io/zone: a}
spec: {providerID: id-n4}
status: {allocatable: {cpu: "8", memory: 32Gi, pods: "10"}, addresses: [{type: InternalDNS, address: private}], images: [{names: [private]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: batch, namespace: shop, annotations: {karpenter.sh/do-not-disrupt: "true", token: private}, finalizers: [example.com/private]}
spec:
  nodeName: n1
  serviceAccountName: private
  imagePullSecrets: [{name: private}]
  initContainers: [{name: setup, image: private, command: [private], resources: {requests: {cpu: "3"}}}]
  containers:
  - name: main
    image: private
    args: [private]
    env: [{name: TOKEN, value: private}]
    envFrom: [{secretRef: {name: private}}]
    ports: [{containerPort: 80, hostPort: 80, name: private}]
    livenessProbe: {exec: {command: [private]}}
    resources: {limits: {cpu: "1"}}
  ephemeralContainers: [{name: debug, image: private, command: [private]}]
  volumes:
  - {name: a, secret: {secretName: private}}
  - {name: b, nfs: {server: private, path: /private}}
  - {name: c, csi: {driver: example.com, volumeAttributes: {key: private}}}
status: {message: private, conditions: [{type: Ready, status: "False", message: private}], containerStatuses: [{name: main, image: private}]}
---
apiVersion: v1
kind: Pod
metadata: {name: guarded, namespace: shop, labels: {app: guarded}}
spec: {nodeName: n2, containers: [{name: main, image: private, resources: {requests: {cpu: "1"}}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: guard, namespace: shop}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: guarded}}}
status: {observedGeneration: 1, disruptionsAllowed: 0}
---
apiVersion: v1
kind: Pod
metadata: {name: brief, namespace: shop, annotations: {karpenter.sh/do-not-disrupt: 1h}}
spec: {nodeName: n3, containers: [{name: main, image: private, resources: {requests: {cpu: "1"}}}]}
status: {startTime: "2020-01-01T00:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata: {name: db, namespace: shop}
spec:
  nodeName: n4
  containers: [{name: main, image: private, resources: {requests: {cpu: "1"}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {volumeName: disk, dataSource: {kind: VolumeSnapshot, name: private}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  csi: {driver: example.com, volumeHandle: private, nodePublishSecretRef: {name: private}}
  mountOptions: [private]
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.com, parameters: {key: private}, volumeBindingMode: WaitForFirstConsumer}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 7
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}, annotations: {note: private}}
    spec:
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: api}}}]}}
      containers: [{name: main, image: private, env: [{name: TOKEN, value: private}], resources: {requests: {cpu: 500m}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  selector: {matchLabels: {app: agent}}
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: private, resources: {requests: {cpu: 100m}}}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: shop}
spec:
  schedule: "@daily"
  jobTemplate: {metadata: {annotations: {note: private}}, spec: {template: {spec: {containers: [{name: main, image: private, command: [private]}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: api, namespace: shop}, spec: {selector: {app: api}, externalName: private}}
---
{apiVersion: v1, kind: Secret, metadata: {name: private}, stringData: {key: private}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: private}, data: {key: private}}

# What make demo and make up install. The Deployments are created with no replicas.
#
# The files of examples/ are applied beside these objects. So no name here is one of theirs, and the
# NodePools have a PreferNoSchedule taint, which sends a pod to another NodePool if one will take it.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: demo}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: demo}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: demo}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: demo}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: demo}
      taints: [{key: example.com/demo, effect: PreferNoSchedule}]
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]}
  disruption:
    consolidateAfter: 5s
    budgets: [{nodes: 100%}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: demo-gpu}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: demo}
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}, {key: example.com/demo, effect: PreferNoSchedule}]
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-gpu-manufacturer, operator: In, values: [nvidia]}
  disruption:
    consolidateAfter: 5s
    budgets: [{nodes: 100%}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: kube-system}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: pause, resources: {requests: {cpu: 100m, memory: 200Mi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: frontend}
spec:
  replicas: 0
  selector: {matchLabels: {app: frontend}}
  template:
    metadata: {labels: {app: frontend}}
    spec:
      tolerations: [{key: example.com/demo, operator: Exists}]
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: frontend}}
      containers: [{name: main, image: pause, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: backend}
spec:
  replicas: 0
  selector: {matchLabels: {app: backend}}
  template:
    metadata: {labels: {app: backend}}
    spec:
      tolerations: [{key: example.com/demo, operator: Exists}]
      nodeSelector: {kubernetes.io/arch: amd64, karpenter.sh/capacity-type: on-demand}
      containers: [{name: main, image: pause, resources: {requests: {cpu: "1", memory: 3Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: redis}
spec:
  replicas: 0
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      tolerations: [{key: example.com/demo, operator: Exists}]
      nodeSelector: {karpenter.sh/capacity-type: on-demand}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: redis}}}
      containers: [{name: main, image: pause, resources: {requests: {cpu: "1", memory: 12Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: encode}
spec:
  replicas: 0
  selector: {matchLabels: {app: encode}}
  template:
    metadata: {labels: {app: encode}}
    spec:
      tolerations: [{key: example.com/demo, operator: Exists}]
      nodeSelector: {kubernetes.io/arch: arm64}
      containers: [{name: main, image: pause, resources: {requests: {cpu: 2500m, memory: 4Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: model}
spec:
  replicas: 0
  selector: {matchLabels: {app: model}}
  template:
    metadata: {labels: {app: model}}
    spec:
      tolerations: [{key: nvidia.com/gpu, operator: Exists}, {key: example.com/demo, operator: Exists}]
      containers:
        - name: main
          image: pause
          resources: {requests: {cpu: "3", memory: 12Gi}, limits: {nvidia.com/gpu: 1}}

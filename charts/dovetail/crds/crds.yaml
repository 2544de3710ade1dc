# Written by `make generate`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: nodepools.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    singular: nodepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.nodeClassRef.name
      name: NodeClass
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: integer
    - jsonPath: .status.resources.cpu
      name: CPU
      priority: 1
      type: string
    - jsonPath: .status.resources.memory
      name: Memory
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: NodePool says which nodes may be launched, how many, and when
          they may be disrupted.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodePoolSpec is what a user asks of a NodePool.
            properties:
              disruption:
                default:
                  consolidateAfter: 0s
                description: Disruption says when the NodePool's nodes may be removed
                  or replaced.
                properties:
                  budgets:
                    default:
                    - nodes: 10%
                    description: Budgets cap how many nodes are disrupted at once.
                      The strictest active one applies.
                    items:
                      description: Budget caps how many of a pool's nodes are disrupted
                        at once.
                      properties:
                        duration:
                          description: Duration is how long the budget stays active
                            each time, in hours and minutes.
                          pattern: ^([0-9]+h|[0-9]+m|[0-9]+h[0-9]+m)(0s)?$
                          type: string
                        nodes:
                          default: 10%
                          description: Nodes is a number of nodes, or a percentage
                            of the NodePool's.
                          pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
                          type: string
                        reasons:
                          description: Reasons are the disruptions that the budget
                            applies to. Unset, it applies to all.
                          items:
                            description: DisruptionReason is why a node is disrupted.
                            enum:
                            - Underutilized
                            - Empty
                            - Drifted
                            type: string
                          maxItems: 50
                          type: array
                          x-kubernetes-list-type: set
                        schedule:
                          description: |-
                            Schedule says when the budget becomes active, as five cron fields in UTC or a name such
                            as "@daily". Unset, it is always active.
                          pattern: ^(@(annually|yearly|monthly|weekly|daily|midnight|hourly)|\s*\S+(\s+\S+){4}\s*)$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: schedule and duration must be set together
                        rule: has(self.schedule) == has(self.duration)
                    maxItems: 50
                    type: array
                  consolidateAfter:
                    default: 0s
                    description: |-
                      ConsolidateAfter is how long a node's pods must have been unchanged before it may be
                      consolidated, or "Never".
                    pattern: ^(([0-9]+[smh])+|Never)$
                    type: string
                  consolidationPolicy:
                    default: WhenEmptyOrUnderutilized
                    description: ConsolidationPolicy says which nodes may be consolidated.
                    enum:
                    - WhenEmpty
                    - WhenEmptyOrUnderutilized
                    - Balanced
                    type: string
                type: object
              limits:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Limits caps the summed capacity of the NodePool's nodes.
                  The name "nodes" caps their number.
                type: object
              replicas:
                description: 'Replicas makes the NodePool static: it keeps this many
                  nodes, whatever pods are pending.'
                format: int64
                minimum: 0
                type: integer
              template:
                description: Template is what the NodePool's NodeClaims are made from.
                properties:
                  metadata:
                    description: TemplateMetadata is put on a NodePool's NodeClaims
                      and nodes.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are put on every node.
                        type: object
                      labels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        description: Labels are put on every node, and pods may select
                          on them.
                        maxProperties: 100
                        type: object
                        x-kubernetes-validations:
                        - message: label "kubernetes.io/hostname" is restricted
                          rule: self.all(key, key != "kubernetes.io/hostname")
                        - message: label domain "karpenter.sh" is restricted
                          rule: self.all(key, !key.find("^[^/]*").endsWith("karpenter.sh")
                            || key in ["karpenter.sh/capacity-type"])
                        - message: label domain "karpenter.k8s.aws" is restricted
                          rule: self.all(key, !key.find("^[^/]*").endsWith("karpenter.k8s.aws")
                            || key in ["karpenter.k8s.aws/capacity-reservation-id",
                            "karpenter.k8s.aws/capacity-reservation-interruptible",
                            "karpenter.k8s.aws/capacity-reservation-type", "karpenter.k8s.aws/ec2nodeclass",
                            "karpenter.k8s.aws/instance-accelerator-count", "karpenter.k8s.aws/instance-accelerator-manufacturer",
                            "karpenter.k8s.aws/instance-accelerator-name", "karpenter.k8s.aws/instance-capability-flex",
                            "karpenter.k8s.aws/instance-category", "karpenter.k8s.aws/instance-cpu",
                            "karpenter.k8s.aws/instance-cpu-manufacturer", "karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz",
                            "karpenter.k8s.aws/instance-ebs-bandwidth", "karpenter.k8s.aws/instance-encryption-in-transit-supported",
                            "karpenter.k8s.aws/instance-family", "karpenter.k8s.aws/instance-generation",
                            "karpenter.k8s.aws/instance-gpu-count", "karpenter.k8s.aws/instance-gpu-manufacturer",
                            "karpenter.k8s.aws/instance-gpu-memory", "karpenter.k8s.aws/instance-gpu-name",
                            "karpenter.k8s.aws/instance-hypervisor", "karpenter.k8s.aws/instance-local-nvme",
                            "karpenter.k8s.aws/instance-memory", "karpenter.k8s.aws/instance-network-bandwidth",
                            "karpenter.k8s.aws/instance-size", "karpenter.k8s.aws/instance-tenancy",
                            "karpenter.k8s.aws/placement-group-id", "karpenter.k8s.aws/placement-group-partition"])
                    type: object
                  spec:
                    description: NodeClaimTemplateSpec is the part of a NodeClaim's
                      spec that a NodePool decides.
                    properties:
                      expireAfter:
                        default: 720h
                        description: ExpireAfter is how long the node may live, such
                          as "720h", or "Never".
                        pattern: ^(([0-9]+[smh])+|Never)$
                        type: string
                      nodeClassRef:
                        description: NodeClassRef names the class that says how to
                          build the node.
                        properties:
                          group:
                            description: Group is the class's API group, without a
                              version.
                            minLength: 1
                            pattern: ^[^/]*$
                            type: string
                          kind:
                            description: Kind is the class's kind.
                            minLength: 1
                            type: string
                          name:
                            description: Name is the class's name.
                            minLength: 1
                            type: string
                        required:
                        - group
                        - kind
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: nodeClassRef.group is immutable
                          rule: self.group == oldSelf.group
                        - message: nodeClassRef.kind is immutable
                          rule: self.kind == oldSelf.kind
                      requirements:
                        description: Requirements must all hold for the node's labels.
                          The list may be empty, but not null.
                        items:
                          description: Requirement constrains one label of a node.
                          properties:
                            key:
                              description: Key is the label's key.
                              maxLength: 316
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                              type: string
                              x-kubernetes-validations:
                              - message: label "kubernetes.io/hostname" is restricted
                                rule: self != "kubernetes.io/hostname"
                              - message: label domain "karpenter.sh" is restricted
                                rule: '!self.find("^[^/]*").endsWith("karpenter.sh")
                                  || self in ["karpenter.sh/capacity-type"]'
                              - message: label domain "karpenter.k8s.aws" is restricted
                                rule: '!self.find("^[^/]*").endsWith("karpenter.k8s.aws")
                                  || self in ["karpenter.k8s.aws/capacity-reservation-id",
                                  "karpenter.k8s.aws/capacity-reservation-interruptible",
                                  "karpenter.k8s.aws/capacity-reservation-type", "karpenter.k8s.aws/ec2nodeclass",
                                  "karpenter.k8s.aws/instance-accelerator-count",
                                  "karpenter.k8s.aws/instance-accelerator-manufacturer",
                                  "karpenter.k8s.aws/instance-accelerator-name", "karpenter.k8s.aws/instance-capability-flex",
                                  "karpenter.k8s.aws/instance-category", "karpenter.k8s.aws/instance-cpu",
                                  "karpenter.k8s.aws/instance-cpu-manufacturer", "karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz",
                                  "karpenter.k8s.aws/instance-ebs-bandwidth", "karpenter.k8s.aws/instance-encryption-in-transit-supported",
                                  "karpenter.k8s.aws/instance-family", "karpenter.k8s.aws/instance-generation",
                                  "karpenter.k8s.aws/instance-gpu-count", "karpenter.k8s.aws/instance-gpu-manufacturer",
                                  "karpenter.k8s.aws/instance-gpu-memory", "karpenter.k8s.aws/instance-gpu-name",
                                  "karpenter.k8s.aws/instance-hypervisor", "karpenter.k8s.aws/instance-local-nvme",
                                  "karpenter.k8s.aws/instance-memory", "karpenter.k8s.aws/instance-network-bandwidth",
                                  "karpenter.k8s.aws/instance-size", "karpenter.k8s.aws/instance-tenancy",
                                  "karpenter.k8s.aws/placement-group-id", "karpenter.k8s.aws/placement-group-partition"]'
                            minValues:
                              description: MinValues is how many different values
                                of the label a launch must be able to choose from.
                              maximum: 50
                              minimum: 1
                              type: integer
                            operator:
                              description: Operator relates the label to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                              - Gte
                              - Lte
                              type: string
                            values:
                              description: Values are at least one for In, and a single
                                whole number for Gt, Lt, Gte and Lte.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: operator In needs at least one value
                            rule: self.operator != 'In' || (has(self.values) && self.values.size()
                              > 0)
                          - message: operators Gt, Lt, Gte and Lte need exactly one
                              value, a whole number of 0 or more
                            rule: '!(self.operator in [''Gt'', ''Lt'', ''Gte'', ''Lte''])
                              || (has(self.values) && self.values.size() == 1 && int(self.values[0])
                              >= 0)'
                          - message: operator In needs at least as many values as
                              minValues
                            rule: self.operator != 'In' || !has(self.minValues) ||
                              (has(self.values) && self.values.size() >= self.minValues)
                        maxItems: 100
                        type: array
                      startupTaints:
                        description: StartupTaints are put on the node for something
                          else to remove. Pods need not tolerate them.
                        items:
                          description: |-
                            The node this Taint is attached to has the "effect" on
                            any pod that does not tolerate the Taint.
                          properties:
                            effect:
                              description: |-
                                Required. The effect of the taint on pods
                                that do not tolerate the taint.
                                Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: Required. The taint key to be applied to
                                a node.
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                              type: string
                            timeAdded:
                              description: TimeAdded represents the time at which
                                the taint was added.
                              format: date-time
                              type: string
                            value:
                              description: The taint value corresponding to the taint
                                key.
                              pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                      taints:
                        description: Taints are put on the node.
                        items:
                          description: |-
                            The node this Taint is attached to has the "effect" on
                            any pod that does not tolerate the Taint.
                          properties:
                            effect:
                              description: |-
                                Required. The effect of the taint on pods
                                that do not tolerate the taint.
                                Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: Required. The taint key to be applied to
                                a node.
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                              type: string
                            timeAdded:
                              description: TimeAdded represents the time at which
                                the taint was added.
                              format: date-time
                              type: string
                            value:
                              description: The taint value corresponding to the taint
                                key.
                              pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        type: array
                      terminationGracePeriod:
                        description: |-
                          TerminationGracePeriod is how long a drain may take before the remaining pods are
                          deleted, whatever protects them. Unset, there is no deadline.
                        pattern: ^([0-9]+[smh])+$
                        type: string
                    required:
                    - nodeClassRef
                    - requirements
                    type: object
                required:
                - spec
                type: object
              weight:
                description: 'Weight orders NodePools: a heavier one is tried first.
                  Unset counts as 0.'
                format: int32
                maximum: 100
                minimum: 1
                type: integer
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: replicas cannot be added to or removed from an existing NodePool
              rule: has(self.replicas) == has(oldSelf.replicas)
            - message: a NodePool with replicas cannot have a weight
              rule: '!has(self.replicas) || !has(self.weight)'
            - message: a NodePool with replicas can have no limit but nodes
              rule: '!has(self.replicas) || !has(self.limits) || self.limits.size()
                == (''nodes'' in self.limits ? 1 : 0)'
          status:
            description: NodePoolStatus is what was last seen of a NodePool.
            properties:
              conditions:
                description: Conditions say whether the NodePool can be used.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeClassObservedGeneration:
                description: NodeClassObservedGeneration is the generation of the
                  class when it was last seen.
                format: int64
                type: integer
              nodes:
                default: 0
                description: Nodes counts the same nodes.
                format: int64
                type: integer
              resources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Resources sums the capacity of the NodePool's nodes,
                  without those on their way out.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.nodes
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: nodeclaims.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeClaim
    listKind: NodeClaimList
    plural: nodeclaims
    singular: nodeclaim
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.node\.kubernetes\.io/instance-type
      name: Type
      type: string
    - jsonPath: .metadata.labels.karpenter\.sh/capacity-type
      name: Capacity
      type: string
    - jsonPath: .metadata.labels.topology\.kubernetes\.io/zone
      name: Zone
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.imageID
      name: ImageID
      priority: 1
      type: string
    - jsonPath: .status.providerID
      name: ID
      priority: 1
      type: string
    - jsonPath: .metadata.labels.karpenter\.sh/nodepool
      name: NodePool
      priority: 1
      type: string
    - jsonPath: .spec.nodeClassRef.name
      name: NodeClass
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: NodeClaim asks for one node, and follows it from launch to termination.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodeClaimSpec says what node is wanted. It cannot be changed.
            properties:
              expireAfter:
                default: 720h
                description: ExpireAfter is how long the node may live, such as "720h",
                  or "Never".
                pattern: ^(([0-9]+[smh])+|Never)$
                type: string
              nodeClassRef:
                description: NodeClassRef names the class that says how to build the
                  node.
                properties:
                  group:
                    description: Group is the class's API group, without a version.
                    minLength: 1
                    pattern: ^[^/]*$
                    type: string
                  kind:
                    description: Kind is the class's kind.
                    minLength: 1
                    type: string
                  name:
                    description: Name is the class's name.
                    minLength: 1
                    type: string
                required:
                - group
                - kind
                - name
                type: object
              requirements:
                description: Requirements must all hold for the node's labels. The
                  list may be empty, but not null.
                items:
                  description: Requirement constrains one label of a node.
                  properties:
                    key:
                      description: Key is the label's key.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: label "kubernetes.io/hostname" is restricted
                        rule: self != "kubernetes.io/hostname"
                      - message: label domain "karpenter.sh" is restricted
                        rule: '!self.find("^[^/]*").endsWith("karpenter.sh") || self
                          in ["karpenter.sh/capacity-type", "karpenter.sh/nodepool"]'
                      - message: label domain "karpenter.k8s.aws" is restricted
                        rule: '!self.find("^[^/]*").endsWith("karpenter.k8s.aws")
                          || self in ["karpenter.k8s.aws/capacity-reservation-id",
                          "karpenter.k8s.aws/capacity-reservation-interruptible",
                          "karpenter.k8s.aws/capacity-reservation-type", "karpenter.k8s.aws/ec2nodeclass",
                          "karpenter.k8s.aws/instance-accelerator-count", "karpenter.k8s.aws/instance-accelerator-manufacturer",
                          "karpenter.k8s.aws/instance-accelerator-name", "karpenter.k8s.aws/instance-capability-flex",
                          "karpenter.k8s.aws/instance-category", "karpenter.k8s.aws/instance-cpu",
                          "karpenter.k8s.aws/instance-cpu-manufacturer", "karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz",
                          "karpenter.k8s.aws/instance-ebs-bandwidth", "karpenter.k8s.aws/instance-encryption-in-transit-supported",
                          "karpenter.k8s.aws/instance-family", "karpenter.k8s.aws/instance-generation",
                          "karpenter.k8s.aws/instance-gpu-count", "karpenter.k8s.aws/instance-gpu-manufacturer",
                          "karpenter.k8s.aws/instance-gpu-memory", "karpenter.k8s.aws/instance-gpu-name",
                          "karpenter.k8s.aws/instance-hypervisor", "karpenter.k8s.aws/instance-local-nvme",
                          "karpenter.k8s.aws/instance-memory", "karpenter.k8s.aws/instance-network-bandwidth",
                          "karpenter.k8s.aws/instance-size", "karpenter.k8s.aws/instance-tenancy",
                          "karpenter.k8s.aws/placement-group-id", "karpenter.k8s.aws/placement-group-partition"]'
                    minValues:
                      description: MinValues is how many different values of the label
                        a launch must be able to choose from.
                      maximum: 50
                      minimum: 1
                      type: integer
                    operator:
                      description: Operator relates the label to the values.
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Lt
                      - Gte
                      - Lte
                      type: string
                    values:
                      description: Values are at least one for In, and a single whole
                        number for Gt, Lt, Gte and Lte.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - message: operator In needs at least one value
                    rule: self.operator != 'In' || (has(self.values) && self.values.size()
                      > 0)
                  - message: operators Gt, Lt, Gte and Lte need exactly one value,
                      a whole number of 0 or more
                    rule: '!(self.operator in [''Gt'', ''Lt'', ''Gte'', ''Lte''])
                      || (has(self.values) && self.values.size() == 1 && int(self.values[0])
                      >= 0)'
                  - message: operator In needs at least as many values as minValues
                    rule: self.operator != 'In' || !has(self.minValues) || (has(self.values)
                      && self.values.size() >= self.minValues)
                maxItems: 100
                type: array
              resources:
                default: {}
                description: Resources is the least that the node must offer.
                properties:
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Requests covers the planned pods, the daemon pods
                      and their number.
                    type: object
                type: object
              startupTaints:
                description: StartupTaints are put on the node for something else
                  to remove. Pods need not tolerate them.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              taints:
                description: Taints are put on the node.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              terminationGracePeriod:
                description: |-
                  TerminationGracePeriod is how long a drain may take before the remaining pods are
                  deleted, whatever protects them. Unset, there is no deadline.
                pattern: ^([0-9]+[smh])+$
                type: string
            required:
            - nodeClassRef
            - requirements
            type: object
            x-kubernetes-validations:
            - message: spec is immutable
              rule: self == oldSelf
          status:
            description: NodeClaimStatus is what was last seen of a NodeClaim's instance
              and node.
            properties:
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Allocatable is what pods can use of it, as estimated
                  at launch.
                type: object
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity is the node's capacity, as estimated at launch.
                type: object
              conditions:
                description: Conditions say how far the node has come.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      pattern: ^([A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?)?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              imageID:
                description: ImageID identifies the image that the instance runs.
                type: string
              lastPodEventTime:
                description: LastPodEventTime is when a pod last came to the node
                  or left it.
                format: date-time
                type: string
              nodeName:
                description: NodeName is the name of the Node, once it has registered.
                type: string
              providerID:
                description: ProviderID identifies the instance.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: nodeoverlays.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeOverlay
    listKind: NodeOverlayList
    plural: nodeoverlays
    shortNames:
    - overlays
    singular: nodeoverlay
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeOverlay changes the price or the resources that are assumed
          for some instance types.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodeOverlaySpec says what to change, and where.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity is extra resources that the nodes will offer.
                  Something else must make them do so.
                type: object
                x-kubernetes-validations:
                - message: cpu, memory, ephemeral-storage and pods cannot be changed
                  rule: '!(''cpu'' in self || ''memory'' in self || ''ephemeral-storage''
                    in self || ''pods'' in self)'
              price:
                description: Price replaces the hourly price.
                pattern: ^[0-9]+(\.[0-9]+)?$
                type: string
              priceAdjustment:
                description: PriceAdjustment changes the hourly price by a signed
                  amount, such as "-0.5", or percentage, such as "+10%". The result
                  stops at 0.
                pattern: ^([+-][0-9]*\.?[0-9]+|\+[0-9]*\.?[0-9]+%|-([0-9]{1,2}(\.[0-9]+)?|\.[0-9]+|100(\.0+)?)%)$
                type: string
              requirements:
                description: Requirements must all hold for the labels of an instance
                  type, its offering and its NodePool. An empty list matches all.
                items:
                  description: Requirement constrains one label.
                  properties:
                    key:
                      description: Key is the label's key.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: label "kubernetes.io/hostname" is restricted
                        rule: self != "kubernetes.io/hostname"
                      - message: label domain "karpenter.sh" is restricted
                        rule: '!self.find("^[^/]*").endsWith("karpenter.sh") || self
                          in ["karpenter.sh/capacity-type", "karpenter.sh/nodepool"]'
                      - message: label domain "karpenter.k8s.aws" is restricted
                        rule: '!self.find("^[^/]*").endsWith("karpenter.k8s.aws")
                          || self in ["karpenter.k8s.aws/capacity-reservation-id",
                          "karpenter.k8s.aws/capacity-reservation-interruptible",
                          "karpenter.k8s.aws/capacity-reservation-type", "karpenter.k8s.aws/ec2nodeclass",
                          "karpenter.k8s.aws/instance-accelerator-count", "karpenter.k8s.aws/instance-accelerator-manufacturer",
                          "karpenter.k8s.aws/instance-accelerator-name", "karpenter.k8s.aws/instance-capability-flex",
                          "karpenter.k8s.aws/instance-category", "karpenter.k8s.aws/instance-cpu",
                          "karpenter.k8s.aws/instance-cpu-manufacturer", "karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz",
                          "karpenter.k8s.aws/instance-ebs-bandwidth", "karpenter.k8s.aws/instance-encryption-in-transit-supported",
                          "karpenter.k8s.aws/instance-family", "karpenter.k8s.aws/instance-generation",
                          "karpenter.k8s.aws/instance-gpu-count", "karpenter.k8s.aws/instance-gpu-manufacturer",
                          "karpenter.k8s.aws/instance-gpu-memory", "karpenter.k8s.aws/instance-gpu-name",
                          "karpenter.k8s.aws/instance-hypervisor", "karpenter.k8s.aws/instance-local-nvme",
                          "karpenter.k8s.aws/instance-memory", "karpenter.k8s.aws/instance-network-bandwidth",
                          "karpenter.k8s.aws/instance-size", "karpenter.k8s.aws/instance-tenancy",
                          "karpenter.k8s.aws/placement-group-id", "karpenter.k8s.aws/placement-group-partition"]'
                    operator:
                      description: Operator relates the label to the values.
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Lt
                      - Gte
                      - Lte
                      type: string
                    values:
                      description: Values are at least one for In and NotIn, and a
                        single whole number for Gt, Lt, Gte and Lte.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - message: operators In and NotIn need at least one value
                    rule: '!(self.operator in [''In'', ''NotIn'']) || (has(self.values)
                      && self.values.size() > 0)'
                  - message: operators Gt, Lt, Gte and Lte need exactly one value,
                      a whole number of 0 or more
                    rule: '!(self.operator in [''Gt'', ''Lt'', ''Gte'', ''Lte''])
                      || (has(self.values) && self.values.size() == 1 && int(self.values[0])
                      >= 0)'
                maxItems: 100
                type: array
              weight:
                description: 'Weight decides between overlays that set the same price
                  or resource: the heaviest wins. Unset counts as 0.'
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
            required:
            - requirements
            type: object
            x-kubernetes-validations:
            - message: price and priceAdjustment cannot both be set
              rule: '!has(self.price) || !has(self.priceAdjustment)'
          status:
            description: NodeOverlayStatus says whether the overlay is in use.
            properties:
              conditions:
                description: Conditions are ValidationSucceeded and Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  names:
    categories:
    - autoscaling
    kind: CapacityBuffer
    listKind: CapacityBufferList
    plural: capacitybuffers
    shortNames:
    - cb
    singular: capacitybuffer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provisioningStrategy
      name: Strategy
      type: string
    - jsonPath: .status.podTemplateRef.name
      name: PodTemplate
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[*].type
      name: ConditionsType
      type: string
    - jsonPath: .status.conditions[*].status
      name: ConditionsStatus
      type: string
    - jsonPath: .status.conditions[*].reason
      name: ConditionsReason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: CapacityBuffer keeps spare room for placeholder pods, which are
          never created.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: CapacityBufferSpec gives the shape and the number of the
              placeholders.
            properties:
              limits:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Limits cap the placeholders' summed requests. Without
                  replicas and percentage, there are as many as fit.
                type: object
              percentage:
                description: Percentage is the number of placeholders as a share of
                  the workload's replicas, rounded up.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              podTemplateRef:
                description: PodTemplateRef names the PodTemplate, in this namespace,
                  that gives the placeholders their shape.
                properties:
                  name:
                    description: Name is the object's name.
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                default: buffer.x-k8s.io/active-capacity
                description: ProvisioningStrategy says how the room is kept. Only
                  the default is supported.
                type: string
              replicas:
                description: Replicas is the number of placeholders, unless percentage
                  gives more.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              scalableRef:
                description: ScalableRef names the workload, in this namespace, whose
                  pod template gives the placeholders their shape.
                properties:
                  apiGroup:
                    description: APIGroup is the workload's group. Empty stands for
                      apps.
                    type: string
                  kind:
                    description: Kind is Deployment, StatefulSet or ReplicaSet.
                    minLength: 1
                    type: string
                  name:
                    description: Name is the workload's name.
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: podTemplateRef needs replicas or limits
              rule: '!has(self.podTemplateRef) || has(self.replicas) || has(self.limits)'
            - message: podTemplateRef and scalableRef cannot both be set
              rule: '!has(self.podTemplateRef) || !has(self.scalableRef)'
          status:
            description: CapacityBufferStatus says what the buffer came to, and whether
              its room is there.
            properties:
              conditions:
                description: Conditions are ReadyForProvisioning and Provisioning.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              podTemplateGeneration:
                description: PodTemplateGeneration is that PodTemplate's generation.
                format: int64
                type: integer
              podTemplateRef:
                description: PodTemplateRef names the PodTemplate in use, if the shape
                  comes from one.
                properties:
                  name:
                    description: Name is the object's name.
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                description: ProvisioningStrategy is the strategy in use.
                type: string
              replicas:
                description: Replicas is the number of placeholders.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: ec2nodeclasses.karpenter.k8s.aws
spec:
  group: karpenter.k8s.aws
  names:
    categories:
    - karpenter
    kind: EC2NodeClass
    listKind: EC2NodeClassList
    plural: ec2nodeclasses
    shortNames:
    - ec2nc
    - ec2ncs
    singular: ec2nodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.role
      name: Role
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: EC2NodeClass says how to build a node on EC2.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: EC2NodeClassSpec is a node's network, image, identity, disks
              and kubelet settings.
            properties:
              amiFamily:
                description: AMIFamily decides the user data and default disks. With
                  an alias it defaults to the alias's family.
                enum:
                - AL2
                - AL2023
                - Bottlerocket
                - Custom
                - Windows2019
                - Windows2022
                - Windows2025
                maxLength: 30
                type: string
              amiSelectorTerms:
                description: AMISelectorTerms choose the images. Of those that suit
                  an instance type, the newest is used.
                items:
                  description: AMISelectorTerm matches the images that satisfy all
                    of its fields.
                  properties:
                    alias:
                      description: Alias names an EKS-optimized image as family@version,
                        such as al2023@latest or al2023@v20240625.
                      maxLength: 30
                      type: string
                      x-kubernetes-validations:
                      - message: an alias has the form family@version
                        rule: self.matches('^[a-zA-Z0-9]+@.+$')
                      - message: the family must be al2, al2023, bottlerocket, windows2019,
                          windows2022 or windows2025
                        rule: self.find('^[^@]*') in ['al2', 'al2023', 'bottlerocket',
                          'windows2019', 'windows2022', 'windows2025']
                      - message: the version of a Windows family must be latest
                        rule: '!self.startsWith(''windows'') || self.matches(''^[^@]*@latest$'')'
                    id:
                      description: ID is an image's ID.
                      pattern: ami-[0-9a-z]+
                      type: string
                    name:
                      description: Name is the image's name, and may hold wildcards.
                        Without Owner, the owners are self and amazon.
                      type: string
                    owner:
                      description: Owner is an account ID, self, amazon or aws-marketplace.
                      type: string
                    ssmParameter:
                      description: SSMParameter names a parameter whose value is an
                        image ID.
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: TagSelector matches a resource that has all of
                        these tags. The value * matches any value.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key and value cannot be empty
                        rule: self.all(k, size(k) > 0 && size(self[k]) > 0)
                  type: object
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each term needs alias, id, name, tags or ssmParameter
                  rule: self.all(t, has(t.alias) || has(t.id) || has(t.name) || has(t.tags)
                    || has(t.ssmParameter))
                - message: id cannot be combined with alias, name, owner or tags
                  rule: '!self.exists(t, has(t.id) && (has(t.alias) || has(t.name)
                    || has(t.owner) || has(t.tags)))'
                - message: alias cannot be combined with id, name, owner or tags
                  rule: '!self.exists(t, has(t.alias) && (has(t.id) || has(t.name)
                    || has(t.owner) || has(t.tags)))'
                - message: an alias must be the only term
                  rule: self.size() == 1 || !self.exists(t, has(t.alias))
              associatePublicIPAddress:
                description: AssociatePublicIPAddress, if set, overrides the subnet's
                  setting.
                type: boolean
              blockDeviceMappings:
                description: BlockDeviceMappings, if any, replace all of the family's
                  default disks.
                items:
                  description: BlockDeviceMapping is one disk of a node.
                  properties:
                    deviceName:
                      description: DeviceName is the disk's name in the instance,
                        such as /dev/xvda.
                      type: string
                    ebs:
                      description: BlockDevice is an EBS volume that is made with
                        the instance.
                      properties:
                        deleteOnTermination:
                          description: DeleteOnTermination deletes the volume with
                            its instance.
                          type: boolean
                        encrypted:
                          description: Encrypted encrypts the volume.
                          type: boolean
                        iops:
                          description: IOPS is the provisioned number of operations
                            a second.
                          format: int64
                          type: integer
                        kmsKeyID:
                          description: KMSKeyID names the key that encrypts the volume.
                          type: string
                        snapshotID:
                          description: SnapshotID names the snapshot that the volume
                            starts as.
                          type: string
                        throughput:
                          description: Throughput is a gp3 volume's provisioned MiB
                            a second.
                          format: int64
                          type: integer
                        volumeInitializationRate:
                          description: VolumeInitializationRate is how fast the snapshot
                            is copied in, in MiB a second.
                          format: int32
                          maximum: 300
                          minimum: 100
                          type: integer
                        volumeSize:
                          description: VolumeSize is a whole number of Gi (to 59000),
                            G (64000), Ti (58) or T (64). It is rounded up to GiB.
                          pattern: ^(([1-9][0-9]{0,3}|[1-4][0-9]{4}|5[0-8][0-9]{3}|59000)Gi|([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-3][0-9]{3}|64000)G|([1-9]|[1-4][0-9]|5[0-8])Ti|([1-9]|[1-5][0-9]|6[0-4])T)$
                          type: string
                        volumeType:
                          description: VolumeType is the kind of EBS volume.
                          enum:
                          - standard
                          - io1
                          - io2
                          - gp2
                          - gp3
                          - sc1
                          - st1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: volumeSize or snapshotID must be set
                        rule: has(self.volumeSize) || has(self.snapshotID)
                      - message: volumeInitializationRate needs a snapshotID
                        rule: '!has(self.volumeInitializationRate) || (has(self.snapshotID)
                          && size(self.snapshotID) > 0)'
                    rootVolume:
                      description: RootVolume marks the disk that holds the kubelet's
                        directory, and so the ephemeral storage.
                      type: boolean
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-validations:
                - message: at most one mapping can be the rootVolume
                  rule: self.filter(m, has(m.rootVolume) && m.rootVolume).size() <=
                    1
              capacityReservationSelectorTerms:
                description: CapacityReservationSelectorTerms choose the reservations
                  that nodes may use.
                items:
                  description: CapacityReservationSelectorTerm matches the reservations
                    that satisfy all of its fields.
                  properties:
                    id:
                      description: ID is a reservation's ID.
                      pattern: ^cr-[0-9a-z]+$
                      type: string
                    instanceMatchCriteria:
                      description: InstanceMatchCriteria selects reservations by how
                        they accept instances.
                      enum:
                      - open
                      - targeted
                      type: string
                    ownerID:
                      description: OwnerID is the account that owns the reservation.
                      pattern: ^[0-9]{12}$
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: TagSelector matches a resource that has all of
                        these tags. The value * matches any value.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key and value cannot be empty
                        rule: self.all(k, size(k) > 0 && size(self[k]) > 0)
                  type: object
                maxItems: 30
                type: array
                x-kubernetes-validations:
                - message: each term needs id, tags or instanceMatchCriteria
                  rule: self.all(t, has(t.id) || has(t.tags) || has(t.instanceMatchCriteria))
                - message: id cannot be combined with tags, ownerID or instanceMatchCriteria
                  rule: self.size() == 0 || !self.all(t, has(t.id) && (has(t.tags)
                    || has(t.ownerID) || has(t.instanceMatchCriteria)))
              connectionTracking:
                description: ConnectionTracking sets the time-outs of idle connections.
                  Only Nitro types support it.
                properties:
                  tcpEstablishedTimeout:
                    description: TCPEstablishedTimeout is how many seconds an idle
                      TCP connection is tracked.
                    format: int32
                    maximum: 432000
                    minimum: 60
                    type: integer
                  udpStreamTimeout:
                    description: UDPStreamTimeout is how many seconds an idle UDP
                      flow is tracked after several exchanges.
                    format: int32
                    maximum: 180
                    minimum: 60
                    type: integer
                  udpTimeout:
                    description: UDPTimeout is how many seconds an idle UDP flow is
                      tracked after one exchange at most.
                    format: int32
                    maximum: 60
                    minimum: 30
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: at least one time-out must be set
                  rule: has(self.tcpEstablishedTimeout) || has(self.udpStreamTimeout)
                    || has(self.udpTimeout)
              context:
                description: Context is passed to CreateFleet.
                type: string
              cpuOptions:
                description: CPUOptions configure the processor.
                properties:
                  nestedVirtualization:
                    description: NestedVirtualization, if enabled, limits the class
                      to the types that support it.
                    enum:
                    - enabled
                    - disabled
                    type: string
                type: object
              detailedMonitoring:
                description: DetailedMonitoring turns on one-minute CloudWatch metrics.
                type: boolean
              instanceProfile:
                description: InstanceProfile names an existing instance profile, in
                  place of Role.
                minLength: 1
                type: string
              instanceStorePolicy:
                description: InstanceStorePolicy RAID0 puts the node's ephemeral storage
                  on its local disks.
                enum:
                - RAID0
                type: string
              ipPrefixCount:
                description: 'IPPrefixCount is how many address prefixes the interface
                  starts with: IPv6 ones in an IPv6 cluster.'
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              kubelet:
                description: Kubelet holds kubelet settings. Those that size a node
                  also change the allocatable that is planned with.
                properties:
                  clusterDNS:
                    description: ClusterDNS defaults to the address of the Service
                      kube-system/kube-dns.
                    items:
                      type: string
                    type: array
                  cpuCFSQuota:
                    description: CPUCFSQuota says whether containers' CPU limits are
                      enforced.
                    type: boolean
                  evictionHard:
                    additionalProperties:
                      description: Threshold is a quantity, or a percentage of capacity.
                      pattern: ^(([0-9]{1,2}(\.[0-9]+)?|100(\.0+)?)%|\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?)$
                      type: string
                    description: EvictionHard holds the thresholds at which pods are
                      evicted at once.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys must be among memory.available, nodefs.available,
                        nodefs.inodesFree, imagefs.available, imagefs.inodesFree and
                        pid.available
                      rule: self.all(k, k in ['memory.available', 'nodefs.available',
                        'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree',
                        'pid.available'])
                  evictionMaxPodGracePeriod:
                    description: EvictionMaxPodGracePeriod is the most seconds that
                      a pod gets to end in a soft eviction.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  evictionSoft:
                    additionalProperties:
                      description: Threshold is a quantity, or a percentage of capacity.
                      pattern: ^(([0-9]{1,2}(\.[0-9]+)?|100(\.0+)?)%|\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?)$
                      type: string
                    description: EvictionSoft holds the thresholds at which pods are
                      evicted after a grace period.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys must be among memory.available, nodefs.available,
                        nodefs.inodesFree, imagefs.available, imagefs.inodesFree and
                        pid.available
                      rule: self.all(k, k in ['memory.available', 'nodefs.available',
                        'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree',
                        'pid.available'])
                  evictionSoftGracePeriod:
                    additionalProperties:
                      description: GracePeriod is a duration such as 90s or 1m30s.
                      pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                      type: string
                    description: EvictionSoftGracePeriod is how long each soft threshold
                      may be passed.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys must be among memory.available, nodefs.available,
                        nodefs.inodesFree, imagefs.available, imagefs.inodesFree and
                        pid.available
                      rule: self.all(k, k in ['memory.available', 'nodefs.available',
                        'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree',
                        'pid.available'])
                  imageGCHighThresholdPercent:
                    description: ImageGCHighThresholdPercent is the disk usage above
                      which images are collected.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  imageGCLowThresholdPercent:
                    description: ImageGCLowThresholdPercent is the disk usage at which
                      image collection stops.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  kubeReserved:
                    additionalProperties:
                      description: Amount is a quantity that is not negative.
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      type: string
                    description: KubeReserved is kept for Kubernetes' own daemons.
                      It replaces the defaults key by key.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys must be among cpu, memory, ephemeral-storage
                        and pid
                      rule: self.all(k, k in ['cpu', 'memory', 'ephemeral-storage',
                        'pid'])
                  maxPods:
                    description: MaxPods replaces the family's limit of pods on a
                      node.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  podsPerCore:
                    description: PodsPerCore, if positive, also limits pods by the
                      number of vCPUs.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  systemReserved:
                    additionalProperties:
                      description: Amount is a quantity that is not negative.
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      type: string
                    description: SystemReserved is kept for the operating system.
                    type: object
                    x-kubernetes-validations:
                    - message: the keys must be among cpu, memory, ephemeral-storage
                        and pid
                      rule: self.all(k, k in ['cpu', 'memory', 'ephemeral-storage',
                        'pid'])
                type: object
                x-kubernetes-validations:
                - message: imageGCHighThresholdPercent must be greater than imageGCLowThresholdPercent
                  rule: '!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent)
                    || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent'
                - message: each key of evictionSoft needs an evictionSoftGracePeriod
                  rule: '!has(self.evictionSoft) || self.evictionSoft.all(k, has(self.evictionSoftGracePeriod)
                    && k in self.evictionSoftGracePeriod)'
                - message: each key of evictionSoftGracePeriod needs an evictionSoft
                    threshold
                  rule: '!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(k,
                    has(self.evictionSoft) && k in self.evictionSoft)'
              metadataOptions:
                default:
                  httpEndpoint: enabled
                  httpProtocolIPv6: disabled
                  httpPutResponseHopLimit: 1
                  httpTokens: required
                description: MetadataOptions configure the instance metadata service.
                  By default only the host network reaches it.
                properties:
                  httpEndpoint:
                    default: enabled
                    description: HTTPEndpoint turns the instance metadata service
                      on or off.
                    enum:
                    - enabled
                    - disabled
                    type: string
                  httpProtocolIPv6:
                    default: disabled
                    description: HTTPProtocolIPv6 turns its IPv6 endpoint on or off.
                    enum:
                    - enabled
                    - disabled
                    type: string
                  httpPutResponseHopLimit:
                    default: 1
                    description: HTTPPutResponseHopLimit must be 2 or more for pods
                      off the host network to reach the service.
                    format: int64
                    maximum: 64
                    minimum: 1
                    type: integer
                  httpTokens:
                    default: required
                    description: HTTPTokens says whether callers need a session token,
                      as in IMDSv2.
                    enum:
                    - required
                    - optional
                    type: string
                type: object
              networkInterfaces:
                description: NetworkInterfaces, if any, are the interfaces that a
                  node is launched with.
                items:
                  description: NetworkInterface is one interface that a node is launched
                    with.
                  properties:
                    deviceIndex:
                      description: DeviceIndex is the interface's position on its
                        network card.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    interfaceType:
                      description: InterfaceType is the kind of interface.
                      enum:
                      - interface
                      - efa-only
                      type: string
                    networkCardIndex:
                      description: NetworkCardIndex is the network card that it is
                        attached to.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                  required:
                  - deviceIndex
                  - interfaceType
                  - networkCardIndex
                  type: object
                maxItems: 150
                type: array
                x-kubernetes-validations:
                - message: device 0 of card 0 must be listed, with type interface
                  rule: self.size() == 0 || self.exists(n, n.networkCardIndex == 0
                    && n.deviceIndex == 0 && n.interfaceType == 'interface')
                - message: each pair of networkCardIndex and deviceIndex can be listed
                    only once
                  rule: self.all(a, self.exists_one(b, a.networkCardIndex == b.networkCardIndex
                    && a.deviceIndex == b.deviceIndex))
                - message: a card can have at most one efa-only interface
                  rule: self.all(a, a.interfaceType != 'efa-only' || self.exists_one(b,
                    a.networkCardIndex == b.networkCardIndex && b.interfaceType ==
                    'efa-only'))
              placementGroupSelector:
                description: PlacementGroupSelector names the placement group that
                  nodes are launched in.
                properties:
                  id:
                    description: ID is the group's ID.
                    pattern: ^pg-[0-9a-z]+$
                    type: string
                  name:
                    description: Name is the group's name.
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: exactly one of name and id must be set
                  rule: has(self.name) != has(self.id)
              role:
                description: Role is the nodes' IAM role. An instance profile is made
                  for it.
                minLength: 1
                type: string
              securityGroupSelectorTerms:
                description: 'SecurityGroupSelectorTerms choose the nodes'' security
                  groups: every group that matches a term.'
                items:
                  description: SecurityGroupSelectorTerm matches security groups by
                    tags, by ID or by name.
                  properties:
                    id:
                      description: ID is a security group's ID.
                      pattern: sg-[0-9a-z]+
                      type: string
                    name:
                      description: Name is the group's own name, not its Name tag.
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: TagSelector matches a resource that has all of
                        these tags. The value * matches any value.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key and value cannot be empty
                        rule: self.all(k, size(k) > 0 && size(self[k]) > 0)
                  type: object
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each term needs tags, id or name
                  rule: self.all(t, has(t.tags) || has(t.id) || has(t.name))
                - message: id cannot be combined with tags or name
                  rule: '!self.all(t, has(t.id) && (has(t.tags) || has(t.name)))'
                - message: name cannot be combined with tags or id
                  rule: '!self.all(t, has(t.name) && (has(t.tags) || has(t.id)))'
              subnetSelectorTerms:
                description: SubnetSelectorTerms choose the subnets that nodes may
                  be launched in. A subnet must match one term.
                items:
                  description: SubnetSelectorTerm matches subnets by tags or by ID.
                  properties:
                    id:
                      description: ID is a subnet's ID.
                      pattern: subnet-[0-9a-z]+
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: TagSelector matches a resource that has all of
                        these tags. The value * matches any value.
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag's key and value cannot be empty
                        rule: self.all(k, size(k) > 0 && size(self[k]) > 0)
                  type: object
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each term needs tags or id
                  rule: self.all(t, has(t.tags) || has(t.id))
                - message: id cannot be combined with tags
                  rule: '!self.all(t, has(t.id) && has(t.tags))'
              tags:
                additionalProperties:
                  type: string
                description: Tags are put on instances, volumes, network interfaces
                  and launch templates.
                type: object
                x-kubernetes-validations:
                - message: a tag's key cannot be empty
                  rule: self.all(k, k != '')
                - message: tags that start with kubernetes.io/cluster are restricted
                  rule: self.all(k, !k.startsWith('kubernetes.io/cluster'))
                - message: tag eks:eks-cluster-name is restricted
                  rule: '!(''eks:eks-cluster-name'' in self)'
                - message: tag karpenter.sh/nodepool is restricted
                  rule: '!(''karpenter.sh/nodepool'' in self)'
                - message: tag karpenter.sh/nodeclaim is restricted
                  rule: '!(''karpenter.sh/nodeclaim'' in self)'
                - message: tag karpenter.k8s.aws/ec2nodeclass is restricted
                  rule: '!(''karpenter.k8s.aws/ec2nodeclass'' in self)'
              userData:
                description: UserData is merged with the family's own. For the Custom
                  family it is the whole user data.
                type: string
            required:
            - amiSelectorTerms
            - securityGroupSelectorTerms
            - subnetSelectorTerms
            type: object
            x-kubernetes-validations:
            - message: exactly one of role and instanceProfile must be set
              rule: has(self.role) != has(self.instanceProfile)
            - message: amiFamily must be set unless amiSelectorTerms has an alias
              rule: has(self.amiFamily) || self.amiSelectorTerms.exists(t, has(t.alias))
            - message: with an alias, amiFamily must be the alias's family or Custom
              rule: '!has(self.amiFamily) || self.amiFamily == ''Custom'' || self.amiSelectorTerms.all(t,
                !has(t.alias) || t.alias.find(''^[^@]*'') == self.amiFamily.lowerAscii())'
          status:
            description: EC2NodeClassStatus is what the spec's selectors resolve to.
            properties:
              amis:
                description: AMIs are listed newest first. An instance type gets the
                  first that suits it.
                items:
                  description: AMI is a selected image.
                  properties:
                    deprecated:
                      type: boolean
                    id:
                      type: string
                    name:
                      type: string
                    requirements:
                      description: Requirements say which instance types the image
                        suits.
                      items:
                        description: |-
                          A node selector requirement is a selector that contains values, a key, and an operator
                          that relates the key and values.
                        properties:
                          key:
                            description: The label key that the selector applies to.
                            type: string
                          operator:
                            description: |-
                              Represents a key's relationship to a set of values.
                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                            type: string
                          values:
                            description: |-
                              An array of string values. If the operator is In or NotIn,
                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                              the values array must be empty. If the operator is Gt or Lt, the values
                              array must have a single element, which will be interpreted as an integer.
                              This array is replaced during a strategic merge patch.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                  required:
                  - id
                  - requirements
                  type: object
                type: array
              capacityReservations:
                items:
                  description: CapacityReservation is a selected reservation.
                  properties:
                    availabilityZone:
                      type: string
                    endTime:
                      format: date-time
                      type: string
                    id:
                      pattern: ^cr-[0-9a-z]+$
                      type: string
                    instanceMatchCriteria:
                      enum:
                      - open
                      - targeted
                      type: string
                    instanceType:
                      type: string
                    interruptible:
                      type: boolean
                    ownerID:
                      pattern: ^[0-9]{12}$
                      type: string
                    reservationType:
                      default: default
                      enum:
                      - default
                      - capacity-block
                      type: string
                    state:
                      default: active
                      description: State is expiring in the last 40 minutes of a capacity
                        block.
                      enum:
                      - active
                      - expiring
                      type: string
                  required:
                  - availabilityZone
                  - id
                  - instanceMatchCriteria
                  - instanceType
                  - ownerID
                  type: object
                type: array
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              instanceProfile:
                description: InstanceProfile is the name of the profile that nodes
                  are launched with.
                type: string
              securityGroups:
                items:
                  description: SecurityGroup is a selected security group.
                  properties:
                    id:
                      type: string
                    name:
                      type: string
                  required:
                  - id
                  type: object
                type: array
              subnets:
                description: Subnets are listed with the most free addresses first.
                items:
                  description: Subnet is a selected subnet.
                  properties:
                    id:
                      type: string
                    zone:
                      type: string
                    zoneID:
                      type: string
                  required:
                  - id
                  - zone
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

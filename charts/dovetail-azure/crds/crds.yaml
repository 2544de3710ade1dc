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
                        - message: label domain "karpenter.azure.com" is restricted
                          rule: self.all(key, !key.find("^[^/]*").endsWith("karpenter.azure.com")
                            || key in ["karpenter.azure.com/aksnodeclass", "karpenter.azure.com/placement-scope",
                            "karpenter.azure.com/sku-cpu", "karpenter.azure.com/sku-family",
                            "karpenter.azure.com/sku-gpu-count", "karpenter.azure.com/sku-gpu-manufacturer",
                            "karpenter.azure.com/sku-gpu-name", "karpenter.azure.com/sku-memory",
                            "karpenter.azure.com/sku-name", "karpenter.azure.com/sku-networking-accelerated",
                            "karpenter.azure.com/sku-series", "karpenter.azure.com/sku-storage-ephemeralos-maxsize",
                            "karpenter.azure.com/sku-storage-premium-capable", "karpenter.azure.com/sku-storage-ultra-ssd",
                            "karpenter.azure.com/sku-version"])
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
                              - message: label domain "karpenter.azure.com" is restricted
                                rule: '!self.find("^[^/]*").endsWith("karpenter.azure.com")
                                  || self in ["karpenter.azure.com/aksnodeclass",
                                  "karpenter.azure.com/placement-scope", "karpenter.azure.com/sku-cpu",
                                  "karpenter.azure.com/sku-family", "karpenter.azure.com/sku-gpu-count",
                                  "karpenter.azure.com/sku-gpu-manufacturer", "karpenter.azure.com/sku-gpu-name",
                                  "karpenter.azure.com/sku-memory", "karpenter.azure.com/sku-name",
                                  "karpenter.azure.com/sku-networking-accelerated",
                                  "karpenter.azure.com/sku-series", "karpenter.azure.com/sku-storage-ephemeralos-maxsize",
                                  "karpenter.azure.com/sku-storage-premium-capable",
                                  "karpenter.azure.com/sku-storage-ultra-ssd", "karpenter.azure.com/sku-version"]'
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
                      - message: label domain "karpenter.azure.com" is restricted
                        rule: '!self.find("^[^/]*").endsWith("karpenter.azure.com")
                          || self in ["karpenter.azure.com/aksnodeclass", "karpenter.azure.com/placement-scope",
                          "karpenter.azure.com/sku-cpu", "karpenter.azure.com/sku-family",
                          "karpenter.azure.com/sku-gpu-count", "karpenter.azure.com/sku-gpu-manufacturer",
                          "karpenter.azure.com/sku-gpu-name", "karpenter.azure.com/sku-memory",
                          "karpenter.azure.com/sku-name", "karpenter.azure.com/sku-networking-accelerated",
                          "karpenter.azure.com/sku-series", "karpenter.azure.com/sku-storage-ephemeralos-maxsize",
                          "karpenter.azure.com/sku-storage-premium-capable", "karpenter.azure.com/sku-storage-ultra-ssd",
                          "karpenter.azure.com/sku-version"]'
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
                      - message: label domain "karpenter.azure.com" is restricted
                        rule: '!self.find("^[^/]*").endsWith("karpenter.azure.com")
                          || self in ["karpenter.azure.com/aksnodeclass", "karpenter.azure.com/placement-scope",
                          "karpenter.azure.com/sku-cpu", "karpenter.azure.com/sku-family",
                          "karpenter.azure.com/sku-gpu-count", "karpenter.azure.com/sku-gpu-manufacturer",
                          "karpenter.azure.com/sku-gpu-name", "karpenter.azure.com/sku-memory",
                          "karpenter.azure.com/sku-name", "karpenter.azure.com/sku-networking-accelerated",
                          "karpenter.azure.com/sku-series", "karpenter.azure.com/sku-storage-ephemeralos-maxsize",
                          "karpenter.azure.com/sku-storage-premium-capable", "karpenter.azure.com/sku-storage-ultra-ssd",
                          "karpenter.azure.com/sku-version"]'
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
  name: aksnodeclasses.karpenter.azure.com
spec:
  group: karpenter.azure.com
  names:
    categories:
    - karpenter
    kind: AKSNodeClass
    listKind: AKSNodeClassList
    plural: aksnodeclasses
    shortNames:
    - aksnc
    - aksncs
    singular: aksnodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: AKSNodeClass says how to build a node of AKS.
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
            default: {}
            description: AKSNodeClassSpec is what a user asks of a class.
            properties:
              artifactStreaming:
                description: ArtifactStreaming has images streamed from the registry.
                  It leaves out arm64.
                properties:
                  enabled:
                    description: Enabled turns it on.
                    type: boolean
                type: object
              fipsMode:
                description: FIPSMode asks for an image that is validated for FIPS.
                enum:
                - FIPS
                - Disabled
                type: string
              gpu:
                description: GPU says who installs a GPU's driver.
                properties:
                  mode:
                    description: Mode is Driver, the default, for AKS to do it, which
                      leaves out the sizes that it has none for.
                    enum:
                    - Driver
                    - None
                    type: string
                type: object
              imageFamily:
                default: Ubuntu
                description: ImageFamily is the operating system. AKS picks the image.
                enum:
                - Ubuntu
                - Ubuntu2204
                - Ubuntu2404
                - AzureLinux
                type: string
              kubelet:
                description: Kubelet holds the kubelet's settings.
                properties:
                  allowedUnsafeSysctls:
                    items:
                      type: string
                    type: array
                  containerLogMaxFiles:
                    format: int32
                    minimum: 2
                    type: integer
                  containerLogMaxSize:
                    pattern: ^[0-9]{1,6}(Ki|Mi|Gi)$
                    type: string
                  cpuCFSQuota:
                    type: boolean
                  cpuCFSQuotaPeriod:
                    pattern: ^[0-9]+(us|ms|s)$
                    type: string
                  cpuManagerPolicy:
                    enum:
                    - none
                    - static
                    type: string
                  failSwapOn:
                    type: boolean
                  imageGCHighThresholdPercent:
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  imageGCLowThresholdPercent:
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  podPidsLimit:
                    format: int32
                    type: integer
                  topologyManagerPolicy:
                    enum:
                    - none
                    - best-effort
                    - restricted
                    - single-numa-node
                    type: string
                type: object
              linuxOSConfig:
                description: LinuxOSConfig is not supported, and a class that has
                  it launches nothing.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              localDNS:
                description: LocalDNS is not supported, and a class that has it launches
                  nothing.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              maxPods:
                description: MaxPods is how many pods a node takes. The default depends
                  on the cluster's network.
                format: int32
                maximum: 250
                minimum: 10
                type: integer
              osDiskSizeGB:
                default: 128
                description: OSDiskSizeGB is the size of the disk. It is ephemeral
                  where the VM size has room for it.
                format: int32
                maximum: 2048
                minimum: 30
                type: integer
              security:
                description: Security holds the VM's protections.
                properties:
                  encryptionAtHost:
                    description: EncryptionAtHost leaves out the sizes that lack it.
                    type: boolean
                  trustedLaunch:
                    description: TrustedLaunch leaves out the sizes that lack it.
                    properties:
                      secureBoot:
                        description: SecureBoot has it boot only signed code.
                        type: boolean
                      vtpm:
                        description: VTPM gives it a virtual TPM.
                        type: boolean
                    type: object
                type: object
              tags:
                additionalProperties:
                  type: string
                description: Tags are put on each new machine.
                type: object
              vnetSubnetID:
                description: VNETSubnetID is a subnet of the cluster's virtual network.
                pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[^/]+/providers/Microsoft\.Network/virtualNetworks/[^/]+/subnets/[^/]+$
                type: string
            type: object
          status:
            description: AKSNodeClassStatus is what was last seen of a class. Other
              fields, which Karpenter writes, are kept and not read.
            properties:
              conditions:
                description: Conditions hold Ready.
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
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
                          type: string
                        description: Labels are put on every node, and pods may select
                          on them.
                        maxProperties: 100
                        type: object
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
                      requirements:
                        description: Requirements must all hold for the node's labels.
                          The list may be empty, but not null.
                        items:
                          description: Requirement constrains one label of a node.
                          properties:
                            key:
                              description: Key is the label's key.
                              type: string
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
                              type: string
                            key:
                              description: Required. The taint key to be applied to
                                a node.
                              type: string
                            timeAdded:
                              description: TimeAdded represents the time at which
                                the taint was added.
                              format: date-time
                              type: string
                            value:
                              description: The taint value corresponding to the taint
                                key.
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
                              type: string
                            key:
                              description: Required. The taint key to be applied to
                                a node.
                              type: string
                            timeAdded:
                              description: TimeAdded represents the time at which
                                the taint was added.
                              format: date-time
                              type: string
                            value:
                              description: The taint value corresponding to the taint
                                key.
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

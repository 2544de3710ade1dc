---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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

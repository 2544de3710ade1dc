package apis_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/apis"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

func TestAPIs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "EC2NodeClass")
}

var api client.Client

var _ = BeforeSuite(func(ctx context.Context) {
	cluster, err := testenv.Start(ctx, testenv.Options{CRDs: apis.CRDs()})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	api, err = client.New(cluster.Config, client.Options{FieldValidation: "Strict"})
	Expect(err).NotTo(HaveOccurred())
})

// submit sends a minimal class with the fields laid over its spec. A null removes a field.
func submit(fields string) (*unstructured.Unstructured, error) {
	var base, overlay map[string]any
	Expect(yaml.Unmarshal([]byte(`{role: node, amiSelectorTerms: [{alias: al2023@latest}],
  subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}]}`), &base)).To(Succeed())
	Expect(yaml.Unmarshal([]byte("{"+fields+"}"), &overlay)).To(Succeed())
	class := &unstructured.Unstructured{Object: map[string]any{
		"spec": lo.OmitBy(lo.Assign(base, overlay), func(_ string, v any) bool { return v == nil }),
	}}
	class.SetGroupVersionKind(awsv1.GroupVersion.WithKind(awsv1.Kind))
	class.SetName("test")
	if err := api.Create(context.Background(), class, client.DryRunAll); err != nil {
		return nil, err
	}
	return class, nil
}

func many(n int, format string) string {
	return strings.Join(lo.Times(n, func(i int) string { return fmt.Sprintf(format, i) }), ", ")
}

const primary = "{networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}"

func size(s string) string { return "blockDeviceMappings: [{ebs: {volumeSize: '" + s + "'}}]" }

var _ = DescribeTable("The API server accepts",
	func(fields string) { Expect(submit(fields)).Error().NotTo(HaveOccurred()) },
	Entry("a minimal class", ""),
	Entry("a profile in place of a role", "role: null, instanceProfile: p"),
	Entry("mixed subnet terms beside a clean one", "subnetSelectorTerms: [{id: subnet-1, tags: {a: b}}, {tags: {a: '*'}}]"),
	Entry("mixed group terms beside a clean one", "securityGroupSelectorTerms: [{id: sg-1, name: web}, {tags: {a: b}}]"),
	Entry("mixed reservation terms beside a clean one", "capacityReservationSelectorTerms: [{id: cr-1, tags: {a: b}}, {instanceMatchCriteria: open, ownerID: '111122223333'}]"),
	Entry("empty optional lists", "capacityReservationSelectorTerms: [], networkInterfaces: [], blockDeviceMappings: []"),
	Entry("every kind of image term", "amiFamily: AL2, amiSelectorTerms: [{id: ami-1}, {name: x, owner: self, tags: {a: b}}, {ssmParameter: /p}]"),
	Entry("an alias with its own family", "amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@v1.20.0}]"),
	Entry("an alias with the Custom family", "amiFamily: Custom"),
	Entry("the latest Windows", "amiFamily: Windows2025, amiSelectorTerms: [{alias: windows2025@latest}]"),
	Entry("the largest size in Gi", size("59000Gi")),
	Entry("the largest size in G", size("64000G")),
	Entry("the largest size in Ti", size("58Ti")),
	Entry("the largest size in T", size("64T")),
	Entry("a whole disk", `blockDeviceMappings: [{deviceName: /dev/xvda, rootVolume: true, ebs: {snapshotID: snap-1, volumeInitializationRate: 100,
  volumeType: gp3, iops: 4000, throughput: 200, encrypted: true, deleteOnTermination: true, kmsKeyID: k}}, {rootVolume: false}]`),
	Entry("every kubelet setting", `kubelet: {clusterDNS: [10.0.0.10], maxPods: 0, podsPerCore: 2, kubeReserved: {cpu: 100m, pid: 1k},
  systemReserved: {memory: 1.5Gi, ephemeral-storage: "1e9"}, evictionHard: {memory.available: 5%, nodefs.available: 100%},
  evictionSoft: {pid.available: 500Mi}, evictionSoftGracePeriod: {pid.available: 1m30s}, evictionMaxPodGracePeriod: 60,
  imageGCHighThresholdPercent: 85, imageGCLowThresholdPercent: 80, cpuCFSQuota: false}`),
	Entry("one EFA on each card", "networkInterfaces: ["+primary+`, {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only},
  {networkCardIndex: 1, deviceIndex: 0, interfaceType: efa-only}]`),
	Entry("the most interfaces", "networkInterfaces: ["+many(150, "{networkCardIndex: %d, deviceIndex: 0, interfaceType: interface}")+"]"),
	Entry("the remaining fields", `placementGroupSelector: {id: pg-1}, userData: x, tags: {team: a}, instanceStorePolicy: RAID0, detailedMonitoring: true,
  associatePublicIPAddress: false, ipPrefixCount: 0, connectionTracking: {udpTimeout: 30}, cpuOptions: {nestedVirtualization: enabled}, context: c`),
)

var _ = DescribeTable("The API server refuses",
	func(fields, message string) { Expect(submit(fields)).Error().To(MatchError(ContainSubstring(message))) },
	Entry("a misspelt field", "rolle: x", `unknown field "spec.rolle"`),
	Entry("neither role nor profile", "role: null", "exactly one of role and instanceProfile"),
	Entry("both role and profile", "instanceProfile: p", "exactly one of role and instanceProfile"),
	Entry("an empty role", "role: ''", "spec.role"),
	Entry("an empty profile", "role: null, instanceProfile: ''", "spec.instanceProfile"),

	Entry("absent subnet terms", "subnetSelectorTerms: null", "spec.subnetSelectorTerms: Required"),
	Entry("no subnet terms", "subnetSelectorTerms: []", "at least 1"),
	Entry("31 subnet terms", "subnetSelectorTerms: ["+many(31, "{id: subnet-%d}")+"]", "at most 30"),
	Entry("an empty subnet term", "subnetSelectorTerms: [{}]", "each term needs tags or id"),
	Entry("a subnet ID with tags", "subnetSelectorTerms: [{id: subnet-1, tags: {a: b}}]", "id cannot be combined"),
	Entry("a malformed subnet ID", "subnetSelectorTerms: [{id: net}]", "subnetSelectorTerms[0].id"),
	Entry("an empty tag value in a term", "subnetSelectorTerms: [{tags: {a: ''}}]", "cannot be empty"),
	Entry("an empty tag key in a term", "securityGroupSelectorTerms: [{tags: {'': a}}]", "cannot be empty"),
	Entry("21 tags in a term", "subnetSelectorTerms: [{tags: {"+many(21, "k%d: v")+"}}]", "at most 20"),

	Entry("absent group terms", "securityGroupSelectorTerms: null", "spec.securityGroupSelectorTerms: Required"),
	Entry("no group terms", "securityGroupSelectorTerms: []", "at least 1"),
	Entry("31 group terms", "securityGroupSelectorTerms: ["+many(31, "{id: sg-%d}")+"]", "at most 30"),
	Entry("an empty group term", "securityGroupSelectorTerms: [{}]", "each term needs tags, id or name"),
	Entry("a group ID with tags", "securityGroupSelectorTerms: [{id: sg-1, tags: {a: b}}]", "id cannot be combined"),
	Entry("a group name with tags", "securityGroupSelectorTerms: [{name: web, tags: {a: b}}]", "name cannot be combined"),
	Entry("a malformed group ID", "securityGroupSelectorTerms: [{id: web}]", "securityGroupSelectorTerms[0].id"),

	Entry("absent image terms", "amiSelectorTerms: null", "spec.amiSelectorTerms: Required"),
	Entry("no image terms", "amiFamily: AL2, amiSelectorTerms: []", "at least 1"),
	Entry("31 image terms", "amiFamily: AL2, amiSelectorTerms: ["+many(31, "{id: ami-%d}")+"]", "at most 30"),
	Entry("an owner alone", "amiFamily: AL2, amiSelectorTerms: [{owner: self}]", "each term needs alias"),
	Entry("an image ID with a name", "amiFamily: AL2, amiSelectorTerms: [{id: ami-1, name: x}, {id: ami-2}]", "id cannot be combined"),
	Entry("a malformed image ID", "amiFamily: AL2, amiSelectorTerms: [{id: x}]", "amiSelectorTerms[0].id"),
	Entry("an alias with an owner", "amiSelectorTerms: [{alias: al2@latest, owner: self}]", "alias cannot be combined"),
	Entry("an alias beside another term", "amiSelectorTerms: [{alias: al2@latest}, {id: ami-1}]", "must be the only term"),
	Entry("an alias without a version", "amiSelectorTerms: [{alias: al2023}]", "family@version"),
	Entry("an alias of an unknown family", "amiSelectorTerms: [{alias: ubuntu@latest}]", "the family must be"),
	Entry("an alias of 31 characters", "amiSelectorTerms: [{alias: al2023@"+strings.Repeat("v", 24)+"}]", "30"),
	Entry("a pinned Windows", "amiSelectorTerms: [{alias: windows2022@v1}]", "must be latest"),
	Entry("neither alias nor family", "amiSelectorTerms: [{id: ami-1}]", "amiFamily must be set"),
	Entry("a family that is not the alias's", "amiFamily: AL2", "the alias's family or Custom"),
	Entry("an unknown family", "amiFamily: Ubuntu", "spec.amiFamily: Unsupported value"),

	Entry("a reservation owner alone", "capacityReservationSelectorTerms: [{ownerID: '111122223333'}]", "each term needs id"),
	Entry("a reservation ID with criteria", "capacityReservationSelectorTerms: [{id: cr-1, instanceMatchCriteria: open}]", "id cannot be combined"),
	Entry("a malformed reservation ID", "capacityReservationSelectorTerms: [{id: xcr-1}]", "Terms[0].id"),
	Entry("a short reservation owner", "capacityReservationSelectorTerms: [{tags: {a: b}, ownerID: '1'}]", "Terms[0].ownerID"),
	Entry("unknown match criteria", "capacityReservationSelectorTerms: [{instanceMatchCriteria: any}]", "Unsupported value"),
	Entry("31 reservation terms", "capacityReservationSelectorTerms: ["+many(31, "{id: cr-%d}")+"]", "at most 30"),
	Entry("an empty placement group selector", "placementGroupSelector: {}", "exactly one of name and id"),
	Entry("a placement group by name and ID", "placementGroupSelector: {name: a, id: pg-1}", "exactly one of name and id"),
	Entry("an empty placement group name", "placementGroupSelector: {name: ''}", "placementGroupSelector.name"),
	Entry("a malformed placement group ID", "placementGroupSelector: {id: a}", "placementGroupSelector.id"),

	Entry("an empty tag key", "tags: {'': a}", "cannot be empty"),
	Entry("the cluster's ownership tag", "tags: {kubernetes.io/cluster/x: owned}", "restricted"),
	Entry("the cluster's name tag", "tags: {'eks:eks-cluster-name': a}", "restricted"),
	Entry("the pool tag", "tags: {karpenter.sh/nodepool: a}", "restricted"),
	Entry("the claim tag", "tags: {karpenter.sh/nodeclaim: a}", "restricted"),
	Entry("the class tag", "tags: {karpenter.k8s.aws/ec2nodeclass: a}", "restricted"),

	Entry("negative maxPods", "kubelet: {maxPods: -1}", "kubelet.maxPods"),
	Entry("negative podsPerCore", "kubelet: {podsPerCore: -1}", "kubelet.podsPerCore"),
	Entry("an unknown kubeReserved key", "kubelet: {kubeReserved: {gpu: '1'}}", "the keys must be among cpu"),
	Entry("an unknown systemReserved key", "kubelet: {systemReserved: {gpu: '1'}}", "the keys must be among cpu"),
	Entry("a negative reservation", "kubelet: {kubeReserved: {cpu: '-1'}}", "kubeReserved.cpu"),
	Entry("a reservation that is no quantity", "kubelet: {systemReserved: {memory: 1GB}}", "systemReserved.memory"),
	Entry("an unknown hard signal", "kubelet: {evictionHard: {memory: 5%}}", "the keys must be among memory.available"),
	Entry("an unknown soft signal", "kubelet: {evictionSoft: {x: 5%}, evictionSoftGracePeriod: {x: 1m}}", "the keys must be among memory.available"),
	Entry("a threshold over 100%", "kubelet: {evictionHard: {memory.available: 101%}}", "evictionHard"),
	Entry("a soft threshold without a grace period", "kubelet: {evictionSoft: {memory.available: 5%}}", "needs an evictionSoftGracePeriod"),
	Entry("a grace period without a soft threshold", "kubelet: {evictionSoftGracePeriod: {memory.available: 1m}}", "needs an evictionSoft threshold"),
	Entry("a grace period that is no duration", "kubelet: {evictionSoft: {pid.available: 5%}, evictionSoftGracePeriod: {pid.available: soon}}", "evictionSoftGracePeriod"),
	Entry("equal image collection thresholds", "kubelet: {imageGCHighThresholdPercent: 50, imageGCLowThresholdPercent: 50}", "must be greater"),
	Entry("an image collection threshold over 100", "kubelet: {imageGCHighThresholdPercent: 101}", "imageGCHighThresholdPercent"),
	Entry("a negative image collection threshold", "kubelet: {imageGCLowThresholdPercent: -1}", "imageGCLowThresholdPercent"),

	Entry("51 disks", "blockDeviceMappings: ["+many(51, "{deviceName: d%d}")+"]", "at most 50"),
	Entry("two root volumes", "blockDeviceMappings: [{rootVolume: true}, {rootVolume: true}]", "at most one mapping"),
	Entry("a volume without size or snapshot", "blockDeviceMappings: [{ebs: {volumeType: gp3}}]", "volumeSize or snapshotID"),
	Entry("an unknown volume type", "blockDeviceMappings: [{ebs: {volumeSize: 1Gi, volumeType: ssd}}]", "Unsupported value"),
	Entry("an initialization rate without a snapshot", "blockDeviceMappings: [{ebs: {volumeSize: 1Gi, volumeInitializationRate: 100}}]", "needs a snapshotID"),
	Entry("an initialization rate of 301", "blockDeviceMappings: [{ebs: {snapshotID: s, volumeInitializationRate: 301}}]", "volumeInitializationRate"),
	Entry("a size of zero", size("0Gi"), "volumeSize"),
	Entry("a size without a unit", size("20"), "volumeSize"),
	Entry("a fractional size", size("1.5Ti"), "volumeSize"),
	Entry("too many Gi", size("59001Gi"), "volumeSize"),
	Entry("too many G", size("64001G"), "volumeSize"),
	Entry("too many Ti", size("59Ti"), "volumeSize"),
	Entry("too many T", size("65T"), "volumeSize"),
	Entry("an unknown store policy", "instanceStorePolicy: RAID1", "Unsupported value"),

	Entry("an unknown endpoint state", "metadataOptions: {httpEndpoint: open}", "httpEndpoint"),
	Entry("an unknown IPv6 state", "metadataOptions: {httpProtocolIPv6: open}", "httpProtocolIPv6"),
	Entry("an unknown token state", "metadataOptions: {httpTokens: never}", "httpTokens"),
	Entry("no hops", "metadataOptions: {httpPutResponseHopLimit: 0}", "httpPutResponseHopLimit"),
	Entry("65 hops", "metadataOptions: {httpPutResponseHopLimit: 65}", "httpPutResponseHopLimit"),
	Entry("a negative prefix count", "ipPrefixCount: -1", "ipPrefixCount"),

	Entry("interfaces without the primary", "networkInterfaces: [{networkCardIndex: 0, deviceIndex: 0, interfaceType: efa-only}]", "device 0 of card 0"),
	Entry("an interface listed twice", "networkInterfaces: ["+primary+", "+primary+"]", "only once"),
	Entry("two EFAs on a card", "networkInterfaces: ["+primary+", "+many(2, "{networkCardIndex: 1, deviceIndex: %d, interfaceType: efa-only}")+"]", "at most one efa-only"),
	Entry("an interface without a type", "networkInterfaces: [{networkCardIndex: 0, deviceIndex: 0}]", "interfaceType: Required"),
	Entry("a negative card", "networkInterfaces: ["+primary+", {networkCardIndex: -1, deviceIndex: 0, interfaceType: interface}]", "networkCardIndex"),
	Entry("151 interfaces", "networkInterfaces: ["+many(151, "{networkCardIndex: %d, deviceIndex: 0, interfaceType: interface}")+"]", "at most 150"),
	Entry("connection tracking without a time-out", "connectionTracking: {}", "at least one time-out"),
	Entry("a short TCP time-out", "connectionTracking: {tcpEstablishedTimeout: 59}", "tcpEstablishedTimeout"),
	Entry("a long UDP stream time-out", "connectionTracking: {udpStreamTimeout: 181}", "udpStreamTimeout"),
	Entry("a long UDP time-out", "connectionTracking: {udpTimeout: 61}", "udpTimeout"),
	Entry("an unknown nesting state", "cpuOptions: {nestedVirtualization: maybe}", "Unsupported value"),
)

var _ = DescribeTable("Metadata options default",
	func(fields string, hops int) {
		object, err := submit(fields)
		Expect(err).NotTo(HaveOccurred())
		var class awsv1.EC2NodeClass
		Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &class)).To(Succeed())
		Expect(class.Spec.MetadataOptions).To(Equal(&awsv1.MetadataOptions{
			HTTPEndpoint: "enabled", HTTPProtocolIPv6: "disabled", HTTPPutResponseHopLimit: int64(hops), HTTPTokens: "required",
		}))
	},
	Entry("as a whole", "", 1),
	Entry("key by key", "metadataOptions: {httpPutResponseHopLimit: 2}", 2),
)

var _ = It("has the names and columns that kubectl users know", func() {
	spec := apis.CRDs()[0].Spec
	Expect(spec.Scope).To(Equal(apiextensionsv1.ClusterScoped))
	Expect(spec.Names.ShortNames).To(ConsistOf("ec2nc", "ec2ncs"))
	Expect(spec.Names.Categories).To(ConsistOf("karpenter"))
	Expect(spec.Versions[0].AdditionalPrinterColumns).To(HaveExactElements(
		HaveField("Name", "Ready"), HaveField("Name", "Age"), And(HaveField("Name", "Role"), HaveField("Priority", int32(1)))))
})

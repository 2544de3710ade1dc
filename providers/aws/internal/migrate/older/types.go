package older

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// The older API versions.
const (
	CoreAlpha = v1.Group + "/v1alpha5"
	AWSAlpha  = awsv1.Group + "/v1alpha1"
	CoreBeta  = v1.Group + "/v1beta1"
	AWSBeta   = awsv1.Group + "/v1beta1"
)

// Annotations that Karpenter's own conversion left.
const (
	// AnnotationKubelet holds, as JSON, the kubelet settings of a v1 pool or claim that was v1beta1.
	AnnotationKubelet      = "compatibility." + v1.Group + "/v1beta1-kubelet-conversion"
	annotationReference    = "compatibility." + v1.Group + "/v1beta1-nodeclass-reference"
	annotationUbuntu       = "compatibility." + awsv1.Group + "/v1beta1-ubuntu"
	annotationAliasVersion = "compatibility." + awsv1.Group + "/v1-alias-version"
)

// Object is an object of an older kind, whose spec is one of the types below.
type Object[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec            `json:"spec"`
	Status            json.RawMessage `json:"status"`
}

// Amounts are quantities as they were written: strings or numbers.
type Amounts map[string]json.RawMessage

// Reference names a class or a template.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// Kubelet is the kubelet settings of a pool or claim.
type Kubelet struct {
	awsv1.KubeletConfiguration
	KubeReserved   Amounts `json:"kubeReserved"`
	SystemReserved Amounts `json:"systemReserved"`
	// ContainerRuntime is alpha only.
	ContainerRuntime string `json:"containerRuntime"`
}

// Constraints are what every pool and claim has had.
type Constraints struct {
	Requirements  []v1.Requirement `json:"requirements"`
	Taints        []corev1.Taint   `json:"taints"`
	StartupTaints []corev1.Taint   `json:"startupTaints"`
}

// Resources is the least that a node must offer.
type Resources struct {
	Requests Amounts `json:"requests"`
}

// ProvisionerSpec is the spec of a v1alpha5 Provisioner.
type ProvisionerSpec struct {
	Constraints
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	ProviderRef *Reference        `json:"providerRef"`
	// Provider is a [NodeTemplateSpec].
	Provider             map[string]json.RawMessage `json:"provider"`
	KubeletConfiguration *Kubelet                   `json:"kubeletConfiguration"`
	Limits               struct {
		Resources Amounts `json:"resources"`
	} `json:"limits"`
	Weight                 *int32 `json:"weight"`
	TTLSecondsUntilExpired *int64 `json:"ttlSecondsUntilExpired"`
	TTLSecondsAfterEmpty   *int64 `json:"ttlSecondsAfterEmpty"`
	Consolidation          struct {
		Enabled bool `json:"enabled"`
	} `json:"consolidation"`
}

// MachineSpec is the spec of a v1alpha5 Machine.
type MachineSpec struct {
	Constraints
	Resources          Resources  `json:"resources"`
	MachineTemplateRef *Reference `json:"machineTemplateRef"`
	Kubelet            *Kubelet   `json:"kubelet"`
}

// InstanceSettings are what every template and class has had.
type InstanceSettings struct {
	AMIFamily           awsv1.AMIFamily            `json:"amiFamily"`
	InstanceProfile     string                     `json:"instanceProfile"`
	UserData            string                     `json:"userData"`
	Tags                map[string]string          `json:"tags"`
	Context             string                     `json:"context"`
	DetailedMonitoring  bool                       `json:"detailedMonitoring"`
	MetadataOptions     awsv1.MetadataOptions      `json:"metadataOptions"`
	BlockDeviceMappings []awsv1.BlockDeviceMapping `json:"blockDeviceMappings"`
}

// NodeTemplateSpec is the spec of a v1alpha1 AWSNodeTemplate.
type NodeTemplateSpec struct {
	metav1.TypeMeta `json:",inline"`
	InstanceSettings
	SubnetSelector        map[string]string `json:"subnetSelector"`
	SecurityGroupSelector map[string]string `json:"securityGroupSelector"`
	AMISelector           map[string]string `json:"amiSelector"`
	LaunchTemplate        string            `json:"launchTemplate"`
}

// NodeClaimSpec is the spec of a v1beta1 NodeClaim, and of a pool's template.
type NodeClaimSpec struct {
	Constraints
	Resources    Resources  `json:"resources"`
	NodeClassRef *Reference `json:"nodeClassRef"`
	Kubelet      *Kubelet   `json:"kubelet"`
}

// NodePoolSpec is the spec of a v1beta1 NodePool.
type NodePoolSpec struct {
	Template struct {
		Metadata v1.TemplateMetadata `json:"metadata"`
		Spec     NodeClaimSpec       `json:"spec"`
	} `json:"template"`
	Disruption struct {
		v1.Disruption
		ExpireAfter v1.Span `json:"expireAfter"`
	} `json:"disruption"`
	Limits Amounts `json:"limits"`
	Weight *int32  `json:"weight"`
}

// NodeClassSpec is the spec of a v1beta1 EC2NodeClass.
type NodeClassSpec struct {
	InstanceSettings
	SubnetSelectorTerms        []awsv1.SubnetSelectorTerm        `json:"subnetSelectorTerms"`
	SecurityGroupSelectorTerms []awsv1.SecurityGroupSelectorTerm `json:"securityGroupSelectorTerms"`
	AMISelectorTerms           []awsv1.AMISelectorTerm           `json:"amiSelectorTerms"`
	Role                       string                            `json:"role"`
	InstanceStorePolicy        string                            `json:"instanceStorePolicy"`
	AssociatePublicIPAddress   *bool                             `json:"associatePublicIPAddress"`
}

package e2e_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const (
	// roleLabel keeps each Deployment on the nodes that were made for it.
	roleLabel        = "example.com/role"
	classLabel       = "karpenter.k8s.aws/ec2nodeclass"
	classHash        = classLabel + "-hash"
	karpenterProfile = local.ClusterName + "_4711"
)

// karpenter leaves in the cluster and the account what Karpenter 1.14 is documented to leave.
// It uses no part of Dovetail but the API types.
type karpenter struct {
	story
	kube client.Client
	ec2  *ec2.Client
	pool *v1.NodePool

	subnet       ec2types.Subnet
	group, image string
	launches     int
}

func decodeOne(text string) *unstructured.Unstructured { return local.MustDecode(text)[0] }

func newKarpenter(ctx context.Context, s story) *karpenter {
	GinkgoHelper()
	server := httptest.NewServer(cluster.AWS)
	DeferCleanup(server.Close)
	account := aws.Config{Region: awssim.Region, BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
	scheme := runtime.NewScheme()
	Expect((&runtime.SchemeBuilder{clientgoscheme.AddToScheme, v1.AddToScheme}).AddToScheme(scheme)).To(Succeed())
	k := &karpenter{story: s, ec2: ec2.NewFromConfig(account), kube: lo.Must(client.New(cluster.Config, client.Options{Scheme: scheme, FieldOwner: "karpenter"}))}

	discovery := []ec2types.Filter{{Name: new("tag:karpenter.sh/discovery"), Values: []string{local.ClusterName}}}
	k.subnet = lo.Must(k.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: discovery})).Subnets[0]
	k.group = *lo.Must(k.ec2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: discovery})).SecurityGroups[0].GroupId
	version := *lo.Must(eks.NewFromConfig(account).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new(local.ClusterName)})).Cluster.Version
	k.image = *lo.Must(ssm.NewFromConfig(account).GetParameter(ctx, &ssm.GetParameterInput{
		Name: new("/aws/service/eks/optimized-ami/" + version + "/amazon-linux-2023/x86_64/standard/recommended/image_id"),
	})).Parameter.Value
	k.addClass(ctx, iam.NewFromConfig(account))

	k.pool = &v1.NodePool{}
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(k.poolManifest().Object, k.pool)).To(Succeed())
	k.pool.Annotations = map[string]string{v1.AnnotationNodePoolHash: "111", v1.AnnotationNodePoolHashVersion: "v3"}
	Expect(k.kube.Create(ctx, k.pool)).To(Succeed())
	k.pool.Status.Conditions = conditionsSince(time.Hour, v1.ConditionValidationSucceeded, v1.ConditionNodeClassReady, v1.ConditionReady)
	Expect(k.kube.Status().Update(ctx, k.pool)).To(Succeed())
	return k
}

// poolManifest is the pool as its owner keeps it in Git.
func (k *karpenter) poolManifest() *unstructured.Unstructured {
	return decodeOne(fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %[1]s.main, labels: {%[2]s: %[1]s}}
spec:
  limits: {cpu: 100}
  disruption: {consolidateAfter: 0s, budgets: [{nodes: "100%%"}]}
  template:
    metadata: {labels: {%[2]s: %[1]s}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: %[1]s}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: %[3]s, operator: Exists}, %[4]s]
`, k.story, storyLabel, roleLabel, types("m5.large", "m5.xlarge", "m6i.large")))
}

func (k *karpenter) tags() map[string]string {
	return map[string]string{"kubernetes.io/cluster/" + local.ClusterName: "owned", "eks:eks-cluster-name": local.ClusterName, classLabel: string(k.story)}
}

func (k *karpenter) addClass(ctx context.Context, profiles *iam.Client) {
	class := local.Class(string(k.story), local.LatestImage)
	class.SetFinalizers([]string{"karpenter.k8s.aws/termination"})
	class.SetAnnotations(map[string]string{classHash: "555", classHash + "-version": "v5"})
	Expect(k.kube.Create(ctx, class)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return k.kube.Delete(ctx, class) })
	lo.Must(profiles.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{
		InstanceProfileName: new(karpenterProfile), Path: new(fmt.Sprintf("/karpenter/%s/%s/%s/", awssim.Region, local.ClusterName, class.GetUID())),
		Tags: lo.MapToSlice(lo.Assign(k.tags(), map[string]string{corev1.LabelTopologyRegion: awssim.Region}), func(key, value string) iamtypes.Tag {
			return iamtypes.Tag{Key: &key, Value: &value}
		}),
	}))
	lo.Must(profiles.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: new(karpenterProfile), RoleName: new("node")}))
	conditions := lo.Map([]string{"SubnetsReady", "SecurityGroupsReady", "AMIsReady", "InstanceProfileReady", "ValidationSucceeded", "Ready"}, func(kind string, _ int) string {
		return fmt.Sprintf(`{type: %s, status: "True", reason: %[1]s, message: "", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}`, kind)
	})
	class.Object["status"] = decodeOne(fmt.Sprintf(`
kind: Status
apiVersion: karpenter.k8s.aws/v1
status:
  instanceProfile: %s
  subnets: [{id: %s, zone: %s, zoneID: %s}]
  securityGroups: [{id: %s}]
  amis: [{id: %s, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]
  conditions: [%s]
`, karpenterProfile, *k.subnet.SubnetId, *k.subnet.AvailabilityZone, *k.subnet.AvailabilityZoneId, k.group, k.image, strings.Join(conditions, ", "))).Object["status"]
	Expect(k.kube.Status().Update(ctx, class)).To(Succeed())
}

func conditionsSince(ago time.Duration, kinds ...string) []metav1.Condition {
	return lo.Map(kinds, func(kind string, _ int) metav1.Condition {
		return metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: 1, LastTransitionTime: metav1.NewTime(time.Now().Add(-ago))}
	})
}

// claim creates a NodeClaim that Karpenter has accepted and not yet launched.
func (k *karpenter) claim(ctx context.Context, role, instanceType string, edits ...func(*v1.NodeClaim)) *v1.NodeClaim {
	GinkgoHelper()
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{
		GenerateName: role + "-", Finalizers: []string{v1.TerminationFinalizer},
		Labels:      map[string]string{v1.LabelNodePool: k.pool.Name, classLabel: string(k.story), storyLabel: string(k.story), roleLabel: role},
		Annotations: lo.Assign(k.pool.Annotations, map[string]string{v1.AnnotationMinValuesRelaxed: "false"}),
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: v1.GroupVersion.String(), Kind: "NodePool", Name: k.pool.Name, UID: k.pool.UID, BlockOwnerDeletion: new(true)},
		},
	}}
	claim.Spec.NodeClassRef, claim.Spec.ExpireAfter = k.pool.Spec.Template.Spec.NodeClassRef, "720h"
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1100m"), corev1.ResourceMemory: resource.MustParse("1224Mi"), corev1.ResourcePods: resource.MustParse("2")}
	claim.Spec.Requirements = []v1.Requirement{
		{Key: corev1.LabelInstanceTypeStable, Operator: "In", Values: []string{instanceType}},
		{Key: v1.LabelCapacityType, Operator: "In", Values: []string{v1.CapacityTypeOnDemand}},
		{Key: "karpenter.k8s.aws/instance-cpu", Operator: "Gte", Values: []string{"2"}},
		{Key: roleLabel, Operator: "In", Values: []string{role}},
	}
	for _, edit := range edits {
		edit(claim)
	}
	Expect(k.kube.Create(ctx, claim)).To(Succeed())
	return claim
}

// start has EC2 start the claim's instance, and returns it. The claim does not learn of it.
func (k *karpenter) start(ctx context.Context, claim *v1.NodeClaim) awssim.Instance {
	GinkgoHelper()
	k.launches++
	name := fmt.Sprint("karpenter.k8s.aws/", k.launches)
	tagged := func(kinds ...ec2types.ResourceType) []ec2types.TagSpecification {
		tags := lo.MapToSlice(lo.Assign(k.tags(), map[string]string{v1.LabelNodePool: k.pool.Name}), func(key, value string) ec2types.Tag { return ec2types.Tag{Key: &key, Value: &value} })
		return lo.Map(kinds, func(kind ec2types.ResourceType, _ int) ec2types.TagSpecification {
			return ec2types.TagSpecification{ResourceType: kind, Tags: tags}
		})
	}
	userData := fmt.Sprintf(`MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="//"

--//
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: %s, apiServerEndpoint: %q, certificateAuthority: %s, cidr: 10.100.0.0/16}
  kubelet:
    config: {registerWithTaints: [{key: karpenter.sh/unregistered, effect: NoExecute}]}
    flags: ['--node-labels="karpenter.sh/do-not-sync-taints=true,karpenter.sh/capacity-type=on-demand,%s"']
--//--
`, local.ClusterName, cluster.Config.Host, base64.StdEncoding.EncodeToString(cluster.Config.CAData),
		strings.Join(lo.MapToSlice(claim.Labels, func(key, value string) string { return key + "=" + value }), ","))
	lo.Must(k.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name, TagSpecifications: tagged("launch-template"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
			ImageId: &k.image, SecurityGroupIds: []string{k.group}, UserData: new(base64.StdEncoding.EncodeToString([]byte(userData))),
			IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new(karpenterProfile)},
		},
	}))
	fleet := lo.Must(k.ec2.CreateFleet(ctx, &ec2.CreateFleetInput{
		Type: ec2types.FleetTypeInstant, TagSpecifications: tagged("fleet", "instance", "volume", "network-interface", "spot-instances-request"),
		TargetCapacitySpecification: &ec2types.TargetCapacitySpecificationRequest{TotalTargetCapacity: new(int32(1)), DefaultTargetCapacityType: "on-demand"},
		LaunchTemplateConfigs: []ec2types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &ec2types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &name, Version: new("$Latest")},
			Overrides:                   []ec2types.FleetLaunchTemplateOverridesRequest{{InstanceType: ec2types.InstanceType(claim.Spec.Requirements[0].Values[0]), SubnetId: k.subnet.SubnetId}},
		}},
	}))
	Expect(fleet.Instances).To(HaveLen(1))
	return lo.Must(lo.Find(k.launched(), func(i awssim.Instance) bool { return i.ID == fleet.Instances[0].InstanceIds[0] }))
}

// launch starts the claim's instance and writes it to the claim.
func (k *karpenter) launch(ctx context.Context, claim *v1.NodeClaim) *v1.NodeClaim {
	GinkgoHelper()
	instance := k.start(ctx, claim)
	claim.Labels = lo.Assign(claim.Labels, map[string]string{
		corev1.LabelInstanceTypeStable: instance.Type, corev1.LabelTopologyZone: instance.Zone, v1.LabelCapacityType: instance.CapacityType,
		corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux",
	})
	claim.Annotations = lo.Assign(claim.Annotations, map[string]string{classHash: "555", classHash + "-version": "v5", "karpenter.k8s.aws/instance-profile-name": karpenterProfile})
	Expect(k.kube.Update(ctx, claim)).To(Succeed())
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1930m"), corev1.ResourceMemory: resource.MustParse("6Gi"), corev1.ResourcePods: resource.MustParse("29")}
	claim.Status = v1.NodeClaimStatus{
		ProviderID: instance.ProviderID(), ImageID: instance.ImageID, Capacity: size, Allocatable: size, Conditions: conditionsSince(time.Hour, v1.ConditionLaunched),
	}
	Expect(k.kube.Status().Update(ctx, claim)).To(Succeed())
	return claim
}

// register waits for the claim's node, and takes both as far as they get.
func (k *karpenter) register(ctx context.Context, claim *v1.NodeClaim, initialized bool) {
	GinkgoHelper()
	instance := lo.Must(lo.Find(k.launched(), func(i awssim.Instance) bool { return i.ProviderID() == claim.Status.ProviderID }))
	claim.Annotations = lo.Assign(claim.Annotations, map[string]string{"karpenter.k8s.aws/tagged": "true", "compatibility.karpenter.k8s.aws/cluster-name-tagged": "true"})
	Expect(k.kube.Update(ctx, claim)).To(Succeed())
	lo.Must(k.ec2.CreateTags(ctx, &ec2.CreateTagsInput{
		Resources: []string{instance.ID}, Tags: []ec2types.Tag{{Key: new("Name"), Value: &instance.NodeName}, {Key: new("karpenter.sh/nodeclaim"), Value: &claim.Name}},
	}))
	k.editNode(ctx, instance.NodeName, func(node *corev1.Node) {
		node.Finalizers, node.Annotations = []string{v1.TerminationFinalizer}, lo.Assign(node.Annotations, claim.Annotations)
		node.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1.GroupVersion.String(), Kind: "NodeClaim", Name: claim.Name, UID: claim.UID, BlockOwnerDeletion: new(true)}}
		node.Labels = lo.Assign(node.Labels, claim.Labels, map[string]string{v1.LabelRegistered: "true"}, lo.Ternary(initialized, map[string]string{v1.LabelInitialized: "true"}, nil))
		node.Spec.Taints = lo.Reject(node.Spec.Taints, func(taint corev1.Taint, _ int) bool { return taint.Key == v1.TaintKeyUnregistered })
	})
	claim.Status.NodeName, claim.Status.LastPodEventTime = instance.NodeName, metav1.NewTime(time.Now().Add(-time.Minute))
	claim.Status.Conditions = conditionsSince(time.Hour, v1.ConditionLaunched, v1.ConditionRegistered, v1.ConditionInitialized, v1.ConditionConsistentStateFound, v1.ConditionReady)
	for _, kind := range lo.Ternary(initialized, nil, []string{v1.ConditionInitialized, v1.ConditionReady}) {
		meta.FindStatusCondition(claim.Status.Conditions, kind).Status = metav1.ConditionUnknown
	}
	Expect(k.kube.Status().Update(ctx, claim)).To(Succeed())
}

func (k *karpenter) editNode(ctx context.Context, name string, edit func(*corev1.Node)) {
	GinkgoHelper()
	Eventually(func() error {
		var node corev1.Node
		if err := k.kube.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
			return err
		}
		edit(&node)
		return k.kube.Update(ctx, &node)
	}).Should(Succeed())
}

// choose marks the claim as Karpenter does when it starts to disrupt it.
func (k *karpenter) choose(ctx context.Context, claim *v1.NodeClaim) {
	GinkgoHelper()
	k.editNode(ctx, claim.Status.NodeName, func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: v1.TaintKeyDisrupted, Effect: corev1.TaintEffectNoSchedule})
	})
	meta.SetStatusCondition(&claim.Status.Conditions, metav1.Condition{Type: v1.ConditionDisruptionReason, Status: metav1.ConditionTrue, Reason: "Underutilized"})
	Expect(k.kube.Status().Update(ctx, claim)).To(Succeed())
}

func (k *karpenter) claims(ctx context.Context) []*v1.NodeClaim {
	var list v1.NodeClaimList
	Expect(k.kube.List(ctx, &list, client.MatchingLabels{storyLabel: string(k.story)})).To(Succeed())
	return lo.ToSlicePtr(list.Items)
}

func (k *karpenter) fresh(ctx context.Context, claim *v1.NodeClaim) *v1.NodeClaim {
	GinkgoHelper()
	latest := &v1.NodeClaim{}
	Expect(k.kube.Get(ctx, client.ObjectKeyFromObject(claim), latest)).To(Succeed())
	return latest
}

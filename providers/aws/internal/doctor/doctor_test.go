package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	kubefake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/dryrun"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
)

func TestDoctor(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Doctor")
}

// examining returns a doctor for a cluster that holds the objects, and what it has printed.
func examining(objects ...string) (*Doctor, func() string) {
	scheme := runtime.NewScheme()
	lo.Must0(errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	cluster := kubefake.NewClientBuilder().WithScheme(scheme)
	for _, text := range lo.Compact(objects) {
		object := &unstructured.Unstructured{}
		lo.Must0(yaml.Unmarshal([]byte(text), object))
		cluster.WithObjects(object)
	}
	out := &strings.Builder{}
	return &Doctor{Kubernetes: cluster.Build(), Cluster: "demo", Region: "us-east-1", out: out, counts: map[outcome]int{}}, out.String
}

var denied = fake.Error(403, "AccessDeniedException", "not for you")

var _ = DescribeTable("A CRD",
	func(ctx context.Context, spec, stored, want string) {
		d, printed := examining(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: nodepools.karpenter.sh},
  spec: {` + spec + `}, status: {storedVersions: [` + stored + `]}}`)
		d.checkCRDs(ctx)
		Expect(printed()).To(And(MatchRegexp(want), MatchRegexp(`PROBLEM +CRD nodeclaims.karpenter.sh is not installed\s+Fix: dovetail crds`)))
	},
	Entry("passes at v1", "versions: [{name: v1, served: true, storage: true}]", "v1", `ok +CRD nodepools`),
	Entry("fails if it stores beta", "versions: [{name: v1, served: true}, {name: v1beta1, storage: true}]", "v1beta1", `PROBLEM .* store v1\s+Fix: upgrade`),
	Entry("fails if it once did", "versions: [{name: v1, served: true, storage: true}]", "v1beta1, v1", `PROBLEM .* stored as v1beta1`),
	Entry("fails with a conversion webhook", "conversion: {strategy: Webhook}, versions: [{name: v1, served: true, storage: true}]", "v1", `PROBLEM .* through a webhook`),
)

var _ = DescribeTable("A Deployment",
	func(ctx context.Context, image, replicas, want string) {
		d, printed := examining(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: karpenter, namespace: ns},
  spec: {replicas: ` + replicas + `, template: {spec: {containers: [{image: "` + image + `"}]}}}}`)
		d.checkAutoscalers(ctx)
		Expect(printed()).To(HavePrefix("  " + want))
	},
	Entry("of Karpenter is a problem", "registry.example/karpenter/controller:1.1.0", "2", "PROBLEM"),
	Entry("of Karpenter is none once stopped", "registry.example/karpenter/controller:1.1.0", "0", "ok"),
	Entry("of Dovetail is none, whatever its name", "registry.example/karpenter/controller:dovetail-1", "2", "ok"),
	Entry("of Cluster Autoscaler is a warning", "registry.example/cluster-autoscaler:v1", "1", "warning"),
)

// access is a cluster's access entries: the type of each, by principal.
type access struct {
	mode    ekstypes.AuthenticationMode
	entries map[string]string
	err     error
}

func (a access) DescribeCluster(context.Context, *eks.DescribeClusterInput, ...func(*eks.Options)) (*eks.DescribeClusterOutput, error) {
	return &eks.DescribeClusterOutput{Cluster: &ekstypes.Cluster{AccessConfig: &ekstypes.AccessConfigResponse{AuthenticationMode: a.mode}}}, nil
}

func (a access) ListAccessEntries(context.Context, *eks.ListAccessEntriesInput, ...func(*eks.Options)) (*eks.ListAccessEntriesOutput, error) {
	return &eks.ListAccessEntriesOutput{AccessEntries: slices.Sorted(maps.Keys(a.entries))}, a.err
}

func (a access) DescribeAccessEntry(_ context.Context, in *eks.DescribeAccessEntryInput, _ ...func(*eks.Options)) (*eks.DescribeAccessEntryOutput, error) {
	return &eks.DescribeAccessEntryOutput{AccessEntry: &ekstypes.AccessEntry{Type: new(a.entries[*in.PrincipalArn])}}, nil
}

// policy allows every action but one.
type policy struct {
	fake.IAM
	lacks string
}

func (p policy) SimulatePrincipalPolicy(_ context.Context, in *iam.SimulatePrincipalPolicyInput, _ ...func(*iam.Options)) (*iam.SimulatePrincipalPolicyOutput, error) {
	return &iam.SimulatePrincipalPolicyOutput{EvaluationResults: lo.Map(in.ActionNames, func(action string, _ int) iamtypes.EvaluationResult {
		return iamtypes.EvaluationResult{EvalActionName: &action, EvalDecision: lo.Ternary[iamtypes.PolicyEvaluationDecisionType](action == p.lacks, "implicitDeny", "allowed")}
	})}, nil
}

const (
	nodeRole = "arn:aws:iam::111122223333:role/team/node"
	mapped   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: aws-auth, namespace: kube-system},
  data: {mapRoles: '[{rolearn: "arn:aws:iam::111122223333:role/node", groups: ["system:bootstrappers", "system:nodes"]}]'}}`
	windows = "amiSelectorTerms: [{alias: windows2022@latest}]"
)

var _ = DescribeTable("The node role",
	func(ctx context.Context, spec string, cluster access, configMap, want string) {
		d, printed := examining(configMap)
		d.EKS, d.IAM = cluster, policy{IAM: fake.IAM{"mine": {Roles: []iamtypes.Role{{RoleName: new("node")}}}}}
		d.checkNodeRole(ctx, fake.Class(spec))
		Expect(printed()).To(MatchRegexp(want))
	},
	Entry("passes with an access entry", "", access{"API", map[string]string{nodeRole: "EC2_LINUX"}, nil}, "", `^  ok`),
	Entry("is found through the class's profile", "instanceProfile: mine", access{"CONFIG_MAP", nil, nil}, mapped, `^  ok`),
	Entry("passes by the ConfigMap though entries may not be listed", "", access{"API_AND_CONFIG_MAP", nil, denied}, mapped, `^  ok`),
	Entry("is not checked if entries may not be listed", "", access{"API_AND_CONFIG_MAP", nil, denied}, "", `^  not checked .*not for you\n$`),
	Entry("fails if only an ignored ConfigMap has it", "", access{"API", map[string]string{nodeRole + "2": "EC2_LINUX"}, nil}, mapped, `PROBLEM .*\s+Fix: aws eks create-access-entry`),
	Entry("fails with a person's entry", "", access{"API_AND_CONFIG_MAP", map[string]string{nodeRole: "STANDARD"}, nil}, mapped, `PROBLEM .* type STANDARD`),
	Entry("fails for Windows with Linux's entry", windows, access{"API", map[string]string{nodeRole: "EC2_LINUX"}, nil}, "", `--type EC2_WINDOWS`),
	Entry("fails for Windows with Linux's groups", windows, access{"CONFIG_MAP", nil, nil}, mapped, `Fix: .*eks:kube-proxy-windows`),
	Entry("fails if the profile is missing", "instanceProfile: none", access{}, "", `PROBLEM +instance profile none`),
)

var _ = Describe("Permissions", func() {
	It("that cannot be tried are put to IAM's simulator, given the role", func(ctx context.Context) {
		d, printed := examining()
		d.IAM, d.Queue = policy{lacks: "ec2:TerminateInstances"}, "demo"
		d.checkWrites(ctx)
		Expect(printed()).To(MatchRegexp(`^  not checked .*--controller-role.*\n$`))
		d.ControllerRole = "arn:aws:iam::111122223333:role/controller"
		d.checkWrites(ctx)
		Expect(printed()).To(And(MatchRegexp(`PROBLEM .* may not call ec2:TerminateInstances\n`), MatchRegexp(`ok .*sqs:ReceiveMessage`)))
	})

	It("that are denied point to an old policy, and those unanswered are not checked", func(ctx context.Context) {
		d, printed := examining()
		d.typesKnown, d.DryRun = true, func(context.Context, *awsv1.EC2NodeClass) []dryrun.Answer {
			return []dryrun.Answer{{Action: "CreateLaunchTemplate", Err: denied}, {Action: "CreateFleet", Err: errors.New("down")}, {Action: "RunInstances"}}
		}
		d.checkLaunching(ctx, fake.Class("instanceProfile: mine"), true)
		Expect(printed()).To(ContainSubstring("before 1.0"))
		Expect(d.counts).To(Equal(map[outcome]int{problem: 1, notChecked: 1, fine: 1}))
	})
})

package doctor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

// checkNodeRole finds out whether the API server will let the class's nodes join.
func (d *Doctor) checkNodeRole(ctx context.Context, class *awsv1.EC2NodeClass) {
	const subject = "the node role's access to the cluster"
	role, err := d.roleOf(ctx, class)
	if err != nil {
		d.skip(subject, err)
		return
	}
	if role == "" {
		d.report(problem, "instance profile "+class.Spec.InstanceProfile+" does not exist, or holds no role", "create it with the node role, or set spec.role instead")
		return
	}
	described, err := d.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &d.Cluster})
	if err != nil {
		d.skip(subject, err)
		return
	}
	mode, windows := lo.FromPtr(lo.FromPtr(described.Cluster).AccessConfig).AuthenticationMode, family.Of(&class.Spec).WindowsBuild != ""
	wanted := lo.Ternary(windows, "EC2_WINDOWS", "EC2_LINUX")
	fix := fmt.Sprintf("aws eks create-access-entry --cluster-name %s --type %s --principal-arn ARN_OF_%s", d.Cluster, wanted, role)

	var entry string
	var entryErr, mapErr error
	if mode == ekstypes.AuthenticationModeConfigMap {
		fix = "map the role in ConfigMap kube-system/aws-auth to the groups " + strings.Join(nodeGroups(windows), ", ")
	} else {
		entry, entryErr = d.accessEntryType(ctx, role)
	}
	// An access entry overrides the ConfigMap.
	admitted := entry == wanted || entry == "EC2_WINDOWS"
	if entry == "" && mode != ekstypes.AuthenticationModeApi {
		admitted, mapErr = d.isMapped(ctx, role, nodeGroups(windows))
	}
	switch {
	case admitted:
		d.pass("role %s may join nodes to the cluster", role)
	case entry != "":
		d.report(problem, fmt.Sprintf("the access entry of role %s has type %s, so its nodes cannot join", role, entry), "delete the entry, then "+fix)
	case entryErr != nil || mapErr != nil:
		d.skip(subject, errors.Join(entryErr, mapErr))
	default:
		d.report(problem, "role "+role+" has no access to the cluster, so its nodes cannot join", fix)
	}
}

// roleOf returns "" if the class's own profile is missing or empty.
func (d *Doctor) roleOf(ctx context.Context, class *awsv1.EC2NodeClass) (string, error) {
	if class.Spec.Role != "" {
		return path.Base(class.Spec.Role), nil
	}
	if d.IAM == nil {
		return "", errors.New("IAM is out of reach, so the profile's role is unknown")
	}
	out, err := d.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &class.Spec.InstanceProfile})
	if err != nil {
		return "", lo.Ternary(sdk.Code(err) == "NoSuchEntity", nil, err)
	}
	return aws.ToString(lo.FirstOrEmpty(lo.FromPtr(out.InstanceProfile).Roles).RoleName), nil
}

func isRole(arn, name string) bool {
	return strings.Contains(arn, ":role/") && strings.EqualFold(path.Base(arn), name)
}

// accessEntryType returns "" if the role has no entry.
func (d *Doctor) accessEntryType(ctx context.Context, role string) (string, error) {
	for pages := eks.NewListAccessEntriesPaginator(d.EKS, &eks.ListAccessEntriesInput{ClusterName: &d.Cluster}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", err
		}
		if principal, ok := lo.Find(page.AccessEntries, func(arn string) bool { return isRole(arn, role) }); ok {
			out, err := d.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &d.Cluster, PrincipalArn: &principal})
			if err != nil {
				return "", err
			}
			return aws.ToString(lo.FromPtr(out.AccessEntry).Type), nil
		}
	}
	return "", nil
}

func nodeGroups(windows bool) []string {
	return lo.Compact([]string{"system:bootstrappers", "system:nodes", lo.Ternary(windows, "eks:kube-proxy-windows", "")})
}

func (d *Doctor) isMapped(ctx context.Context, role string, groups []string) (bool, error) {
	var auth corev1.ConfigMap
	if err := d.Kubernetes.Get(ctx, client.ObjectKey{Namespace: "kube-system", Name: "aws-auth"}, &auth); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	type mapping struct {
		RoleARN string
		Groups  []string
	}
	var mappings []mapping
	if err := yaml.Unmarshal([]byte(auth.Data["mapRoles"]), &mappings); err != nil {
		return false, fmt.Errorf("reading mapRoles of ConfigMap kube-system/aws-auth: %w", err)
	}
	return slices.ContainsFunc(mappings, func(m mapping) bool { return isRole(m.RoleARN, role) && lo.Every(m.Groups, groups) }), nil
}

package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
)

const (
	stack      = "Dovetail's CloudFormation template"
	grantFix   = "attach the controller policy of " + stack + " to the controller's role"
	oldTagsFix = grantFix + ". A policy written for Karpenter before 1.0 demands the tag karpenter.sh/managed-by or karpenter.sh/provisioner-name, which Dovetail does not set"
)

func (d *Doctor) checkAccount(ctx context.Context) {
	if caller, err := d.STS.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{}); err != nil {
		d.skip("whose credentials these are", err)
	} else {
		d.pass("permissions below are those of %s", aws.ToString(caller.Arn))
	}
	if err := d.Discover(ctx); err != nil {
		d.report(problem, "the cluster's endpoint is unknown: "+brief(err),
			"check --cluster-name and the region, and allow eks:DescribeCluster; outside EKS, set --cluster-endpoint and --cluster-ca-bundle")
	} else {
		d.pass("the endpoint of cluster %s is known", d.Cluster)
	}

	few := aws.Int32(5)
	d.typesKnown = d.permitted("ec2:DescribeInstanceTypes and DescribeInstanceTypeOfferings", "", d.Types.RefreshTypes(ctx))
	d.permitted("ec2:DescribeInstances", "", errorOf(d.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{MaxResults: few})))
	d.permitted("ec2:DescribeLaunchTemplates", "", errorOf(d.EC2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{MaxResults: few})))
	d.permitted("ec2:DescribeInstanceStatus", "impaired instances are not replaced",
		errorOf(d.EC2.DescribeInstanceStatus(ctx, &ec2.DescribeInstanceStatusInput{MaxResults: few})))
	d.permitted("ec2:DescribeSpotPriceHistory", "spot is counted at the on-demand price", d.Types.RefreshSpotPrices(ctx))
	if d.Types.Pricing != nil {
		d.permitted("pricing:GetProducts", "the built-in us-east-1 prices are used", d.Types.RefreshPrices(ctx))
	}
	if d.IAM != nil {
		d.permitted("iam:ListInstanceProfiles", "instance profiles left by a change of role are never deleted",
			errorOf(d.IAM.ListInstanceProfiles(ctx, &iam.ListInstanceProfilesInput{MaxItems: few})))
	}
}

func errorOf[T any](_ T, err error) error { return err }

// permitted reports on a call that the controller makes. One that it can do without has a consequence.
func (d *Doctor) permitted(action, consequence string, err error) bool {
	switch {
	case err == nil:
		d.pass("may call %s", action)
	case !sdk.IsDenial(err):
		d.skip(action, err)
	case consequence != "":
		d.report(warning, "may not call "+action+", so "+consequence, grantFix)
	default:
		d.report(problem, "may not call "+action, grantFix)
	}
	return err == nil
}

func (d *Doctor) checkQueue(ctx context.Context) {
	if d.Queue == "" {
		d.report(warning, "no interruption queue is set, so spot nodes end without being drained",
			"set --interruption-queue to the queue of "+stack)
		return
	}
	queue, err := d.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &d.Queue})
	if code := sdk.Code(err); code == "QueueDoesNotExist" || code == "AWS.SimpleQueueService.NonExistentQueue" {
		d.report(problem, "queue "+d.Queue+" does not exist, or may not be seen", "deploy "+stack+" in "+d.Region+", or correct --interruption-queue")
		return
	}
	if !d.permitted("sqs:GetQueueUrl on queue "+d.Queue, "", err) {
		return
	}
	const policy, queueARN = sqstypes.QueueAttributeNamePolicy, sqstypes.QueueAttributeNameQueueArn
	out, err := d.SQS.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: queue.QueueUrl, AttributeNames: []sqstypes.QueueAttributeName{policy, queueARN}})
	switch {
	case err != nil:
		d.skip("the queue's policy and rules", err)
		return
	case !strings.Contains(out.Attributes[string(policy)], "events.amazonaws.com"):
		d.report(warning, "the queue's policy does not name EventBridge, so events may never arrive", "allow events.amazonaws.com to sqs:SendMessage, as "+stack+" does")
	default:
		d.pass("the queue's policy names EventBridge")
	}
	d.checkRules(ctx, out.Attributes[string(queueARN)])
}

// checkWrites covers the calls that have no dry run, or whose dry run would need a real instance.
func (d *Doctor) checkWrites(ctx context.Context) {
	const subject = "terminating, tagging, instance profiles and reading the queue"
	role, err := arn.Parse(d.ControllerRole)
	switch {
	case d.IAM == nil:
		err = errors.New("IAM is out of reach")
	case d.ControllerRole == "":
		err = errors.New("these cannot be tried; give --controller-role, with credentials that have iam:SimulatePrincipalPolicy")
	}
	if err != nil {
		d.skip(subject, err)
		return
	}
	resource := func(service, region, name string) string {
		return arn.ARN{Partition: role.Partition, Service: service, Region: region, AccountID: role.AccountID, Resource: name}.String()
	}
	class := &awsv1.EC2NodeClass{}
	class.Name = "default"
	ours := tags.ForClass(d.Cluster, class)
	pooled := lo.Assign(ours, map[string]string{tags.NodePool: "default"})
	regional := lo.Assign(ours, map[string]string{corev1.LabelTopologyRegion: d.Region})
	type write struct {
		actions   []string
		resource  string
		has, sets map[string]string
	}
	writes := []write{
		{[]string{"ec2:TerminateInstances", "ec2:CreateTags"}, resource("ec2", d.Region, "instance/i-0"), pooled, map[string]string{tags.Name: "node", tags.NodeClaim: "claim", tags.ClusterName: d.Cluster}},
		{[]string{"ec2:DeleteLaunchTemplate"}, resource("ec2", d.Region, "launch-template/lt-0"), pooled, nil},
		{
			[]string{"iam:CreateInstanceProfile", "iam:TagInstanceProfile", "iam:AddRoleToInstanceProfile", "iam:RemoveRoleFromInstanceProfile", "iam:DeleteInstanceProfile"},
			resource("iam", "", fmt.Sprintf("instance-profile/karpenter/%s/%s/class/profile", d.Region, d.Cluster)), regional, regional,
		},
	}
	if d.Queue != "" {
		writes = append(writes, write{actions: []string{"sqs:ReceiveMessage", "sqs:DeleteMessage"}, resource: resource("sqs", d.Region, d.Queue)})
	}
	for _, w := range writes {
		out, err := d.IAM.SimulatePrincipalPolicy(ctx, &iam.SimulatePrincipalPolicyInput{
			PolicySourceArn: &d.ControllerRole, ActionNames: w.actions, ResourceArns: []string{w.resource}, ContextEntries: d.contextOf(w.has, w.sets),
		})
		if err != nil {
			d.skip(subject, err)
			return
		}
		denied := lo.Without(w.actions, lo.FilterMap(out.EvaluationResults, func(r iamtypes.EvaluationResult, _ int) (string, bool) {
			return aws.ToString(r.EvalActionName), r.EvalDecision == iamtypes.PolicyEvaluationDecisionTypeAllowed
		})...)
		if len(denied) == 0 {
			d.pass("the controller's role may call %s", strings.Join(w.actions, ", "))
			continue
		}
		// Classes that name their own profile need none of IAM's.
		d.report(lo.Ternary(strings.HasPrefix(denied[0], "iam:"), warning, problem), "the controller's role may not call "+strings.Join(denied, ", "), oldTagsFix)
	}
}

// contextOf returns the condition keys of a call that sets some tags on a resource that has others.
func (d *Doctor) contextOf(has, sets map[string]string) []iamtypes.ContextEntry {
	var entries []iamtypes.ContextEntry
	add := func(key string, kind iamtypes.ContextKeyTypeEnum, values ...string) {
		entries = append(entries, iamtypes.ContextEntry{ContextKeyName: &key, ContextKeyType: kind, ContextKeyValues: values})
	}
	add("aws:RequestedRegion", iamtypes.ContextKeyTypeEnumString, d.Region)
	for prefix, tags := range map[string]map[string]string{"aws:ResourceTag/": has, "ec2:ResourceTag/": has, "aws:RequestTag/": sets} {
		for key, value := range tags {
			add(prefix+key, iamtypes.ContextKeyTypeEnumString, value)
		}
	}
	if len(sets) > 0 {
		add("aws:TagKeys", iamtypes.ContextKeyTypeEnumStringList, lo.Keys(sets)...)
	}
	return entries
}

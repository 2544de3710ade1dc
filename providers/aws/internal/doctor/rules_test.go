package doctor

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

// bus lists one rule a page. A rule matches the events that contain its name, unless that starts with "off ".
type bus struct {
	rules []string
	err   error
}

func (b bus) ListRuleNamesByTarget(_ context.Context, in *eventbridge.ListRuleNamesByTargetInput, _ ...func(*eventbridge.Options)) (*eventbridge.ListRuleNamesByTargetOutput, error) {
	n := len(aws.ToString(in.NextToken))
	return &eventbridge.ListRuleNamesByTargetOutput{
		RuleNames: lo.Slice(b.rules, n, n+1), NextToken: lo.Ternary(n+1 < len(b.rules), new(strings.Repeat("x", n+1)), nil),
	}, b.err
}

func (bus) DescribeRule(_ context.Context, in *eventbridge.DescribeRuleInput, _ ...func(*eventbridge.Options)) (*eventbridge.DescribeRuleOutput, error) {
	pattern, off := strings.CutPrefix(*in.Name, "off ")
	return &eventbridge.DescribeRuleOutput{EventPattern: &pattern, State: lo.Ternary(off, types.RuleStateDisabled, types.RuleStateEnabled)}, nil
}

func (bus) TestEventPattern(_ context.Context, in *eventbridge.TestEventPatternInput, _ ...func(*eventbridge.Options)) (*eventbridge.TestEventPatternOutput, error) {
	return &eventbridge.TestEventPatternOutput{Result: strings.Contains(*in.Event, *in.EventPattern)}, nil
}

var _ = DescribeTable("The queue's rules",
	func(ctx context.Context, events bus, want string) {
		d, printed := examining()
		d.Events = events
		d.checkRules(ctx, "arn:aws:sqs:us-east-1:111122223333:demo")
		Expect(printed()).To(MatchRegexp(want))
	},
	Entry("pass if together they send every event", bus{rules: []string{"aws.ec2", "aws.health"}}, `^  ok`),
	Entry("are named for what a disabled one would send", bus{rules: []string{"aws.ec2", "off aws.health"}}, `warning .* events: AWS Health Event\s+Fix`),
	Entry("warn if there are none", bus{}, `warning .* events: EC2 Spot Instance Interruption Warning, `),
	Entry("are not checked without permission", bus{err: denied}, `^  not checked`),
)

package doctor

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/samber/lo"
)

// EventsAPI is the part of EventBridge that says what a queue is sent.
type EventsAPI interface {
	ListRuleNamesByTarget(context.Context, *eventbridge.ListRuleNamesByTargetInput, ...func(*eventbridge.Options)) (*eventbridge.ListRuleNamesByTargetOutput, error)
	DescribeRule(context.Context, *eventbridge.DescribeRuleInput, ...func(*eventbridge.Options)) (*eventbridge.DescribeRuleOutput, error)
	TestEventPattern(context.Context, *eventbridge.TestEventPatternInput, ...func(*eventbridge.Options)) (*eventbridge.TestEventPatternOutput, error)
}

// event is a sample of what EventBridge carries.
type event struct {
	Source    string            `json:"source"`
	Type      string            `json:"detail-type"`
	Detail    map[string]string `json:"detail"`
	ID        string            `json:"id"`
	Account   string            `json:"account"`
	Region    string            `json:"region"`
	Time      string            `json:"time"`
	Resources []string          `json:"resources"`
}

var wantedEvents = []event{
	{Source: "aws.ec2", Type: "EC2 Spot Instance Interruption Warning", Detail: map[string]string{"instance-id": "i-0", "instance-action": "terminate"}},
	{Source: "aws.ec2", Type: "EC2 Instance Rebalance Recommendation", Detail: map[string]string{"instance-id": "i-0"}},
	{Source: "aws.ec2", Type: "EC2 Instance State-change Notification", Detail: map[string]string{"instance-id": "i-0", "state": "stopping"}},
	{Source: "aws.ec2", Type: "EC2 Capacity Reservation Instance Interruption Warning", Detail: map[string]string{"instance-id": "i-0", "instance-action": "terminate"}},
	{Source: "aws.health", Type: "AWS Health Event", Detail: map[string]string{"service": "EC2", "eventTypeCategory": "scheduledChange"}},
}

// checkRules has EventBridge itself match a sample of each event, since patterns take many forms.
func (d *Doctor) checkRules(ctx context.Context, queueARN string) {
	const subject = "the queue's rules"
	patterns, err := d.patternsFor(ctx, queueARN)
	if err != nil {
		d.skip(subject, err)
		return
	}
	queue, _ := arn.Parse(queueARN)
	var unsent []string
	for _, e := range wantedEvents {
		e.ID, e.Account, e.Region, e.Time, e.Resources = "sample", queue.AccountID, d.Region, time.Now().UTC().Format(time.RFC3339), []string{}
		sent, err := d.matchesAny(ctx, e, patterns)
		if err != nil {
			d.skip(subject, err)
			return
		}
		if !sent {
			unsent = append(unsent, e.Type)
		}
	}
	if len(unsent) == 0 {
		d.pass("EventBridge's rules send the queue every kind of event that is acted on")
		return
	}
	d.report(warning, "no enabled rule on the default bus sends the queue these events: "+strings.Join(unsent, ", "), "add or enable rules like those of "+stack)
}

// patternsFor returns the patterns of the enabled rules that have the target.
func (d *Doctor) patternsFor(ctx context.Context, target string) ([]string, error) {
	var patterns []string
	for input := (eventbridge.ListRuleNamesByTargetInput{TargetArn: &target}); ; {
		page, err := d.Events.ListRuleNamesByTarget(ctx, &input)
		if err != nil {
			return nil, err
		}
		for _, name := range page.RuleNames {
			rule, err := d.Events.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: &name})
			if err != nil {
				return nil, err
			}
			if rule.State != types.RuleStateDisabled && rule.EventPattern != nil {
				patterns = append(patterns, *rule.EventPattern)
			}
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return patterns, nil
		}
	}
}

func (d *Doctor) matchesAny(ctx context.Context, e event, patterns []string) (bool, error) {
	text := string(lo.Must(json.Marshal(e)))
	for _, pattern := range patterns {
		out, err := d.Events.TestEventPattern(ctx, &eventbridge.TestEventPatternInput{Event: &text, EventPattern: &pattern})
		if err != nil || out.Result {
			return err == nil, err
		}
	}
	return false, nil
}

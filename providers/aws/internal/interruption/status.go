package interruption

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

// impairedFor lets a reboot pass.
const impairedFor = 2 * time.Minute

var eventCodes = []string{"instance-reboot", "system-reboot", "system-maintenance", "instance-retirement", "instance-stop"}

// StatusChecks asks EC2 which instances are impaired or have maintenance scheduled. It needs no queue.
type StatusChecks struct {
	API     ec2.DescribeInstanceStatusAPIClient
	Handler *Handler

	denied sync.Once
}

// Poll asks once. Older IAM policies forbid it, which is said once and is no error.
func (s *StatusChecks) Poll(ctx context.Context) error {
	var failures []error
	for _, filter := range []types.Filter{
		sdk.Filter("instance-status.status", "impaired"), sdk.Filter("system-status.status", "impaired"), sdk.Filter("event.code", eventCodes...),
	} {
		pages := ec2.NewDescribeInstanceStatusPaginator(s.API, &ec2.DescribeInstanceStatusInput{Filters: []types.Filter{filter}, MaxResults: aws.Int32(1000)})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if sdk.Code(err) == "UnauthorizedOperation" {
				s.denied.Do(func() {
					log.FromContext(ctx).Info("Instance status checks are not acted on: allow ec2:DescribeInstanceStatus")
				})
				return nil
			}
			if err != nil {
				return fmt.Errorf("describing instance status: %w", err)
			}
			for _, status := range page.InstanceStatuses {
				if what, category := s.judge(status); what != "" {
					failures = append(failures, s.Handler.handle(ctx, notice{kind: what, instanceID: aws.ToString(status.InstanceId), category: category}))
				}
			}
		}
	}
	return errors.Join(slices.DeleteFunc(failures, func(err error) bool { return errors.Is(err, errTooEarly) })...)
}

// judge reads the status itself, so that a filter that was ignored condemns nothing.
func (s *StatusChecks) judge(status types.InstanceStatus) (what kind, category string) {
	longFailed := func(check types.InstanceStatusDetails) bool {
		return check.Status == types.StatusTypeFailed && check.ImpairedSince != nil && s.Handler.Clock.Since(*check.ImpairedSince) >= impairedFor
	}
	for i, summary := range []*types.InstanceStatusSummary{status.InstanceStatus, status.SystemStatus} {
		if summary != nil && summary.Status == types.SummaryStatusImpaired && slices.ContainsFunc(summary.Details, longFailed) {
			return impaired, []string{"InstanceStatus", "SystemStatus"}[i]
		}
	}
	for _, event := range status.Events {
		// EC2 lists an event for up to a week after it is over, and marks it only in its description.
		text := aws.ToString(event.Description)
		if slices.Contains(eventCodes, string(event.Code)) && !strings.HasPrefix(text, "[Completed]") && !strings.HasPrefix(text, "[Canceled]") {
			return maintenance, "EventStatus"
		}
	}
	return "", ""
}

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
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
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
func (s *StatusChecks) Poll(ctx context.Context, report cloudprovider.ReportFunc) error {
	statuses, err := s.read(ctx)
	if sdk.Code(err) == "UnauthorizedOperation" {
		s.denied.Do(func() {
			log.FromContext(ctx).Info("Instance status checks are not acted on: allow ec2:DescribeInstanceStatus")
		})
		return nil
	}
	if err != nil || len(statuses) == 0 {
		return err
	}
	var all []cloudprovider.Interruption
	for _, status := range statuses {
		for _, n := range s.noticesOf(status) {
			news, err := s.Handler.prepare(ctx, n)
			if err != nil && !errors.Is(err, errTooEarly) {
				return err
			}
			all = append(all, news...)
		}
	}
	// Core weighs the failing instances together.
	return report(ctx, all...)
}

// noticesOf gives a failed check first. If that does not remove the node, its maintenance still does.
func (s *StatusChecks) noticesOf(status types.InstanceStatus) []notice {
	var notices []notice
	id := aws.ToString(status.InstanceId)
	if category := s.failedCheck(status); category != "" {
		notices = append(notices, notice{kind: impaired, instanceID: id, category: category})
	} else if isImpaired(status) {
		notices = append(notices, notice{kind: newlyImpaired, instanceID: id})
	}
	if slices.ContainsFunc(status.Events, isScheduled) {
		notices = append(notices, notice{kind: maintenance, instanceID: id, category: "EventStatus"})
	}
	return notices
}

// read returns every status of concern, by instance ID, or an error. Part of them would make a
// wide failure look narrow.
func (s *StatusChecks) read(ctx context.Context) (map[string]types.InstanceStatus, error) {
	statuses := map[string]types.InstanceStatus{}
	for _, filter := range []types.Filter{
		sdk.Filter("instance-status.status", "impaired"), sdk.Filter("system-status.status", "impaired"), sdk.Filter("event.code", eventCodes...),
	} {
		pages := ec2.NewDescribeInstanceStatusPaginator(s.API, &ec2.DescribeInstanceStatusInput{Filters: []types.Filter{filter}, MaxResults: aws.Int32(1000)})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, fmt.Errorf("describing instance status: %w", err)
			}
			for _, status := range page.InstanceStatuses {
				statuses[aws.ToString(status.InstanceId)] = status
			}
		}
	}
	return statuses, nil
}

func isImpaired(status types.InstanceStatus) bool {
	return lo.FromPtr(status.InstanceStatus).Status == types.SummaryStatusImpaired || lo.FromPtr(status.SystemStatus).Status == types.SummaryStatusImpaired
}

// failedCheck names the check that has long failed, or returns "". It reads the status itself,
// so that a filter that was ignored condemns nothing.
func (s *StatusChecks) failedCheck(status types.InstanceStatus) string {
	longFailed := func(check types.InstanceStatusDetails) bool {
		return check.Status == types.StatusTypeFailed && check.ImpairedSince != nil && s.Handler.Clock.Since(*check.ImpairedSince) >= impairedFor
	}
	for i, summary := range []*types.InstanceStatusSummary{status.InstanceStatus, status.SystemStatus} {
		if summary != nil && summary.Status == types.SummaryStatusImpaired && slices.ContainsFunc(summary.Details, longFailed) {
			return []string{"InstanceStatus", "SystemStatus"}[i]
		}
	}
	return ""
}

func isScheduled(event types.InstanceStatusEvent) bool {
	// EC2 lists an event for up to a week after it is over, and marks it only in its description.
	text := aws.ToString(event.Description)
	return slices.Contains(eventCodes, string(event.Code)) && !strings.HasPrefix(text, "[Completed]") && !strings.HasPrefix(text, "[Canceled]")
}

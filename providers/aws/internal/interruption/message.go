// Package interruption tells core of the instances that EC2 is about to take away, has taken, or
// finds unhealthy. It hears of them from an SQS queue, from status checks, and from the end times
// of capacity blocks.
package interruption

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// kind is what has befallen an instance. Its value labels the metrics of messages, and of the
// deletions that they lead to.
type kind string

const (
	spotWarning        kind = "spot_interrupted"
	rebalance          kind = "rebalance_recommendation"
	stopping           kind = "instance_stopped"
	terminating        kind = "instance_terminated"
	maintenance        kind = "scheduled_change"
	reservationWarning kind = "capacity_reservation_interrupted"
	impaired           kind = "instance_status_failure"
	// newlyImpaired has not failed a status check for long.
	newlyImpaired kind = "instance_status_failing"
)

// meanings gives each kind in core's terms.
var meanings = map[kind]cloudprovider.Interruption{
	spotWarning:        {Kind: cloudprovider.Reclaiming, Reason: "SpotInterrupted", Message: "EC2 will take the spot instance back in two minutes"},
	rebalance:          {Kind: cloudprovider.AtRisk, Reason: "SpotRebalanceRecommendation", Message: "The spot instance is at a raised risk of interruption"},
	stopping:           {Kind: cloudprovider.Stopped, Reason: "InstanceStopping", Message: "The instance is being stopped"},
	terminating:        {Kind: cloudprovider.Terminated, Reason: "InstanceTerminating", Message: "The instance is being terminated"},
	maintenance:        {Kind: cloudprovider.Maintenance, Reason: "InstanceUnhealthy", Message: "EC2 has scheduled maintenance of the instance"},
	reservationWarning: {Kind: cloudprovider.Reclaiming, Reason: "CapacityReservationInstanceInterrupted", Message: "The owner of the instance's capacity reservation is taking it back"},
	impaired:           {Kind: cloudprovider.Failed, Reason: "InstanceStatusCheckFailed", Message: "The instance has been failing EC2's status checks"},
	newlyImpaired:      {Kind: cloudprovider.Failing},
}

// notice is news of one instance.
type notice struct {
	kind       kind
	instanceID string
	// time is zero if the source gave none.
	time time.Time
	// category names the status check that gave the notice, if one did.
	category string
}

// parse reads an EventBridge event. One that is of no concern gives no notice and no error.
func parse(body string) ([]notice, error) {
	var event struct {
		Source string          `json:"source"`
		Type   string          `json:"detail-type"`
		Time   string          `json:"time"`
		Detail json.RawMessage `json:"detail"`
	}
	if err := json.Unmarshal([]byte(body), &event); err != nil {
		return nil, fmt.Errorf("reading the event: %w", err)
	}
	if event.Source != "aws.ec2" && event.Source != "aws.health" {
		return nil, nil
	}
	var detail struct {
		InstanceID string `json:"instance-id"`
		State      string `json:"state"`
		Service    string `json:"service"`
		Category   string `json:"eventTypeCategory"`
		Status     string `json:"statusCode"`
		Entities   []struct {
			ID     string `json:"entityValue"`
			Status string `json:"status"`
		} `json:"affectedEntities"`
	}
	if err := json.Unmarshal(event.Detail, &detail); err != nil {
		return nil, fmt.Errorf("reading the detail of %q: %w", event.Type, err)
	}

	var what kind
	ids := []string{detail.InstanceID}
	switch event.Source + ": " + event.Type {
	case "aws.ec2: EC2 Spot Instance Interruption Warning":
		what = spotWarning
	case "aws.ec2: EC2 Instance Rebalance Recommendation":
		what = rebalance
	case "aws.ec2: EC2 Capacity Reservation Instance Interruption Warning":
		what = reservationWarning
	case "aws.ec2: EC2 Instance State-change Notification":
		what = map[string]kind{"stopping": stopping, "stopped": stopping, "shutting-down": terminating, "terminated": terminating}[detail.State]
	case "aws.health: AWS Health Event":
		// AWS Health sends the event again when the work is over or called off.
		if detail.Service == "EC2" && detail.Category == "scheduledChange" && detail.Status != "closed" {
			what, ids = maintenance, nil
			for _, entity := range detail.Entities {
				if entity.Status != "RESOLVED" {
					ids = append(ids, entity.ID)
				}
			}
		}
	}
	if what == "" {
		return nil, nil
	}
	when, _ := time.Parse(time.RFC3339, event.Time)
	return lo.Map(lo.Compact(ids), func(id string, _ int) notice { return notice{kind: what, instanceID: id, time: when} }), nil
}

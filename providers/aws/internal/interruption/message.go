// Package interruption starts the replacement of nodes that EC2 is about to take away, has
// taken, or finds unhealthy. It hears of them from an SQS queue and from status checks.
package interruption

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/samber/lo"
)

// kind is what has befallen an instance. Its value is the reason of the event on its claim and node.
type kind string

const (
	spotWarning        kind = "SpotInterrupted"
	rebalance          kind = "SpotRebalanceRecommendation"
	stopping           kind = "InstanceStopping"
	terminating        kind = "InstanceTerminating"
	maintenance        kind = "InstanceUnhealthy"
	reservationWarning kind = "CapacityReservationInstanceInterrupted"
	impaired           kind = "InstanceStatusCheckFailed"
)

var explanations = map[kind]string{
	spotWarning:        "EC2 will take the spot instance back in two minutes",
	rebalance:          "The spot instance is at a raised risk of interruption",
	stopping:           "The instance is being stopped",
	terminating:        "The instance is being terminated",
	maintenance:        "EC2 has scheduled maintenance of the instance",
	reservationWarning: "The owner of the instance's capacity reservation is taking it back",
	impaired:           "The instance has been failing EC2's status checks",
}

// metricNames label messages, and the deletions that they lead to.
var metricNames = map[kind]string{
	spotWarning:        "spot_interrupted",
	rebalance:          "rebalance_recommendation",
	stopping:           "instance_stopped",
	terminating:        "instance_terminated",
	maintenance:        "scheduled_change",
	reservationWarning: "capacity_reservation_interrupted",
	impaired:           "instance_status_failure",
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

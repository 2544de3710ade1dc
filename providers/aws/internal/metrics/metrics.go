// Package metrics declares what the AWS provider adds to /metrics.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/dovetail-autoscaler/dovetail/core/metrics"
)

// Instances.
var (
	LaunchFailures = metrics.Counter("karpenter_cloudprovider_instance_launch_failures_total",
		"Refusals in answers to CreateFleet, once for each zone and reason in a call.", "zone", "zone_id", "capacity_type", "reason")
	TerminationFailures = metrics.Counter("karpenter_cloudprovider_instance_termination_failures_total", "Tries to terminate an instance that EC2 refused.", "zone", "zone_id")
	UserDataBytes       = metrics.Gauge("karpenter_ec2nodeclasses_userdata_bytes", "Size of the user data last rendered for a class. EC2 allows 16384.", "nodeclass")
)

// Interruptions.
var (
	MessagesReceived = metrics.Counter("karpenter_interruption_received_messages_total", "Messages read from the queue, those about other clusters' instances included.", "message_type")
	MessagesDeleted  = metrics.Counter("karpenter_interruption_deleted_messages_total", "Messages deleted from the queue.")
	MessageAge       = metrics.Histogram("karpenter_interruption_message_queue_duration_seconds", "Time from an event until it has been acted on.", nil)
	Unhealthy        = metrics.Counter("karpenter_interruption_instance_status_unhealthy_total", "Nodes replaced for what EC2's status checks said of them.", "category")
)

var callLabels = []string{"service", "action", "code"}

// Calls of AWS.
var (
	Requests        = metrics.Counter("aws_sdk_go_request_total", "Calls of AWS, by the last HTTP status, or 0 if there was no answer.", callLabels...)
	RequestDuration = metrics.Histogram("aws_sdk_go_request_duration_seconds", "Time that a call took, with its retries and waits for quota.", nil, callLabels...)
	Retries         = metrics.Histogram("aws_sdk_go_request_retry_count", "Retries that a call needed.", prometheus.LinearBuckets(0, 1, 6), callLabels...)
	Attempts        = metrics.Counter("aws_sdk_go_request_attempt_total", "HTTP requests to AWS. EC2 answers 503 when it throttles.", callLabels...)
	AttemptDuration = metrics.Histogram("aws_sdk_go_request_attempt_duration_seconds", "Time until AWS answered an HTTP request.", nil, callLabels...)
)

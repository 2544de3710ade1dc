package view

import (
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Disruption is the part of Settings that the disruption planner is given. It holds the
// scheduling policy too.
type Disruption = disruption.Settings

// Settings are the operator's choices that decide what is launched and what is removed. Start from
// [Defaults]. The help of each flag in package cmdline says what its field does.
type Settings struct {
	Disruption

	BatchIdleDuration, BatchMaxDuration time.Duration
	SeatPods                            bool

	SurgeTimeout          time.Duration
	InitializationTimeout time.Duration
	ReplaceBeforeExpiry   time.Duration
	LoadBalancerWait      time.Duration

	// Commitments are paid for already, and are applied to the nodes in this order.
	Commitments []cloudprovider.Commitment
	// ClusterLimits cap the summed capacity of all pools' nodes. The name "nodes" caps their number.
	ClusterLimits corev1.ResourceList
	// CostLimit, if positive, caps the hourly price of all pools' nodes, before commitments.
	CostLimit float64
}

// Defaults returns the settings of a controller that is given no flags.
func Defaults() Settings {
	s := Settings{
		// Karpenter's defaults.
		BatchIdleDuration: time.Second,
		BatchMaxDuration:  10 * time.Second,
		SeatPods:          true,
		// A Deployment's default progressDeadlineSeconds.
		SurgeTimeout: 10 * time.Minute,
		// Twice the wait for a node to register, since a GPU's driver may be installed after that.
		InitializationTimeout: 30 * time.Minute,
		// Enough for several attempts at a replacement, of ten minutes each.
		ReplaceBeforeExpiry: time.Hour,
	}
	s.EvictionCost = disruption.DefaultEvictionCost
	s.OutageCost = disruption.DefaultOutageCost
	s.SuccessorTimeout = lifecycle.DefaultSuccessorTimeout
	return s
}

// Validate reports every setting that cannot be honoured, by the name of its flag.
func (s Settings) Validate() error {
	var surge error
	if s.SurgeTimeout <= 0 {
		surge = fmt.Errorf("--surge-timeout is %s; it must be positive", s.SurgeTimeout)
	}
	return errors.Join(
		checkWait("batch-idle-duration", s.BatchIdleDuration),
		checkWait("batch-max-duration", s.BatchMaxDuration),
		checkCost("eviction-cost", s.EvictionCost),
		checkCost("outage-cost", s.OutageCost),
		checkWait("successor-timeout", s.SuccessorTimeout),
		surge,
		checkWait("initialization-timeout", s.InitializationTimeout),
		checkWait("replace-before-expiry", s.ReplaceBeforeExpiry),
		checkWait("load-balancer-wait", s.LoadBalancerWait),
		checkCost("cost-limit", s.CostLimit),
		model.ValidateCommitments(s.Commitments),
	)
}

func checkWait(flag string, wait time.Duration) error {
	if wait < 0 {
		return fmt.Errorf("--%s is %s; it must not be negative", flag, wait)
	}
	return nil
}

func checkCost(flag string, cost float64) error {
	if cost < 0 || math.IsNaN(cost) || math.IsInf(cost, 1) {
		return fmt.Errorf("--%s is %v; it must be a number of 0 or more", flag, cost)
	}
	return nil
}

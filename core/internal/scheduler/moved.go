// Package scheduler holds the old names of what is now in other packages, until nothing uses them.
package scheduler

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/binding"
	"github.com/dovetail-autoscaler/dovetail/core/internal/explain"
	"github.com/dovetail-autoscaler/dovetail/core/internal/fit"
	"github.com/dovetail-autoscaler/dovetail/core/internal/nodeclaim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/provision"
	"github.com/dovetail-autoscaler/dovetail/core/internal/whatif"
)

type (
	BarrenPool   = provision.BarrenPool
	Binding      = binding.Binding
	ExistingNode = provision.ExistingNode
	NewNode      = nodeclaim.Planned
	Placement    = provision.Placement
	Plan         = provision.Plan
	Policy       = fit.Policy
	Question     = whatif.Question
	Seating      = binding.Seating
	Share        = fit.Share
	Step         = explain.Step
	Trial        = whatif.Trial
	Unplaced     = provision.Unplaced
	Verdict      = explain.Verdict
	Wait         = binding.Wait
	WhatIf       = whatif.Cluster
)

var (
	Choices   = nodeclaim.Choices
	Explain   = provision.Explain
	Least     = provision.LowerBound
	NewWhatIf = whatif.New
	Provision = provision.Provision
	Replicas  = provision.Replicas
	Seat      = binding.Seat
	Successor = provision.Successor
)

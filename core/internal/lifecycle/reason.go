package lifecycle

import (
	"fmt"
	"time"

	"github.com/samber/lo"
)

// Code classifies a Reason.
type Code string

// What forbids an eviction.
const (
	NodeDoNotDisrupt Code = "NodeDoNotDisrupt"
	PodDoNotDisrupt  Code = "PodDoNotDisrupt"
	PDBUnreadable    Code = "PDBUnreadable"
	PDBsOverlap      Code = "PDBsOverlap"
	PDBExhausted     Code = "PDBExhausted"
)

// Why a pod's work would be lost.
const (
	NoController Code = "NoController"
	UnknownJob   Code = "UnknownJob"
	FailsJob     Code = "FailsJob"
)

// Why a pod's successor does not run beside it.
const (
	NoDeployment     Code = "NoDeployment"
	SurgeOff         Code = "SurgeOff"
	StrategyForbids  Code = "StrategyForbids"
	SelfAntiAffinity Code = "SelfAntiAffinity"
	ExclusiveVolume  Code = "ExclusiveVolume"
	SurgeTimedOut    Code = "SurgeTimedOut"
)

// What is wrong with a pool's nodes.
const (
	ReplacementsFail  Code = "ReplacementsFail"
	RegistrationFails Code = "RegistrationFails"
	NodeClassNotReady Code = "NodeClassNotReady"
	TooManyUnhealthy  Code = "TooManyUnhealthy"
)

// Why a NodeClaim's time is up.
const (
	Expired        Code = CauseExpired
	NodeGone       Code = "NodeGone"
	NotInitialized Code = "NotInitialized"
)

// Reason is what a rule has found. A rule that finds nothing returns nil.
type Reason struct {
	Code Code
	// Message is a clause for people. No logic reads it.
	Message string
}

// String returns the message, or "" for nil.
func (r *Reason) String() string { return lo.FromPtr(r).Message }

func reasonf(code Code, format string, args ...any) *Reason {
	return &Reason{code, fmt.Sprintf(format, args...)}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

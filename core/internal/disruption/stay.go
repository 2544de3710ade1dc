package disruption

// Code classifies why a node stays.
type Code string

// Reasons to stay.
const (
	Unmanaged    Code = "Unmanaged"
	Unreadable   Code = "Unreadable"
	Starting     Code = "Starting"
	Leaving      Code = "Leaving"
	Paused       Code = "Paused"
	AwaitsPods   Code = "AwaitsPods"
	Resting      Code = "Resting"
	DoNotDisrupt Code = "DoNotDisrupt"
	PDB          Code = "PodDisruptionBudget"
	Budget       Code = "Budget"
	Policy       Code = "Policy"
	Inherited    Code = "Inherited"
	Unsettled    Code = "ConsolidateAfter"
	ZoneImpaired Code = "ZoneImpaired"
	CannotLaunch Code = "CannotLaunch"
	RollWaits    Code = "RollWaits"
	NoRoom       Code = "NoRoom"
	NoSaving     Code = "NoSaving"
	NotWorthIt   Code = "NotWorthEvictions"
	SpotToSpot   Code = "SpotToSpot"
	NotWeighed   Code = "NotWeighed"
	ClusterMoved Code = "ClusterChanged"
)

// Stay says why a node is not removed, or why a move may not go on.
type Stay struct {
	Code Code
	// Detail is a clause that names the pod, budget or price, such as "pod a/b has the ... annotation".
	Detail string
	// Wanted is set when the node is empty, drifted or outgrown, and would go but for this.
	Wanted Cause
}

// String returns the reason in words.
func (s Stay) String() string { return s.Detail }

// Blocked reports whether something that a user set or can mend holds the node back.
func (s Stay) Blocked() bool {
	return s.Code == DoNotDisrupt || s.Code == PDB || s.Code == Budget || s.Code == Unreadable || s.Code == NoRoom && s.Wanted != ""
}

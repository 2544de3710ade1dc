package move

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/lru"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// Annotation, on each old NodeClaim and each replacement of a move, holds the move's record as versioned JSON.
	Annotation = "dovetail.sh/move"

	version = 1
)

// Step is how far a move has come.
type Step string

// The steps, in order.
const (
	// Waiting: the old nodes are tainted, and the replacements are starting.
	Waiting Step = "Waiting"
	// Surging: single replicas are being started elsewhere.
	Surging Step = "Surging"
	// Evicting: pods that no PDB paces are evicted in turn, and single replicas surge meanwhile.
	Evicting Step = "Evicting"
	// Draining: the old NodeClaims are deleted. There is no way back.
	Draining Step = "Draining"
)

// Steps lists them in order.
var Steps = []Step{Waiting, Surging, Evicting, Draining}

// Record is a move, as one of its NodeClaims has it.
type Record struct {
	Version int              `json:"version"`
	ID      string           `json:"id"`
	Cause   disruption.Cause `json:"cause"`
	// Remove names the old NodeClaims. The replacements are the other NodeClaims with this ID.
	Remove       []string `json:"remove"`
	Replacements int      `json:"replacements,omitempty"`
	// Pools are those of the old NodeClaims.
	Pools     []string `json:"pools"`
	Saving    float64  `json:"saving"`
	Evictions int      `json:"evictions"`

	Started time.Time `json:"started"`
	Step    Step      `json:"step"`
	// Deadline is when a move that is still at this step is rolled back. For Draining, it is
	// when provisioning stops trusting that the old nodes' pods have a place.
	Deadline time.Time `json:"deadline"`

	// Roll is set if the move puts new nodes in the place of drifted ones, or moves pods for drift or expiry.
	Roll bool `json:"roll,omitempty"`
	// Watch holds a hash of each workload whose pods were ready on the old nodes.
	Watch []string `json:"watch,omitempty"`
	// Ceiling is the most that this replacement may cost by the hour, or 0.
	Ceiling float64 `json:"ceiling,omitempty"`
}

// Put writes the record into the NodeClaim.
func (r Record) Put(claim *v1.NodeClaim) {
	r.Version, r.Started, r.Deadline = version, r.Started.UTC().Truncate(time.Second), r.Deadline.UTC().Truncate(time.Second)
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, Annotation, string(lo.Must(json.Marshal(r))))
}

// parsed holds recent records by their text. Each tick reads every record several times.
var parsed = lru.New(1024)

// Of returns the record of a NodeClaim, which may be nil. One that cannot be read counts as none,
// so that its move is rolled back. Its slices are shared, and must not be changed.
func Of(claim *v1.NodeClaim) (Record, bool) {
	var r Record
	if claim == nil || claim.Annotations[Annotation] == "" {
		return r, false
	}
	text := claim.Annotations[Annotation]
	if known, found := parsed.Get(text); found {
		return known.(Record), true
	}
	err := json.Unmarshal([]byte(text), &r)
	if err != nil || r.Version != version || r.ID == "" || !slices.Contains(Steps, r.Step) {
		return Record{}, false
	}
	parsed.Add(text, r)
	return r, true
}

// Move is a record with the members that still carry it.
type Move struct {
	// Record is that of the member which has come furthest.
	Record
	// New leaves out replacements that are being deleted.
	Old, New []*model.Node
}

// Unused reports whether a move that has drained its nodes bought in vain. One for a saving did if
// any replacement is empty. Any other removes nodes that had to go, and did only if all are.
func (m *Move) Unused() bool {
	empty := lo.CountBy(m.New, func(node *model.Node) bool { return !slices.ContainsFunc(node.Pods, (*model.Pod).Movable) })
	return m.Evictions > 0 && empty > 0 && (m.Cause.Saves() || empty == len(m.New))
}

// Gather returns the moves that the nodes' NodeClaims record, sorted by ID.
func Gather(nodes []*model.Node) []*Move {
	moves := map[string]*Move{}
	for _, node := range nodes {
		record, found := Of(node.Claim)
		old := found && slices.Contains(record.Remove, node.Claim.Name)
		// A NodeClaim without a UID is one whose creation went unanswered.
		if !found || node.Claim.UID == "" || node.Deleting && (!old || record.Step != Draining) {
			continue
		}
		m := moves[record.ID]
		if m == nil {
			m = &Move{Record: record}
			moves[record.ID] = m
		} else if slices.Index(Steps, record.Step) > slices.Index(Steps, m.Step) || record.Step == m.Step && record.Deadline.After(m.Deadline) {
			m.Record = record
		}
		if old {
			m.Old = append(m.Old, node)
		} else {
			m.New = append(m.New, node)
		}
	}
	return lo.Map(slices.Sorted(maps.Keys(moves)), func(id string, _ int) *Move { return moves[id] })
}

// Underway describes to the planner the moves that still have an old node.
func Underway(moves []*Move) []disruption.Underway {
	names := func(nodes []*model.Node) []string {
		return lo.Map(nodes, func(node *model.Node, _ int) string { return node.Claim.Name })
	}
	return lo.FilterMap(moves, func(m *Move, _ int) (disruption.Underway, bool) {
		return disruption.Underway{
			ID: m.ID, Cause: m.Cause, Remove: names(m.Old), Add: names(m.New), Saving: m.Saving, HandingOver: m.Step == Surging || m.Step == Evicting,
		}, len(m.Old) > 0
	})
}

// Placed reports whether a move drains the NodeClaim, which may be nil, and is still trusted to have
// found its pods a place. Packing them a second time might not.
func Placed(claim *v1.NodeClaim, now time.Time) bool {
	record, _ := Of(claim)
	return record.Step == Draining && now.Before(record.Deadline) && slices.Contains(record.Remove, claim.Name)
}

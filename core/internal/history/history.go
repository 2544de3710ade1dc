// Package history keeps a bounded record of the nodes that the controller removed, and of the
// moves that it called off. The record is a ConfigMap, so it outlives nodes and restarts.
package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Location names the ConfigMap.
var Location = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "dovetail-history"}

const (
	dataKey = "history.json"
	version = 1
	// maxEntries and maxBytes bound the record. A ConfigMap holds 1 MiB.
	maxEntries = 500
	maxBytes   = 512 << 10
)

// Outcome is how a move ended.
type Outcome string

// Outcomes of moves.
const (
	// Removed means that the old NodeClaims were deleted. Their drains may still be going on.
	Removed    Outcome = "Removed"
	RolledBack Outcome = "RolledBack"
)

// Entry is one move, or one removal that needed no plan.
type Entry struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Cause   string    `json:"cause"`
	Outcome Outcome   `json:"outcome"`
	// Detail says what lay behind the cause, or why the move was rolled back.
	Detail string `json:"detail,omitempty"`
	Old    []Node `json:"old"`
	New    []Node `json:"new,omitempty"`
	// Saving is by the hour, as planned. It and Evictions are 0 for a move that was rolled back.
	Saving    float64 `json:"saving"`
	Evictions int     `json:"evictions"`
}

// Node is a member of a move. Name is empty for one that never joined.
type Node struct {
	Name         string `json:"name,omitempty"`
	NodeClaim    string `json:"nodeClaim"`
	NodePool     string `json:"nodePool,omitempty"`
	InstanceType string `json:"instanceType,omitempty"`
}

// NodeOf describes the NodeClaim's node.
func NodeOf(claim *v1.NodeClaim) Node {
	return Node{claim.Status.NodeName, claim.Name, claim.Labels[v1.LabelNodePool], claim.Labels[corev1.LabelInstanceTypeStable]}
}

// Is reports whether the node or its NodeClaim has that name.
func (n Node) Is(name string) bool { return name != "" && (n.Name == name || n.NodeClaim == name) }

// Types sums nodes up as "2 m5.large, 1 c5.large", or "nothing".
func Types(nodes []Node) string {
	names := lo.Map(nodes, func(n Node, _ int) string { return lo.CoalesceOrEmpty(n.InstanceType, "unlaunched") })
	parts := lo.Map(lo.Uniq(names), func(name string, _ int) string { return fmt.Sprintf("%d %s", lo.Count(names, name), name) })
	return lo.CoalesceOrEmpty(strings.Join(parts, ", "), "nothing")
}

// String tells the entry as a clause.
func (e Entry) String() string {
	text := fmt.Sprintf("move %s (%s) at %s ", e.ID, e.Cause, e.Time.UTC().Format(time.RFC3339))
	if e.Outcome == RolledBack {
		return text + "was rolled back: " + e.Detail
	}
	text += "removed " + Types(e.Old)
	if len(e.New) > 0 {
		text += " and added " + Types(e.New)
	}
	text += fmt.Sprintf("; pods to evict: %d", e.Evictions)
	if e.Saving != 0 {
		text += fmt.Sprintf("; hourly saving: %.4f", e.Saving)
	}
	if e.Detail != "" {
		text += "; " + e.Detail
	}
	return text
}

// Last returns the newest entry that set out to remove the node or NodeClaim of that name.
func Last(entries []Entry, name string) (Entry, bool) {
	entry, _, found := lo.FindLastIndexOf(entries, func(e Entry) bool {
		return slices.ContainsFunc(e.Old, func(n Node) bool { return n.Is(name) })
	})
	return entry, found
}

type document struct {
	Version int     `json:"version"`
	Entries []Entry `json:"entries"`
}

// Load returns the entries, oldest first. A cluster without a record has none.
func Load(ctx context.Context, reader client.Reader) ([]Entry, error) {
	var stored corev1.ConfigMap
	if err := reader.Get(ctx, Location, &stored); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", Location, err)
	}
	return decode(&stored)
}

// decode returns the ConfigMap's entries, oldest first.
func decode(stored *corev1.ConfigMap) ([]Entry, error) {
	text, found := stored.Data[dataKey]
	if !found {
		return nil, nil
	}
	var doc document
	if err := json.Unmarshal([]byte(text), &doc); err != nil {
		return nil, fmt.Errorf("ConfigMap %s, key %s: %w; delete the ConfigMap to start a new record", Location, dataKey, err)
	}
	if doc.Version != version {
		return nil, fmt.Errorf("ConfigMap %s has version %d, and this release reads version %d", Location, doc.Version, version)
	}
	return doc.Entries, nil
}

// merge adds later entries, each in place of any with its ID, and drops the oldest beyond the bounds.
func merge(entries, later []Entry) []Entry {
	var kept []Entry
	seen, size := map[string]bool{}, 0
	for _, entry := range slices.Backward(slices.Concat(entries, later)) {
		if seen[entry.ID] {
			continue
		}
		size += len(lo.Must(json.Marshal(entry))) + 1
		if size > maxBytes || len(kept) == maxEntries {
			break
		}
		seen[entry.ID], kept = true, append(kept, entry)
	}
	slices.Reverse(kept)
	return kept
}

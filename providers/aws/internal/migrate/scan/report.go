// Package scan is `dovetail migrate scan`, which says what stands between each of a fleet's
// clusters and Dovetail. Files and live clusters feed the same survey, and nothing is changed.
package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/cmdio"
)

// status sums up a cluster.
type status string

const (
	ready       status = "ready"
	blocked     status = "blocked"
	incomplete  status = "incomplete"
	unreachable status = "unreachable"
)

type severity string

const (
	// blocker stands in the way of a switch to Dovetail.
	blocker severity = "blocker"
	// invalid is refused or ignored by the release that the cluster runs now.
	invalid severity = "invalid"
	warning severity = "warning"
)

// fleet is the command's answer, and its JSON form.
type fleet struct {
	Clusters []*cluster `json:"clusters"`
}

type cluster struct {
	Name string `json:"name"`
	// Live is false for files.
	Live        bool         `json:"live"`
	Status      status       `json:"status"`
	Error       string       `json:"error,omitempty"`
	Kubernetes  string       `json:"kubernetes,omitempty"`
	Autoscalers []autoscaler `json:"autoscalers"`
	APIs        []*api       `json:"apis"`
	Findings    []*finding   `json:"findings"`
	NotChecked  []omission   `json:"notChecked"`
	Steps       []cmdio.Step `json:"steps"`
}

func newCluster(name string, live bool) *cluster {
	return &cluster{Name: name, Live: live, Autoscalers: []autoscaler{}, APIs: []*api{}, Findings: []*finding{}, NotChecked: []omission{}, Steps: []cmdio.Step{}}
}

type autoscaler struct {
	Name    string `json:"name"`
	Release string `json:"release,omitempty"`
	Object  string `json:"object,omitempty"`
	// Stopped is set for a Deployment of no replicas.
	Stopped bool `json:"stopped,omitempty"`
}

func (a autoscaler) String() string {
	return strings.Join(lo.Compact([]string{a.Name, a.Release, lo.Ternary(a.Stopped, "(stopped)", "")}), " ")
}

// api is one of Karpenter's kinds.
type api struct {
	Kind    string `json:"kind"`
	Objects int    `json:"objects"`
	// InUse are the versions in which the objects were written.
	InUse  []string `json:"inUse,omitempty"`
	Served []string `json:"served,omitempty"`
	// Stored are the versions that etcd may hold.
	Stored []string `json:"stored,omitempty"`
}

// finding is one kind of fault, with the objects that have it.
type finding struct {
	Severity severity `json:"severity"`
	Check    string   `json:"check"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`
	Objects  []string `json:"objects,omitempty"`
}

// omission is a check that could not be made.
type omission struct {
	Check  string `json:"check"`
	Reason string `json:"reason"`
}

func (c *cluster) count(s severity) int {
	return lo.CountBy(c.Findings, func(f *finding) bool { return f.Severity == s })
}

func (c *cluster) has(check string) bool {
	return slices.ContainsFunc(c.Findings, func(f *finding) bool { return f.Check == check })
}

// conclude orders the findings and sets the status.
func (c *cluster) conclude() {
	order := []severity{blocker, invalid, warning}
	slices.SortStableFunc(c.Findings, func(a, b *finding) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	slices.SortFunc(c.APIs, func(a, b *api) int { return strings.Compare(a.Kind, b.Kind) })
	switch {
	case c.count(blocker)+c.count(invalid) > 0:
		c.Status = blocked
	case len(c.NotChecked) > 0:
		c.Status = incomplete
	default:
		c.Status = ready
	}
}

// Summary returns the cells of the cluster's row in the fleet's table, after its name and status.
func (c *cluster) Summary() []string {
	if c.Status == unreachable {
		return slices.Repeat([]string{"-"}, len(summaryHeadings))
	}
	var inUse, stored []string
	for _, a := range c.APIs {
		inUse, stored = append(inUse, a.InUse...), append(stored, a.Stored...)
	}
	running := strings.Join(lo.Uniq(lo.Map(c.Autoscalers, func(a autoscaler, _ int) string { return a.String() })), ", ")
	return []string{
		cmp.Or(running, "none found"), versions(inUse), versions(stored),
		fmt.Sprint(c.count(blocker)), fmt.Sprint(c.count(invalid)), fmt.Sprint(c.count(warning)), fmt.Sprint(len(c.NotChecked)),
	}
}

var summaryHeadings = []string{"Autoscaler", "In use", "Stored", "Blockers", "Invalid", "Warnings", "Not checked"}

func versions(list []string) string {
	return cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(list))), ", "), "-")
}

// Headline counts the clusters by status.
func (f fleet) Headline() string {
	var parts []string
	for _, s := range []status{ready, blocked, incomplete, unreachable} {
		if n := lo.CountBy(f.Clusters, func(c *cluster) bool { return c.Status == s }); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, s))
		}
	}
	return strings.Join(parts, ", ")
}

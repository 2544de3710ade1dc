package model

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PauseNamespace carries the pauses, as annotations. They are kept off the pools because a GitOps
// tool that replaces a pool would wipe them, and out of the controller's own namespace because a
// pause written to the wrong one would silently do nothing.
const PauseNamespace = metav1.NamespaceSystem

const (
	// clusterPauseKey is on the kube-system Namespace while `dovetail pause` holds the whole cluster.
	clusterPauseKey = "dovetail.sh/paused"
	// poolPausePrefix is on the kube-system Namespace while `dovetail pause` holds the NodePool of that name.
	poolPausePrefix = "paused.dovetail.sh/"
)

// PauseKey returns the annotation that pauses the pool, or with "" the cluster. Its presence is the
// pause; its value is a [PauseNote], or any other text.
func PauseKey(pool string) string {
	if pool == "" {
		return clusterPauseKey
	}
	return poolPausePrefix + pool
}

// Pauses holds each pause's note by pool name, the cluster's under "".
type Pauses map[string]string

// PauseNote returns the value of a pause's annotation. A pause whose end is zero lasts until it is lifted.
func PauseNote(since, until time.Time, reason string) string {
	span := "since " + since.UTC().Format(time.RFC3339)
	if !until.IsZero() {
		span += " until " + until.UTC().Format(time.RFC3339)
	}
	return strings.Join(lo.Compact([]string{span, reason}), ": ")
}

// pauseEnd cannot match within a reason, which follows a colon and a space.
var pauseEnd = regexp.MustCompile(`^since \S+Z until (\S+Z)(: |$)`)

// PauseEnds reports whether the pause with that note is over by the time.
func PauseEnds(note string, by time.Time) bool {
	end, err := time.Parse(time.RFC3339, lo.NthOrEmpty(pauseEnd.FindStringSubmatch(note), 1))
	return err == nil && !by.Before(end)
}

// PausesOf reads the pauses that stand from PauseNamespace, which may be nil.
func PausesOf(namespace *corev1.Namespace, now time.Time) Pauses {
	pauses := Pauses{}
	if namespace == nil {
		return pauses
	}
	for key, note := range namespace.Annotations {
		if key == clusterPauseKey {
			pauses[""] = note
		} else if pool, found := strings.CutPrefix(key, poolPausePrefix); found {
			pauses[pool] = note
		}
	}
	maps.DeleteFunc(pauses, func(_, note string) bool { return PauseEnds(note, now) })
	return pauses
}

// Holds reports whether no removal may start in the pool. A node without a pool passes "".
func (p Pauses) Holds(pool string) bool { return p.Why(pool) != "" }

// Why names the pause that holds the pool, or returns "".
func (p Pauses) Why(pool string) string {
	for _, scope := range []string{"", pool} {
		if _, paused := p[scope]; paused {
			return p.describe(scope)
		}
	}
	return ""
}

// All names every pause, the cluster's first.
func (p Pauses) All() []string {
	scopes := slices.Sorted(maps.Keys(p))
	for i, scope := range scopes {
		scopes[i] = p.describe(scope)
	}
	return scopes
}

func (p Pauses) describe(scope string) string {
	text := "removals are paused in the whole cluster"
	if scope != "" {
		text = "removals are paused in NodePool " + scope
	}
	if note := p[scope]; note != "" {
		text += " (" + note + ")"
	}
	return text
}

// Pauses returns where removals are paused.
func (s *State) Pauses(now time.Time) Pauses { return PausesOf(s.namespaces.rows[PauseNamespace], now) }

// Package requirements matches labels against a pool's or a claim's requirements, as core does.
package requirements

import (
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/requirements"
)

// Set is some requirements, all of which must be met. The zero value allows everything.
type Set struct{ byKey requirements.Set }

// FromAPI combines requirements. canonical, unless it is nil, rewrites aliased keys: pass the
// Canonical method of the provider's Labels. An unknown operator allows nothing.
func FromAPI(entries []v1.Requirement, canonical func(key string) string) Set {
	if canonical == nil {
		canonical = func(key string) string { return key }
	}
	return Set{requirements.FromAPI(entries, canonical)}
}

// Allows reports whether the label may have the value.
func (s Set) Allows(key, value string) bool { return s.byKey[key].Allows(value) }

// Matches reports whether a node with exactly these labels meets every requirement.
func (s Set) Matches(labels map[string]string) bool { return s.byKey.Matches(labels) }

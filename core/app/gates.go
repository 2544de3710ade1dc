package app

import (
	"github.com/dovetail-autoscaler/dovetail/core/internal/view/cmdline"
)

// ParseGates reads a list of Name=true|false as the controller reads --feature-gates. A provider
// may have gates in that flag, or a flag of its own in that form.
func ParseGates(text string) (map[string]bool, error) { return cmdline.ParseGates(text) }

package cmdline

import (
	"fmt"
	"strings"

	cliflag "k8s.io/component-base/cli/flag"
)

// The feature gates that are settings. The others choose which controllers run.
const (
	GateSpotToSpot     = "SpotToSpotConsolidation"
	GateStaticCapacity = "StaticCapacity"
)

// ParseGates reads a list such as "NodeRepair=true, NodeOverlay=false".
func ParseGates(text string) (map[string]bool, error) {
	var gates map[string]bool
	if err := cliflag.NewMapStringBool(&gates).Set(strings.Join(SplitList(text), ",")); err != nil {
		return nil, fmt.Errorf("each entry must be Name=true or Name=false: %w", err)
	}
	return gates, nil
}

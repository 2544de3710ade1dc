package manifest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/dovetail-autoscaler/dovetail/core/internal/decoding"
)

// unknownField reports a path that the type lacks, with the field that was probably meant.
func unknownField(goType reflect.Type, path string) error {
	fields := decoding.Fields(goType)
	for step := range strings.SplitSeq(path, ".") {
		name, _, _ := strings.Cut(step, "[")
		if next, ok := fields[name]; ok {
			fields = decoding.Fields(next)
			continue
		}
		best, least := "", min(len(name)/3+1, 4)+1
		for _, candidate := range slices.Sorted(maps.Keys(fields)) {
			if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < least {
				best, least = candidate, distance
			}
		}
		if best != "" {
			return fmt.Errorf("unknown field %q; did you mean %q?", path, best)
		}
		break
	}
	return fmt.Errorf("unknown field %q", path)
}

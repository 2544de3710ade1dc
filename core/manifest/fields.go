package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/api/resource"
	kjson "sigs.k8s.io/json"
)

// unknownField reports a path that the type lacks, with the field that was probably meant.
func unknownField(goType reflect.Type, path string) error {
	fields := jsonFields(goType)
	for step := range strings.SplitSeq(path, ".") {
		name, _, _ := strings.Cut(step, "[")
		if next, ok := fields[name]; ok {
			fields = jsonFields(next)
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

func jsonFields(goType reflect.Type) map[string]reflect.Type {
	for goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Slice {
		goType = goType.Elem()
	}
	fields := map[string]reflect.Type{}
	if goType.Kind() != reflect.Struct {
		return fields
	}
	for field := range goType.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		} else if field.Anonymous {
			maps.Copy(fields, jsonFields(field.Type))
		}
	}
	return fields
}

// locate names the value that stopped a decode. Quantities and times do not say where they
// are, so it follows the branch that fails when decoded alone.
func locate(raw []byte, goType reflect.Type, cause error) error {
	var path, prefix, suffix string
	fails := func(prefix string, value []byte, suffix string) bool {
		err := kjson.UnmarshalCaseSensitivePreserveInts([]byte(prefix+string(value)+suffix), reflect.New(goType).Interface())
		if err != nil {
			cause = err
		}
		return err != nil
	}
	descend := func() bool {
		var members map[string]json.RawMessage
		var elements []json.RawMessage
		if json.Unmarshal(raw, &members) == nil && !fails(prefix, []byte("{}"), suffix) {
			for _, name := range slices.Sorted(maps.Keys(members)) {
				key, _ := json.Marshal(name)
				if opening := prefix + "{" + string(key) + ":"; fails(opening, members[name], "}"+suffix) {
					path, prefix, suffix, raw = path+"."+name, opening, "}"+suffix, members[name]
					return true
				}
			}
		} else if json.Unmarshal(raw, &elements) == nil && !fails(prefix, []byte("[]"), suffix) {
			for i, element := range elements {
				if fails(prefix+"[", element, "]"+suffix) {
					path, prefix, suffix, raw = fmt.Sprintf("%s[%d]", path, i), prefix+"[", "]"+suffix, element
					return true
				}
			}
		}
		return false
	}
	for deeper := true; deeper; {
		deeper = descend()
	}

	problem := cause.Error()
	if errors.Is(cause, resource.ErrFormatWrong) || errors.Is(cause, resource.ErrSuffix) || errors.Is(cause, resource.ErrNumeric) {
		problem = "must be a quantity, such as 500m, 2 or 4Gi"
	} else if _, isTime := errors.AsType[*time.ParseError](cause); isTime {
		problem = "must be a time, such as 2028-03-01T00:00:00Z"
	} else if _, want, ok := strings.Cut(problem, " of type "); ok {
		switch {
		case want == "string":
			problem = "must be a string; put it in quotes"
		case strings.HasPrefix(want, "int"):
			problem = "must be a whole number (" + want + ")"
		case strings.HasPrefix(want, "float"):
			problem = "must be a number, without quotes or a unit"
		case strings.HasPrefix(want, "[]"):
			problem = "must be a list"
		default:
			problem = "must be of type " + want
		}
	}
	return fmt.Errorf("%s: Invalid value: %.60s: %s", strings.TrimPrefix(path, "."), raw, problem)
}

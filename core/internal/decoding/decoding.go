// Package decoding finds the values of a JSON text that a Go type cannot hold. A decoder stops at
// the first, often without saying where it is, and never returns from some quantities.
package decoding

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"
)

// DropUnfit returns the text without the values that the type cannot hold, and an error that names
// the field of each. kept is nil if the text as a whole is such a value, or is not JSON.
func DropUnfit(text []byte, goType reflect.Type) (kept []byte, faults []error) {
	var w walk
	kept = w.value(bytes.TrimSpace(text), goType, "")
	return kept, w.faults
}

// Locate names the field behind a decoder's error, if it can.
func Locate(text []byte, goType reflect.Type, cause error) error {
	_, faults := DropUnfit(text, goType)
	return lo.FirstOr(faults, cause)
}

// Fields returns the JSON fields of a struct, or of the one behind pointers and slices.
func Fields(goType reflect.Type) map[string]reflect.Type {
	for goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Slice {
		goType = goType.Elem()
	}
	embedded, own := map[string]reflect.Type{}, map[string]reflect.Type{}
	if goType.Kind() != reflect.Struct {
		return own
	}
	for field := range goType.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			own[name] = field.Type
		} else if field.Anonymous {
			maps.Copy(embedded, Fields(field.Type))
		}
	}
	return lo.Assign(embedded, own)
}

type walk struct{ faults []error }

// value returns what can be kept of the text, or nil.
func (w *walk) value(text []byte, goType reflect.Type, path string) []byte {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	kind, opens := goType.Kind(), lo.FirstOrEmpty(text)
	if !reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()) &&
		(opens == '{' && (kind == reflect.Struct || kind == reflect.Map) || opens == '[' && kind == reflect.Slice) && json.Valid(text) {
		return w.members(text, goType, path)
	}
	var err error
	if goType == reflect.TypeFor[resource.Quantity]() {
		err = checkQuantity(strings.Trim(string(text), `"`))
	}
	if err == nil {
		err = json.Unmarshal(text, reflect.New(goType).Interface())
	}
	if err == nil {
		return text
	}
	w.faults = append(w.faults, fmt.Errorf("%s: Invalid value: %.60s: %w", strings.TrimPrefix(path, "."), text, plainly(err, goType)))
	return nil
}

// members goes through a valid object or array by its tokens, since a decoder reads a repeated key each time.
func (w *walk) members(text []byte, goType reflect.Type, path string) []byte {
	tokens := json.NewDecoder(bytes.NewReader(text))
	_, _ = tokens.Token()
	// encoding/json takes a field's name in any case.
	fields := lo.MapKeys(Fields(goType), func(_ reflect.Type, name string) string { return fold(name) })
	var kept [][]byte
	for i := 0; tokens.More(); i++ {
		var prefix []byte
		at, memberType := fmt.Sprintf("%s[%d]", path, i), reflect.Type(nil)
		if goType.Kind() != reflect.Slice {
			key := lo.Must(tokens.Token()).(string)
			prefix, at, memberType = append(lo.Must(json.Marshal(key)), ':'), path+"."+key, fields[fold(key)]
		}
		if goType.Kind() != reflect.Struct {
			memberType = goType.Elem()
		}
		var member json.RawMessage
		lo.Must0(tokens.Decode(&member))
		if memberType != nil {
			member = w.value(member, memberType, at)
		}
		if member != nil {
			kept = append(kept, append(prefix, member...))
		}
	}
	return fmt.Appendf(nil, "%c%s%c", text[0], bytes.Join(kept, []byte(",")), text[len(text)-1])
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func plainly(err error, goType reflect.Type) error {
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return errors.New("must be a quantity, such as 500m, 2 or 4Gi")
	}
	if _, isTime := errors.AsType[*time.ParseError](err); isTime {
		return errors.New("must be a time, such as 2028-03-01T00:00:00Z")
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	switch want := lo.CoalesceOrEmpty(mismatch.Type, goType); want.Kind() {
	case reflect.String:
		return errors.New("must be a string; put it in quotes")
	case reflect.Int, reflect.Int32, reflect.Int64:
		return fmt.Errorf("must be a whole number (%s)", want.Kind())
	case reflect.Float64:
		return errors.New("must be a number, without quotes or a unit")
	case reflect.Bool:
		return errors.New("must be true or false, without quotes")
	case reflect.Slice:
		return errors.New("must be a list")
	case reflect.Struct, reflect.Map:
		return errors.New("must be a map of names to values")
	}
	return err
}

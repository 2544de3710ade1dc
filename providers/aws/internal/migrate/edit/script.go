// Package edit changes JSON values, and the YAML or JSON text that holds them, by the same
// [Script]. Text that an edit does not concern is kept as it was written.
package edit

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"
)

// Path leads to a value, by keys and by list indexes in decimal.
type Path []string

// At makes a path from dotted keys, followed by keys that may hold dots themselves.
func At(dotted string, keys ...string) Path { return append(strings.Split(dotted, "."), keys...) }

// To returns a longer path.
func (p Path) To(keys ...string) Path { return slices.Concat(p, keys) }

// Item returns the path of a list's item.
func (p Path) Item(i int) Path { return p.To(strconv.Itoa(i)) }

func (p Path) String() string { return strings.Join(p, ".") }

func (p Path) split() (Path, string) { return p[:len(p)-1], p[len(p)-1] }

type operation int

const (
	opSet operation = iota
	opAppend
	opMove
	opRemove
	opPrune
)

type step struct {
	op         operation
	path, from Path
	value      Value
}

// Script is a list of edits. Those whose source is absent do nothing.
type Script []step

// Set puts a [Value], or anything that marshals to JSON, at the path. It makes missing parents.
func (s *Script) Set(path Path, value any) {
	*s = append(*s, step{op: opSet, path: path, value: Of(value)})
}

// Append adds to a list, which it makes if need be.
func (s *Script) Append(path Path, value any) {
	*s = append(*s, step{op: opAppend, path: path, value: Of(value)})
}

// Move takes a value, with its comments, to another key.
func (s *Script) Move(from, to Path) { *s = append(*s, step{op: opMove, from: from, path: to}) }

// Remove takes out a key or a list's item.
func (s *Script) Remove(path Path) { *s = append(*s, step{op: opRemove, path: path}) }

// Prune removes a key whose value is null or an empty map.
func (s *Script) Prune(path Path) { *s = append(*s, step{op: opPrune, path: path}) }

// Apply returns an edited copy of an object.
func (s Script) Apply(object map[string]any) map[string]any {
	var value any = runtime.DeepCopyJSON(object)
	for _, e := range s {
		value = e.apply(value)
	}
	return value.(map[string]any)
}

func (e step) apply(root any) any {
	switch e.op {
	case opSet:
		return put(root, e.path, runtime.DeepCopyJSONValue(e.value.data))
	case opAppend:
		old, _ := Get(root, e.path)
		list, _ := old.([]any)
		return put(root, e.path, append(list, runtime.DeepCopyJSONValue(e.value.data)))
	case opMove:
		if value, ok := Get(root, e.from); ok {
			return put(without(root, e.from), e.path, value)
		}
	case opRemove:
		return without(root, e.path)
	case opPrune:
		value, _ := Get(root, e.path)
		if fields, isMap := value.(map[string]any); value == nil || isMap && len(fields) == 0 {
			return without(root, e.path)
		}
	}
	return root
}

// Get returns what is at the path in a decoded JSON value.
func Get(value any, path Path) (any, bool) {
	for _, key := range path {
		ok := false
		switch parent := value.(type) {
		case map[string]any:
			value, ok = parent[key]
		case []any:
			var i int
			if i, ok = index(key, len(parent)); ok {
				value = parent[i]
			}
		}
		if !ok {
			return nil, false
		}
	}
	return value, true
}

// Text returns the string at the path, or "".
func Text(value any, path Path) string {
	found, _ := Get(value, path)
	text, _ := found.(string)
	return text
}

// Len returns the length of the list at the path, or 0.
func Len(value any, path Path) int {
	found, _ := Get(value, path)
	list, _ := found.([]any)
	return len(list)
}

func index(key string, length int) (int, bool) {
	i, err := strconv.Atoi(key)
	return i, err == nil && i >= 0 && i < length
}

func put(root any, path Path, value any) any {
	if len(path) == 0 {
		return value
	}
	if list, ok := root.([]any); ok {
		if i, ok := index(path[0], len(list)); ok {
			list[i] = put(list[i], path[1:], value)
		}
		return list
	}
	fields, ok := root.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	fields[path[0]] = put(fields[path[0]], path[1:], value)
	return fields
}

func without(root any, path Path) any {
	above, key := path.split()
	switch parent, _ := Get(root, above); parent := parent.(type) {
	case map[string]any:
		delete(parent, key)
	case []any:
		if i, ok := index(key, len(parent)); ok {
			return put(root, above, slices.Delete(parent, i, i+1))
		}
	}
	return root
}

// Value is a JSON value that remembers how it was written. It is never changed.
type Value struct {
	data any
	// tree is nil for a value that was not read from text. Its JSON then gives the order of keys.
	tree *node
	json []byte
}

// Of returns the Value of anything that marshals to JSON.
func Of(value any) Value {
	if v, ok := value.(Value); ok {
		return v
	}
	v := Value{json: lo.Must(json.Marshal(value))}
	lo.Must0(kjson.UnmarshalCaseSensitivePreserveInts(v.json, &v.data))
	return v
}

// Data returns the decoded JSON, which the caller must not change.
func (v Value) Data() any { return v.data }

// At returns a part of the value, or null.
func (v Value) At(path Path) Value {
	data, _ := Get(v.data, path)
	if n := v.tree.find(path); n != nil {
		return Value{data: data, tree: n}
	}
	return Of(data)
}

// Line returns the line of the path or of its nearest parent, counted from 1 in its document,
// or 0 if the value was not read from text.
func (v Value) Line(path Path) int {
	for end := len(path); end >= 0; end-- {
		if n := v.tree.find(path[:end]); n != nil {
			return n.line
		}
	}
	return 0
}

// Edit returns the value as the script leaves it.
func (v Value) Edit(script Script) Value {
	if len(script) == 0 {
		return v
	}
	edited := Value{data: runtime.DeepCopyJSONValue(v.data), tree: v.newTree()}
	for _, e := range script {
		edited.data = e.apply(edited.data)
		edited.tree.apply(e)
	}
	return edited
}

func (v Value) newTree() *node {
	if v.tree != nil {
		return v.tree.clone()
	}
	return fresh(v.json)
}

// Bare returns the value without the comments of its key, for use under another key.
func (v Value) Bare() Value {
	if v.tree != nil {
		v.tree = v.tree.clone()
		v.tree.key, v.tree.written = nil, nil
	}
	return v
}

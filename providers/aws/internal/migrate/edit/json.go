package edit

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/samber/lo"
	yaml "go.yaml.in/yaml/v3"
)

// jsonSpan is a document's text from the start of a value on, and the margin of that line.
type jsonSpan struct{ rest, margin string }

var (
	slashes      = strings.NewReplacer(`\\`, `\\`, `\/`, `/`)
	surrogate    = regexp.MustCompile(`\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)
	controlChars = regexp.MustCompile(`[\x7f-\x9f\x{2028}\x{2029}\x{fffe}\x{ffff}]`)
)

// forYAML masks what JSON allows in a string and YAML does not. Every column stays the same.
func forYAML(text []byte) []byte {
	if bytes.Contains(text, []byte(`\/`)) {
		text = doubleQuoted.ReplaceAllFunc(text, func(quoted []byte) []byte {
			plain := slashes.Replace(string(quoted))
			return []byte(plain + strings.Repeat(" ", len(quoted)-len(plain)))
		})
	}
	return controlChars.ReplaceAllLiteral(surrogate.ReplaceAllLiteral(text, []byte(`\ufffd`)), []byte("?"))
}

func marginOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

// printJSON indents by unit. With none it prints one line.
func (n *node) printJSON(margin, unit string) string {
	if n.json.rest != "" && (!n.dirty || n.value.Kind == yaml.ScalarNode) {
		var raw json.RawMessage
		_ = json.NewDecoder(strings.NewReader(n.json.rest)).Decode(&raw)
		return strings.ReplaceAll(string(raw), "\n"+n.json.margin, "\n"+margin)
	}
	if n.value.Kind == yaml.ScalarNode {
		var value any
		_ = n.value.Decode(&value)
		text, _ := json.Marshal(value)
		return string(text)
	}
	open, shut := "{", "}"
	if n.value.Kind == yaml.SequenceNode {
		open, shut = "[", "]"
	}
	parts := lo.Map(n.children, func(child *node, _ int) string {
		value := child.printJSON(margin+unit, unit)
		if child.key == nil {
			return value
		}
		return string(lo.Must(json.Marshal(child.key.Value))) + lo.Ternary(unit == "", ":", ": ") + value
	})
	if unit == "" || len(parts) == 0 {
		return open + strings.Join(parts, ",") + shut
	}
	inner := "\n" + margin + unit
	return open + inner + strings.Join(parts, ","+inner) + "\n" + margin + shut
}

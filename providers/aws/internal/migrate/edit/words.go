package edit

import (
	"regexp"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// Word is a match of a pattern in a key or a scalar.
type Word struct {
	// In is the whole key or scalar.
	Text, In string
	// Line counts from 1 in the document.
	Line int
	// Path leads to the entry. It is valid only during the call that is given the word.
	Path Path
	// Key says that the word is in the entry's key.
	Key bool
	// Sibling reports whether the entry's map has a key.
	Sibling func(key string) bool
}

// Replace returns the document's text with each match of the pattern, outside comments, replaced
// by what change returns. That must need no quoting or escaping. A match that escapes or a line
// break disguise cannot be replaced, and is passed to hidden.
func (d *Document) Replace(pattern *regexp.Regexp, change func(Word) string, hidden func(Word)) string {
	var out strings.Builder
	done := 0
	scalar := func(scalar *yaml.Node, parent *node, path Path, key bool) {
		matches := pattern.FindAllString(scalar.Value, -1)
		if scalar.Kind != yaml.ScalarNode || len(matches) == 0 {
			return
		}
		at, line := max(d.offset(scalar), done), scalar.Line
		if scalar.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			at, line = d.starts[line], line+1
		}
		end := len(d.text)
		if scalar.Style&yaml.DoubleQuotedStyle != 0 {
			if found := doubleQuoted.FindStringIndex(d.text[at:]); found != nil {
				end = at + found[1]
			}
		}
		for _, match := range matches {
			word := Word{Text: match, In: scalar.Value, Line: line, Path: path, Key: key,
				Sibling: func(key string) bool { return parent != nil && parent.position(key) >= 0 }}
			skip := strings.Index(d.text[at:end], match)
			if skip < 0 {
				hidden(word)
				continue
			}
			line += strings.Count(d.text[at:at+skip], "\n")
			word.Line = line
			out.WriteString(d.text[done : at+skip])
			out.WriteString(change(word))
			at += skip + len(match)
			done = at
		}
	}
	var visit func(n, parent *node, path Path)
	visit = func(n, parent *node, path Path) {
		if n.key != nil {
			scalar(n.key, parent, path, true)
		}
		scalar(n.value, parent, path, false)
		for i, child := range n.children {
			if child.key != nil {
				visit(child, n, append(path, child.key.Value))
			} else {
				visit(child, n, append(path, Path{}.Item(i)...))
			}
		}
	}
	visit(d.root, nil, nil)
	return out.String() + d.text[done:]
}

var doubleQuoted = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"`)

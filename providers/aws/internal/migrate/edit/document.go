package edit

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	yaml "go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	kyaml "sigs.k8s.io/yaml"
)

// maxAliasNodes and maxAliasBytes are how much YAML aliases may add.
const (
	maxAliasNodes = 100_000
	maxAliasBytes = 16 << 20
)

// ErrAliases refuses text that would grow out of bounds if its aliases were expanded.
var ErrAliases = fmt.Errorf("YAML aliases add more than the limit of %d values or %d MiB", maxAliasNodes, maxAliasBytes>>20)

var marker = regexp.MustCompile(`(?m)^(---|\.\.\.)([ \t].*)?$\n?`)

// Split cuts text, whose lines end in \n, into YAML documents, the markers between them and the
// values of a JSON stream. Joined, the parts are the text.
func Split(text string) []string {
	var parts []string
	start := 0
	for _, at := range marker.FindAllStringSubmatchIndex(text, -1) {
		parts = append(parts, splitJSON(text[start:at[0]])...)
		start = at[0]
		// A document may begin on its marker's line.
		if at[4] < 0 || remark(text[at[4]:at[5]], len(text)) {
			parts, start = append(parts, text[at[0]:at[1]]), at[1]
		}
	}
	return lo.Compact(append(parts, splitJSON(text[start:])...))
}

func splitJSON(text string) []string {
	var parts []string
	for rest := text; strings.HasPrefix(strings.TrimSpace(rest), "{"); {
		var value json.RawMessage
		stream := json.NewDecoder(strings.NewReader(rest))
		if stream.Decode(&value) != nil {
			break
		}
		parts, rest = append(parts, rest[:stream.InputOffset()]), rest[stream.InputOffset():]
		if strings.TrimSpace(rest) == "" {
			parts[len(parts)-1] += rest
			return parts
		}
	}
	return []string{text}
}

// Document is one YAML document or JSON value.
type Document struct {
	// AliasShare is how much of the limit on aliases the document uses, from 0 to 1.
	AliasShare float64

	text   string
	isJSON bool
	lines  []string
	starts []int
	parsed yaml.Node
	root   *node
	// The root's text is lines[first:last].
	first, last int
	// cursor speeds up offset on a long line.
	cursor struct{ line, column, offset int }
}

// Parse reads one of the parts that [Split] returns. It expands no alias.
func Parse(text string) (*Document, error) {
	d := &Document{text: text, isJSON: json.Valid([]byte(text)), lines: strings.Split(text, "\n")}
	source := []byte(text)
	if d.isJSON {
		source = forYAML(source)
	}
	if empty := lo.EveryBy(d.lines, func(line string) bool {
		return remark(line, len(line)) || line[0] == '%' || strings.HasPrefix(line, "...")
	}); !empty {
		if err := yaml.Unmarshal(source, &d.parsed); err != nil {
			return nil, err
		}
	}
	if len(d.parsed.Content) == 0 {
		d.root = fresh([]byte("null"))
		return d, nil
	}
	d.AliasShare = aliasShare(&d.parsed)
	if d.AliasShare > 1 {
		return nil, ErrAliases
	}
	offset := 0
	for _, line := range d.lines {
		d.starts = append(d.starts, offset)
		offset += len(line) + 1
	}
	d.root = build(nil, d.parsed.Content[0])
	d.first, d.last = min(d.root.line, len(d.lines))-1, len(d.lines)
	for d.last > d.first && remark(d.lines[d.last-1], 0) {
		d.last--
	}
	if d.isJSON {
		d.root.walk(func(n *node) { n.json = jsonSpan{text[d.offset(n.value):], marginOf(d.lines[n.value.Line-1])} })
	} else if d.root.isBlock() {
		d.first, _ = d.root.locate(d.lines, d.first, d.last)
	}
	return d, nil
}

func aliasShare(root *yaml.Node) float64 {
	type size struct{ nodes, bytes int }
	var added size
	anchors := map[*yaml.Node]size{}
	var measure func(*yaml.Node) size
	measure = func(n *yaml.Node) size {
		if n.Alias != nil {
			// An anchor that is not measured yet contains its own alias.
			s := lo.ValueOr(anchors, n.Alias, size{nodes: maxAliasNodes + 1})
			added = size{added.nodes + s.nodes, added.bytes + s.bytes}
			return s
		}
		s := size{1, len(n.Value)}
		for _, child := range n.Content {
			part := measure(child)
			s = size{min(s.nodes+part.nodes, maxAliasNodes+1), min(s.bytes+part.bytes, maxAliasBytes+1)}
		}
		if n.Anchor != "" {
			anchors[n] = s
		}
		return s
	}
	measure(root)
	return max(float64(added.nodes)/maxAliasNodes, float64(added.bytes)/maxAliasBytes)
}

// offset turns the parser's line and column, which counts characters, into bytes.
func (d *Document) offset(n *yaml.Node) int {
	c := &d.cursor
	if n.Line > len(d.starts) {
		return len(d.text)
	}
	if c.line != n.Line || c.column > n.Column {
		c.line, c.column, c.offset = n.Line, 1, d.starts[n.Line-1]
	}
	for ; c.column < n.Column; c.column++ {
		_, width := utf8.DecodeRuneInString(d.text[c.offset:])
		c.offset += width
	}
	return c.offset
}

// IsJSON reports whether the document is JSON, and so can take no comments.
func (d *Document) IsJSON() bool { return d.isJSON }

// Text returns what was parsed.
func (d *Document) Text() string { return d.text }

// Value decodes the document as Kubernetes would. A key that is given twice is an error, since
// an edit would reach only one of them.
func (d *Document) Value() (Value, error) {
	v := Value{tree: d.root}
	if len(d.parsed.Content) == 0 {
		return v, nil
	}
	var err error
	d.root.walk(func(n *node) {
		seen := map[string]bool{}
		for _, child := range n.children {
			if child.key != nil && err == nil {
				if seen[child.key.Value] {
					err = fmt.Errorf("line %d: %q is given twice", child.line, child.key.Value)
				}
				seen[child.key.Value] = true
			}
		}
	})
	text := []byte(d.text)
	if err == nil && !d.isJSON {
		text, err = kyaml.YAMLToJSON(text)
	}
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(text, &v.data)
	}
	return v, err
}

// Render returns the document's text with root in place of its value, and with more values
// after it: further documents in YAML, and the items of a Kubernetes List in JSON. The text is
// read back, and is never returned unless it means just those values.
//
// A comment whose entry is gone moves to a neighbour, unless it went along with one of given.
func (d *Document) Render(root Value, more, given []Value) (string, error) {
	if d.isJSON && len(more) > 0 {
		var wrap Script
		for _, item := range append([]Value{root}, more...) {
			wrap.Append(At("items"), item)
		}
		root, more = Of(json.RawMessage(`{"apiVersion": "v1", "kind": "List"}`)).Edit(wrap), nil
	}
	texts := make([]string, 1+len(more))
	for i, value := range append([]Value{root}, more...) {
		var err error
		if texts[i], err = d.render(value, i == 0); err != nil {
			return "", err
		}
	}
	if d.isJSON {
		return texts[0], nil
	}
	kept, st := strings.Join(texts, "\n"), styleOf(d.root)
	for _, value := range given {
		if value.tree != nil {
			kept += "\n" + strings.Join(st.children(&node{children: []*node{value.tree}}, 0), "\n")
		}
	}
	lost := lo.Reject(comments(&d.parsed), func(comment string, _ int) bool { return strings.Contains(kept, comment) })
	if len(lost) > 0 {
		root.tree = d.rehome(root.newTree(), lost)
		if text, err := d.render(root, true); err == nil {
			texts[0] = text
		}
	}
	for _, comment := range lost {
		if !strings.Contains(texts[0], comment) {
			texts[0] = endLine(texts[0]) + comment + "\n"
		}
	}
	text := texts[0]
	for _, next := range texts[1:] {
		text = endLine(text) + "---\n" + next
	}
	return text, nil
}

// rehome puts each comment above the nearest entry that is left: the next one for a comment on a
// line of its own, and otherwise the last before it.
func (d *Document) rehome(tree *node, lost []string) *node {
	for _, comment := range slices.Backward(lost) {
		at := slices.IndexFunc(d.lines, func(line string) bool { return strings.HasSuffix(strings.TrimSpace(line), comment) })
		var before, after *node
		tree.walk(func(n *node) {
			if n == tree || n.written == nil || n.line > len(d.lines) || !slices.Contains(n.written.body, d.lines[n.line-1]) {
				return
			}
			if n.line > at+1 && (after == nil || n.line < after.line) {
				after = n
			} else if n.line <= at+1 && (before == nil || n.line > before.line) {
				before = n
			}
		})
		home := before
		if after != nil && at >= 0 && remark(d.lines[at], len(d.lines[at])) {
			home = after
		}
		if home != nil {
			written := *home.written
			written.head = slices.Concat([]string{strings.Repeat(" ", written.column) + comment}, written.head)
			home.written = &written
			tree.soilAbove(home)
		}
	}
	return tree
}

func endLine(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }

// render keeps as much of the writing as still gives the right value.
func (d *Document) render(value Value, framed bool) (string, error) {
	tree := value.newTree()
	before, after := []string(nil), []string{""}
	if framed {
		before, after = d.lines[:d.first], d.lines[d.last:]
	}
	st := styleOf(d.root)
	for _, loosen := range []func(){
		func() {},
		tree.resolveAll,
		// A block scalar at the end of a file gains or loses a line end as it moves.
		func() {
			tree.walk(func(n *node) {
				n.dirty = true
				if n.value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 {
					n.dirty = len(n.children) > 0
				}
			})
			after = []string{""}
		},
		func() { tree.walk(func(n *node) { n.written = nil }) },
	} {
		loosen()
		var body []string
		switch {
		case d.isJSON:
			unit := ""
			if d.last-d.first > 1 {
				unit = lo.CoalesceOrEmpty(marginOf(d.lines[d.first+1]), "  ")
			}
			body = []string{tree.printJSON("", unit)}
		case tree.isBlock():
			body = st.children(tree, indentOf(d.lines[d.first]))
		default:
			flow := tree.toYAML()
			flow.HeadComment, flow.FootComment = "", ""
			body = st.marshal(flow)
			if framed && strings.HasPrefix(d.lines[d.first], "---") {
				body[0] = "--- " + body[0]
			}
		}
		if text := strings.Join(slices.Concat(before, body, after), "\n"); means(text, value) {
			return text, nil
		}
	}
	return "", errors.New("the document is written in a way that cannot be edited safely")
}

func means(text string, want Value) bool {
	d, err := Parse(text)
	if err != nil {
		return false
	}
	got, err := d.Value()
	return err == nil && reflect.DeepEqual(got.data, want.data)
}

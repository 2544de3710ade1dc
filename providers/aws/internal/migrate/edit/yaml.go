package edit

import (
	"cmp"
	"strings"

	"github.com/samber/lo"
	yaml "go.yaml.in/yaml/v3"
)

// span is the text of one entry or item in block style.
type span struct {
	// head holds the comments and blank lines above body. The first opening lines of body come
	// before the first child.
	head, body []string
	opening    int
	column     int
	// childStep is how much further the children were indented.
	childStep int
	key       string
	value     *yaml.Node
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func (n *node) isBlock() bool { return len(n.children) > 0 && n.value.Style&yaml.FlowStyle == 0 }

// remark reports whether a line is blank, or a comment that cannot be part of a block scalar
// above a key in the column.
func remark(line string, column int) bool {
	text := strings.TrimSpace(line)
	return text == "" || text[0] == '#' && indentOf(line) <= column
}

// locate records the spans of the node's children, which lie in lines[from:to]. It returns
// where the first begins, and their column.
func (n *node) locate(lines []string, from, to int) (first, column int) {
	for i := len(n.children) - 1; i >= 0; i-- {
		child := n.children[i]
		start := min(child.line, to) - 1
		if start < from {
			return from, column
		}
		s := &span{value: child.value}
		if child.key != nil {
			s.key, column = child.key.Value, child.key.Column-1
		} else {
			for start > from && !strings.HasPrefix(strings.TrimSpace(lines[start]), "-") {
				start--
			}
			column = indentOf(lines[start])
		}
		head := start
		for head > from && remark(lines[head-1], column) {
			head--
		}
		s.head, s.body, s.column = lines[head:start], lines[start:to], column
		if child.isBlock() {
			opened, childColumn := child.locate(lines, start, to)
			s.opening, s.childStep = opened-start, childColumn-column
		}
		child.written, to = s, head
	}
	return to, column
}

// shift moves lines from one column to another.
func shift(lines []string, from, to int) []string {
	return lo.Map(lines, func(line string, _ int) string {
		if to >= from && line != "" {
			return strings.Repeat(" ", to-from) + line
		}
		return line[min(max(from-to, 0), indentOf(line)):]
	})
}

// lines returns the first n lines of the body in another column, without the dash that a
// list's item puts before its first key.
func (s *span) lines(n, column int) []string {
	lines := shift(s.body[:n], s.column, column)
	if n > 0 {
		lines[0] = strings.Repeat(" ", column) + s.body[0][min(s.column, len(s.body[0])):]
	}
	return lines
}

// lineComment returns the comment that ended the first line, with the space before it.
func (n *node) lineComment() string {
	if n.written == nil {
		return ""
	}
	line, comment := n.written.body[0], n.written.value.LineComment
	if n.key != nil {
		comment = cmp.Or(comment, n.key.LineComment)
	}
	if at := strings.LastIndex(line, comment); comment != "" && at > 0 {
		return line[len(strings.TrimRight(line[:at], " \t")):]
	}
	return ""
}

// style is how a document indents what is below a key.
type style struct{ mapStep, listStep int }

func styleOf(root *node) style {
	steps := map[yaml.Kind]int{}
	root.walk(func(n *node) {
		if n.key != nil && n.written != nil && n.isBlock() && !lo.HasKey(steps, n.value.Kind) {
			steps[n.value.Kind] = n.written.childStep
		}
	})
	mapStep := max(lo.ValueOr(steps, yaml.MappingNode, 2), 1)
	return style{mapStep, max(lo.ValueOr(steps, yaml.SequenceNode, mapStep), 0)}
}

// children prints the entries or items of a block.
func (st style) children(n *node, column int) []string {
	var out []string
	for _, child := range n.children {
		if s := child.written; s != nil {
			out = append(out, shift(s.head, s.column, column)...)
		}
		out = append(out, st.child(child, column)...)
	}
	return out
}

func (st style) child(n *node, column int) []string {
	margin, s := strings.Repeat(" ", column), n.written
	rekey := func(lines []string) []string {
		if n.key != nil && n.key.Value != s.key {
			lines[0] = strings.Replace(lines[0], s.key, n.key.Value, 1)
		}
		return lines
	}
	switch {
	case s != nil && !n.dirty:
		return rekey(s.lines(len(s.body), column))
	case !n.isBlock():
		lines := shift(st.encode(n), 0, column)
		if len(lines) == 1 && !strings.Contains(lines[0], " #") {
			lines[0] += n.lineComment()
		}
		return lines
	case s != nil && s.value == n.value && s.opening > 0:
		return append(rekey(s.lines(s.opening, column)), st.children(n, column+s.childStep)...)
	case n.key != nil:
		key := st.marshal(&yaml.Node{Kind: yaml.ScalarNode, Tag: n.key.Tag, Style: n.key.Style, Value: n.key.Value})[0]
		step := lo.Ternary(n.value.Kind == yaml.MappingNode, st.mapStep, st.listStep)
		return append([]string{margin + key + ":" + n.lineComment()}, st.children(n, column+step)...)
	}
	step := 2
	if s != nil {
		step = max(step, s.childStep)
	}
	lines := st.children(n, column+step)
	if _, first, ok := lo.FindIndexOf(lines, func(line string) bool { return !remark(line, len(line)) }); ok {
		lines[first] = margin + "-" + lines[first][column+1:]
	}
	return lines
}

// encode leaves a scalar or a flow collection, with its key or dash, to the YAML library.
func (st style) encode(n *node) []string {
	value := n.toYAML()
	value.HeadComment, value.FootComment = "", ""
	if n.written != nil {
		value.LineComment = ""
	}
	if n.key == nil {
		return st.marshal(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}})
	}
	key := &yaml.Node{Kind: n.key.Kind, Tag: lo.Ternary(n.key.Tag == "!!merge", "", n.key.Tag), Style: n.key.Style, Value: n.key.Value}
	return st.marshal(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}})
}

func (n *node) toYAML() *yaml.Node {
	value := *n.value
	value.Content = nil
	for _, child := range n.children {
		if child.key != nil {
			value.Content = append(value.Content, child.key)
		}
		value.Content = append(value.Content, child.toYAML())
	}
	// The library writes an empty null in a flow collection as an empty string.
	if value.Tag == "!!null" && value.Value == "" {
		value.Value = "null"
	}
	return &value
}

func (st style) marshal(n *yaml.Node) []string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(st.mapStep)
	// Whatever goes wrong here fails the check of the whole document.
	_ = encoder.Encode(n)
	_ = encoder.Close()
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

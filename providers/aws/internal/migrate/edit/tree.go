package edit

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"
	yaml "go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"
)

// node is an entry of a map, an item of a list or a document's root.
type node struct {
	// key and value are the parser's, and are shared. The children stand in for value's content.
	key, value *yaml.Node
	children   []*node
	line       int
	// written is where the entry stands in block-style YAML, and json is the value's JSON text.
	written *span
	json    jsonSpan
	// dirty says that the value is no longer what was written, and moved that its place is not.
	dirty, moved bool
}

func build(key, value *yaml.Node) *node {
	n := &node{key: key, value: value, line: lo.CoalesceOrEmpty(key, value).Line}
	for i := 0; i < len(value.Content); i++ {
		var key *yaml.Node
		if value.Kind == yaml.MappingNode {
			key = value.Content[i]
			i++
		}
		n.children = append(n.children, build(key, value.Content[i]))
	}
	return n
}

var plainText = regexp.MustCompile(`^[\w/][\w./@-]*$`)

// fresh makes a tree from JSON, in the style that people write.
func fresh(json []byte) *node {
	var document yaml.Node
	lo.Must0(yaml.Unmarshal(forYAML(json), &document))
	root := build(nil, document.Content[0])
	root.walk(func(n *node) {
		n.line = 0
		if n.key != nil {
			unquote(n.key)
		}
		if n.value.Kind == yaml.ScalarNode {
			unquote(n.value)
		} else if n.value.Kind == yaml.MappingNode || lo.SomeBy(n.children, func(c *node) bool { return c.value.Kind != yaml.ScalarNode }) {
			n.value.Style = 0
		}
	})
	return root
}

// unquote asks Kubernetes' own parser, to which "on" and "no" are not strings.
func unquote(scalar *yaml.Node) {
	if plainText.MatchString(scalar.Value) {
		// No longer word is anything but a string.
		if len(scalar.Value) > len("false") && unicode.IsLetter(rune(scalar.Value[0])) {
			scalar.Style = 0
		} else if read, _ := kyaml.YAMLToJSON([]byte(scalar.Value)); string(read) == `"`+scalar.Value+`"` {
			scalar.Style = 0
		}
	}
}

func newKey(name string) *yaml.Node {
	key := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name, Style: yaml.DoubleQuotedStyle}
	unquote(key)
	return key
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}

func (n *node) clone() *node {
	twin := *n
	twin.children = lo.Map(n.children, func(child *node, _ int) *node { return child.clone() })
	return &twin
}

func (n *node) position(key string) int {
	if n.value.Kind == yaml.SequenceNode {
		i, ok := index(key, len(n.children))
		return lo.Ternary(ok, i, -1)
	}
	return slices.IndexFunc(n.children, func(child *node) bool { return child.key.Value == key })
}

// find does not follow aliases.
func (n *node) find(path Path) *node {
	for _, key := range path {
		if n == nil || n.position(key) < 0 {
			return nil
		}
		n = n.children[n.position(key)]
	}
	return n
}

// resolve writes out the node's alias or merge keys, so that its children can be edited.
func (n *node) resolve() {
	if n.value.Kind == yaml.AliasNode {
		n.become(build(nil, n.value.Alias))
	}
	at := slices.IndexFunc(n.children, func(child *node) bool { return child.key != nil && child.key.Tag == "!!merge" })
	if at < 0 {
		return
	}
	merge := n.children[at].clone()
	n.children, n.dirty = slices.Delete(n.children, at, at+1), true
	for _, source := range lo.Ternary(merge.value.Kind == yaml.SequenceNode, merge.children, []*node{merge}) {
		source.resolve()
		for _, child := range source.children {
			if child.key != nil && n.position(child.key.Value) < 0 {
				n.children = slices.Insert(n.children, at, child)
				at++
			}
		}
	}
}

// resolveAll leaves no alias below the node.
func (n *node) resolveAll() {
	n.resolve()
	for _, child := range n.children {
		child.resolveAll()
		n.dirty = n.dirty || child.dirty
	}
}

// become takes another's value, and keeps its own key, place and comments.
func (n *node) become(other *node) {
	if old := n.value; old.Kind == yaml.ScalarNode && other.value.Kind == yaml.ScalarNode {
		value := *other.value
		value.LineComment = old.LineComment
		if quotes := old.Style & (yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle); quotes != 0 && value.Tag == "!!str" {
			value.Style = quotes
		}
		other.value = &value
	}
	n.value, n.children, n.json, n.dirty = other.value, other.children, other.json, true
}

// reach returns the nodes from n to the end of the path, or nil if there is no such path.
func (n *node) reach(path Path) []*node {
	chain := []*node{n}
	for _, key := range path {
		n.resolve()
		if n.dirty {
			soil(chain)
		}
		i := n.position(key)
		if i < 0 {
			return nil
		}
		n = n.children[i]
		chain = append(chain, n)
	}
	return chain
}

func soil(chain []*node) {
	for _, n := range chain {
		n.dirty = true
	}
}

// soilAbove marks the nodes that hold another, and reports whether n is or holds it.
func (n *node) soilAbove(other *node) bool {
	holds := lo.SomeBy(n.children, func(child *node) bool { return child.soilAbove(other) })
	n.dirty = n.dirty || holds
	return holds || n == other
}

func (n *node) apply(e step) {
	switch e.op {
	case opSet:
		n.put(e.path, e.value.newTree(), nil, 0)
	case opAppend:
		chain := n.reach(e.path)
		if chain != nil {
			chain[len(chain)-1].resolve()
		}
		if chain == nil || len(chain[len(chain)-1].children) == 0 {
			n.put(e.path, &node{value: &yaml.Node{Kind: yaml.SequenceNode}}, nil, 0)
			chain = n.reach(e.path)
		}
		soil(chain)
		list, item := chain[len(chain)-1], e.value.newTree()
		if item.key != nil {
			item.key, item.written = nil, nil
		}
		list.children = append(list.children, item)
	case opMove:
		if taken, parent, at := n.take(e.from); taken != nil {
			taken.moved = true
			n.put(e.path, taken, parent, at)
		}
	case opRemove:
		n.take(e.path)
	case opPrune:
		if chain := n.reach(e.path); chain != nil {
			last := chain[len(chain)-1].clone()
			last.resolve()
			if last.value.Tag == "!!null" || last.value.Kind == yaml.MappingNode && len(last.children) == 0 {
				n.take(e.path)
			}
		}
	}
}

func (n *node) take(path Path) (taken, parent *node, at int) {
	chain := n.reach(path)
	if chain == nil {
		return nil, nil, 0
	}
	soil(chain[:len(chain)-1])
	taken, parent = chain[len(chain)-1], chain[len(chain)-2]
	at = slices.Index(parent.children, taken)
	parent.children = slices.Delete(parent.children, at, at+1)
	return taken, parent, at
}

// put places entry at the path. If it left a gap in one of the maps on the way, what is added
// to that map fills the gap.
func (n *node) put(path Path, entry, gapped *node, gap int) {
	if len(path) == 0 {
		n.become(entry)
		return
	}
	n.resolve()
	n.dirty = true
	if n.value.Kind == yaml.ScalarNode {
		n.become(&node{value: &yaml.Node{Kind: yaml.MappingNode}})
	}
	if i := n.position(path[0]); i >= 0 {
		n.children[i].put(path[1:], entry, gapped, gap)
		return
	}
	if n.value.Kind != yaml.MappingNode {
		return
	}
	child := entry
	if len(path) > 1 {
		child = &node{value: &yaml.Node{Kind: yaml.MappingNode}, line: entry.line, moved: entry.moved}
		child.put(path[1:], entry, nil, 0)
	}
	if child.key == nil {
		child.written = nil
	}
	if child.key == nil || child.key.Value != path[0] {
		child.key = newKey(path[0])
	}
	// Entries that move to the same map keep their order.
	at := slices.IndexFunc(n.children, func(c *node) bool { return child.moved && c.moved && c.line > child.line })
	if n == gapped {
		at = gap
	} else if at < 0 {
		at = len(n.children)
	}
	n.children = slices.Insert(n.children, at, child)
}

// comments lists the comments in and below a parser's node, line by line.
func comments(n *yaml.Node) []string {
	if n == nil {
		return nil
	}
	var lines []string
	for _, comment := range []string{n.HeadComment, n.LineComment, n.FootComment} {
		for line := range strings.Lines(comment) {
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, line)
			}
		}
	}
	for _, child := range n.Content {
		lines = append(lines, comments(child)...)
	}
	return lines
}

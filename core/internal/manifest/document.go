package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// maxAliasBytes is how much YAML aliases may add to one document.
const maxAliasBytes = 16 << 20

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	documentEnds = strings.NewReplacer("\n...\n", "\n---\n")
)

// place is where a document starts.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line <= 1 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// document is the text between two "---" lines, or an item of a large List.
type document struct {
	place
	text []byte
	// isJSON is set if the text is meant to be one JSON object.
	isJSON bool
	// streamed stands in for the text of lists that were decoded as they were read.
	streamed []item
}

func splitDocuments(file string, text []byte) ([]document, error) {
	// The splitter knows fewer ways to end a line or a document than the parser, which
	// would silently stop at the end of the first.
	text = []byte(documentEnds.Replace(lineEnds.Replace(string(text))))
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	var documents []document
	for line := 1; ; {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place{file, line}, err)
		}
		documents = append(documents, document{place: place{file, line}, text: part})
		line += bytes.Count(part, []byte("\n")) + 1
	}
}

// items returns the document's objects, not yet decoded, after any messages about its syntax.
func (d document) items() []item {
	if d.text == nil {
		return d.streamed
	}
	if d.isJSON {
		return flatten(nil, item{place: d.place, raw: d.text}, 0)
	}
	var items []item
	values, warnings, err := d.toJSON()
	if err != nil || len(warnings) > 0 {
		items = append(items, item{place: d.place, done: true, err: err, warnings: warnings})
	}
	for _, value := range values {
		items = flatten(items, item{place: d.place, raw: value}, 0)
	}
	return items
}

// toJSON returns the document's values: one for YAML, and any number for a stream of JSON.
func (d document) toJSON() (values [][]byte, warnings []string, err error) {
	// The reader leaves a leading separator in.
	text := bytes.TrimPrefix(d.text, []byte("---\n"))
	for utilyaml.IsJSONBuffer(text) {
		var value json.RawMessage
		stream := json.NewDecoder(bytes.NewReader(text))
		if stream.Decode(&value) != nil {
			break
		}
		values, text = append(values, value), text[stream.InputOffset():]
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return values, nil, nil
	}
	if err := checkAliases(text); err != nil {
		return nil, nil, err
	}
	value, err := yaml.YAMLToJSONStrict(text)
	if err == nil {
		return append(values, value), nil, nil
	}

	// Parse again below blank lines, so that messages count lines from the top of the file.
	above := d.line - 1 + bytes.Count(d.text[:len(d.text)-len(text)], []byte("\n"))
	text = append(bytes.Repeat([]byte("\n"), above), text...)
	if value, err = yaml.YAMLToJSON(text); err != nil {
		if bytes.Contains(text, []byte("{{")) {
			return nil, nil, fmt.Errorf("this looks like a template, which must be rendered first: %.200w", err)
		}
		return nil, nil, err
	}
	// Only repeated keys are left. Overriding a merged key is not one, which this parser knows.
	var tree yamlv3.Node
	if err := yamlv3.Unmarshal(text, &tree); err != nil {
		return nil, nil, err
	}
	for _, key := range repeatedKeys(&tree) {
		if key.Value == "kind" {
			return nil, nil, fmt.Errorf(`line %d: "kind" is given twice; is a "---" missing between two objects?`, key.Line)
		}
		warnings = append(warnings, fmt.Sprintf("line %d: %q is given twice; the last is used", key.Line, key.Value))
	}
	return append(values, value), warnings, nil
}

func repeatedKeys(node *yamlv3.Node) []*yamlv3.Node {
	var repeated []*yamlv3.Node
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 0 {
			if seen[child.Value] {
				repeated = append(repeated, child)
			}
			seen[child.Value] = true
		}
		repeated = append(repeated, repeatedKeys(child)...)
	}
	return repeated
}

// checkAliases measures a document before it is expanded. The parser's own guard counts
// nodes, so it lets one long string be repeated without end.
func checkAliases(text []byte) error {
	var tree yamlv3.Node
	// A syntax error is reported by the parse that follows.
	parsed := bytes.ContainsRune(text, '&') && bytes.ContainsRune(text, '*') && yamlv3.Unmarshal(text, &tree) == nil
	if !parsed {
		return nil
	}
	limit := len(text) + maxAliasBytes
	anchors := map[*yamlv3.Node]int{}
	var measure func(*yamlv3.Node) int
	measure = func(node *yamlv3.Node) int {
		size := 1 + len(node.Value) + anchors[node.Alias]
		for _, child := range node.Content {
			size = min(size+measure(child), limit+1)
		}
		if node.Anchor != "" {
			anchors[node] = size
		}
		return size
	}
	if measure(&tree) > limit {
		return fmt.Errorf("YAML aliases add more than the limit of %d MiB to the document", maxAliasBytes>>20)
	}
	return nil
}

package manifest

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// maxBlockDepth is far beyond any of Kubernetes' kinds.
const maxBlockDepth = 64

// blockToJSON converts an item of a List as kubectl lays it out, without the unread fields. The
// YAML parser would take a minute over a large cluster's. Only indentation, names and one-line
// values are read here: other values go to the parser, and ok is false for any other layout.
func blockToJSON(text []byte, byKind unread) (json []byte, ok bool) {
	var fields unread
	lines := make([]blockLine, 0, bytes.Count(text, []byte("\n"))+1)
	for raw := range bytes.Lines(text) {
		rest := bytes.TrimLeft(raw, " ")
		line := blockLine{raw: raw, column: len(raw) - len(rest), text: bytes.TrimRight(rest, " \r\n")}
		if len(line.text) == 0 {
			line.column = math.MaxInt
		}
		lines = append(lines, line)
		if kind, found := bytes.CutPrefix(line.text, []byte("kind: ")); found && line.column == lines[0].column {
			fields = byKind[string(kind)]
		}
	}
	out := blockWriter(make([]byte, 0, len(text)/2))
	ok = len(lines) > 0 && !lines[0].dashed() && out.block(lines, fields, 0)
	return out, ok
}

// blockLine has its text from column on. A blank line belongs to whatever is above it.
type blockLine struct {
	raw, text []byte
	column    int
}

func (l blockLine) dashed() bool { return bytes.HasPrefix(l.text, []byte("- ")) }

// entry returns the name and the value of a line such as "name: value" or "name:".
func (l blockLine) entry() (name, value []byte, ok bool) {
	name, value, ok = bytes.Cut(l.text, []byte(":"))
	return name, bytes.TrimLeft(value, " "), ok && (len(value) == 0 || value[0] == ' ') && isWord(name) && name[len(name)-1] != ' '
}

type blockWriter []byte

func (w *blockWriter) block(lines []blockLine, fields unread, depth int) bool {
	column, list := lines[0].column, lines[0].dashed()
	brackets, write := "{}", w.field
	if list {
		brackets, write = "[]", w.element
	}
	*w = append(*w, brackets[0])
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && (lines[n].column > column || !list && lines[n].column == column && lines[n].dashed()) {
			n++
		}
		if lines[0].column != column || lines[0].dashed() != list || depth == maxBlockDepth || !write(lines[:n], fields, depth+1) {
			return false
		}
		lines = lines[n:]
	}
	*w = append(*w, brackets[1])
	return true
}

func (w *blockWriter) comma() {
	if last := (*w)[len(*w)-1]; last != '{' && last != '[' {
		*w = append(*w, ',')
	}
}

func (w *blockWriter) element(lines []blockLine, fields unread, depth int) bool {
	w.comma()
	lines[0].column, lines[0].text = lines[0].column+len("- "), lines[0].text[len("- "):]
	if _, _, ok := lines[0].entry(); ok {
		return w.block(lines, fields, depth)
	}
	return len(lines) == 1 && w.scalar(lines[0].text)
}

func (w *blockWriter) field(lines []blockLine, fields unread, depth int) bool {
	name, value, ok := lines[0].entry()
	within, named := fields[string(name)]
	if !ok || named && within == nil {
		return ok
	}
	w.comma()
	start := len(*w)
	*w = append(append(append(*w, '"'), name...), `":`...)
	switch {
	case len(value) == 0:
		return len(lines) > 1 && w.block(lines[1:], within, depth)
	case len(lines) == 1 && w.scalar(value):
		return true
	case strings.IndexByte("&*!#[{", value[0]) >= 0:
		// These may have anchors or aliases, which only the whole item can show the meaning of.
		return false
	}
	// The first line's dash, if it has one, is blanked.
	text := append(bytes.Repeat([]byte(" "), lines[0].column), lines[0].raw[lines[0].column:]...)
	for _, line := range lines[1:] {
		text = append(text, line.raw...)
	}
	parsed, err := yaml.YAMLToJSONStrict(text)
	if err == nil {
		*w = append((*w)[:start], parsed[1:len(parsed)-1]...)
	}
	return err == nil
}

// scalar writes a value about which there can be no doubt.
func (w *blockWriter) scalar(text []byte) bool {
	switch last := len(text) - 1; {
	case slices.Contains([]string{"true", "false", "null", "{}", "[]"}, string(text)), isCount(text),
		last > 0 && text[0] == '"' && text[last] == '"' && isPlain(text[1:last]):
		*w = append(*w, text...)
	case isWord(text):
		*w = append(append(append(*w, '"'), text...), '"')
	default:
		return false
	}
	return true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isCount(text []byte) bool {
	const mostDigits = 15
	return len(text) > 0 && len(text) <= mostDigits && (text[0] != '0' || len(text) == 1) && len(bytes.Trim(text, "0123456789")) == 0
}

// isPlain reports whether the text needs no escape in either language.
func isPlain(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' })
}

// isWord reports whether YAML is sure to take the unquoted text for itself.
func isWord(text []byte) bool {
	const longest = 1000
	switch {
	case len(text) == 0 || len(text) > longest || !isPlain(text) || text[len(text)-1] == ':' || bytes.Contains(text, []byte(": ")) || bytes.IndexByte(text, '#') >= 0:
		return false
	case isDigit(text[0]):
		digits := strings.ReplaceAll(string(text), "_", "")
		_, asWhole := strconv.ParseInt(digits, 0, 64)
		_, asReal := strconv.ParseFloat(digits, 64)
		return errors.Is(asWhole, strconv.ErrSyntax) && errors.Is(asReal, strconv.ErrSyntax) && !strings.HasPrefix(digits, "0b") && strings.IndexByte(digits, '-') != len("2006")
	case len(text) <= len("false") && slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, strings.ToLower(string(text))):
		return false
	}
	return text[0] == '/' || 'a' <= text[0]|0x20 && text[0]|0x20 <= 'z'
}

package manifest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	goruntime "runtime"
	"sync"

	"github.com/samber/lo"
)

const (
	// A List from kubectl is read item by item if the input is at least streamFrom long. A large
	// cluster's takes many times its size to parse in one piece.
	streamFrom = 4 << 20
	// maxStreamBytes and maxItemBytes limit such a list, and one of its items.
	maxStreamBytes = 4 << 30
	maxItemBytes   = 64 << 20
)

var (
	jsonListStart = regexp.MustCompile(`^\s*\{\s*(?:"(?:apiVersion":\s*"v1|kind":\s*"List)",\s*){1,2}"items":\s*\[`)
	yamlListStart = regexp.MustCompile(`^(?:(?:---|#.*|)\r?\n)*(?:(?:apiVersion: v1|kind: List)\r?\n){1,2}items:\r?\n- `)

	errItemTooLarge = fmt.Errorf("an item is larger than the limit of %d MiB", maxItemBytes>>20)
	errListTooLarge = fmt.Errorf("the list is larger than the limit of %d GiB", maxStreamBytes>>30)
	errCutShort     = errors.New("the list is cut short")
)

// stream splits the Lists at the start of a file, and decodes their items on every core.
type stream struct {
	*bufio.Reader
	// place is that of the next byte, and size counts those before it.
	place
	size int64
	emit func(document)
}

// streamLists returns the items of the large lists that source starts with, and the line that
// they end on. What follows them is left unread.
func (d *decoder) streamLists(ctx context.Context, file string, source *bufio.Reader, options Options) ([]item, int, error) {
	var batches []*[]item
	var workers sync.WaitGroup
	type job struct {
		document
		batch *[]item
	}
	jobs := make(chan job, 16)
	for range goruntime.GOMAXPROCS(0) {
		workers.Go(func() {
			for j := range jobs {
				*j.batch = d.finishItem(ctx, j.document, options)
			}
		})
	}
	s := &stream{Reader: source, place: place{file, 1}, emit: func(doc document) {
		batches = append(batches, new([]item))
		jobs <- job{doc, batches[len(batches)-1]}
	}}
	var err error
	for more := true; more && err == nil; {
		// An error in reading comes up again.
		head, _ := s.Peek(streamFrom)
		switch start := head[:min(len(head), 1024)]; {
		case len(head) < streamFrom:
			more = false
		case jsonListStart.Match(start):
			s.skip(len(jsonListStart.Find(start)))
			err = s.splitJSON(ctx)
		case yamlListStart.Match(start):
			s.skip(len(yamlListStart.Find(start)) - len("- "))
			err = s.splitYAML(ctx, bytes.Contains(yamlListStart.Find(start), []byte("kind: List")))
		default:
			more = false
		}
	}
	close(jobs)
	workers.Wait()
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", s.place, err)
	}
	return lo.FlatMap(batches, func(batch *[]item, _ int) []item { return *batch }), s.line, nil
}

func (d *decoder) finishItem(ctx context.Context, doc document, options Options) []item {
	items := doc.items()
	for i := range items {
		d.finish(ctx, &items[i], options)
	}
	// Broken JSON would pass for an unrelated object.
	if doc.isJSON && !lo.SomeBy(items, func(it item) bool { return it.object != nil }) {
		if err := json.Unmarshal(doc.text, &struct{}{}); err != nil {
			return []item{{place: doc.place, done: true, err: fmt.Errorf("the item that starts here is not valid JSON: %w", err)}}
		}
	}
	return items
}

// skip passes over bytes that have been peeked at.
func (s *stream) skip(n int) {
	text, _ := s.Peek(n)
	s.line, s.size = s.line+bytes.Count(text, []byte("\n")), s.size+int64(n)
	_, _ = s.Discard(n)
}

// peekLine returns the next line with its end, or as much of it as is buffered.
func (s *stream) peekLine(ctx context.Context, item []byte) ([]byte, error) {
	switch {
	case len(item) > maxItemBytes:
		return nil, errItemTooLarge
	case s.size > maxStreamBytes:
		return nil, errListTooLarge
	case s.Buffered() < 4096:
		if rest, err := s.Peek(4096); len(rest) == 0 || ctx.Err() != nil {
			return nil, lo.CoalesceOrEmpty(ctx.Err(), err)
		}
	}
	text, _ := s.Peek(s.Buffered())
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1], nil
	}
	return text, nil
}

// splitJSON reads from inside the array of items to the end of the List. It only counts brackets,
// and leaves each item to be checked when it is decoded. Indentation, which is most of what
// kubectl writes, is dropped.
func (s *stream) splitJSON(ctx context.Context) error {
	var (
		text            []byte
		start           place
		depth           = 2
		inItems         = true
		quoted, escaped bool
	)
	for {
		line, err := s.peekLine(ctx, text)
		if err != nil {
			return lo.Ternary(errors.Is(err, io.EOF), errCutShort, err)
		}
		from := 0
		for !quoted && from < len(line) && line[from] == ' ' {
			from++
		}
		for i := from; i < len(line); i++ {
			switch c := line[i]; {
			case escaped:
				escaped = false
			case quoted:
				quoted, escaped = c != '"', c == '\\'
			case c == '{' || c == '[':
				depth++
				if depth == 3 {
					start, from = s.place, i
				}
			case c == '}' || c == ']':
				switch depth--; {
				case depth == 2 && inItems:
					s.emit(document{place: start, text: bytes.Clone(append(text, line[from:i+1]...)), isJSON: true})
					text = text[:0]
				case depth == 1:
					inItems = false
				case depth == 0:
					s.skip(i + 1)
					return nil
				}
			case depth == 2 && inItems && !bytes.ContainsRune([]byte(", \t\r\n"), rune(c)):
				return fmt.Errorf("expected an object in the list's items, and found %q", c)
			case c == '"':
				quoted = true
			}
		}
		if depth > 2 && inItems {
			text = append(text, line[from:]...)
		}
		s.skip(len(line))
	}
}

// splitYAML reads from the first item to the end of the List's keys. kubectl writes the kind
// after the items, so a list that ends without one was cut short.
func (s *stream) splitYAML(ctx context.Context, hasKind bool) error {
	var text []byte
	start, inItems, atStart := s.place, true, true
	flush := func() {
		if len(text) > 0 {
			// What is left of the item is a mapping, indented by two.
			text[0] = ' '
			s.emit(document{place: start, text: bytes.Clone(text)})
		}
		start, text = s.place, text[:0]
	}
	for {
		line, err := s.peekLine(ctx, text)
		if errors.Is(err, io.EOF) {
			flush()
			return lo.Ternary(hasKind, nil, errCutShort)
		} else if err != nil {
			return err
		}
		starts := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
		switch {
		case !atStart || bytes.ContainsRune([]byte(" \t\r\n#"), rune(line[0])):
		case starts("- "):
			flush()
		case starts("kind: List") || starts("metadata:"):
			flush()
			inItems, hasKind = false, hasKind || starts("kind")
		default:
			flush()
			return lo.Ternary(hasKind, nil, errCutShort)
		}
		if inItems {
			text = append(text, line...)
		}
		atStart = line[len(line)-1] == '\n'
		s.skip(len(line))
	}
}

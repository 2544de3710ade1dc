package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

const (
	maxFileBytes = 16 << 20
	stdinName    = "standard input"
)

var (
	errTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", maxFileBytes>>20)

	manifestTypes = []string{".yaml", ".yml", ".json"}
	// foreignTypes may hold manifests, but are only searched.
	foreignTypes = []string{
		".tf", ".tfvars", ".tftpl", ".hcl", ".tpl", ".tmpl", ".template", ".gotmpl", ".j2", ".jinja",
		".jsonnet", ".libsonnet", ".cue", ".sh", ".ts", ".js", ".py", ".go",
	}
)

// file is one input.
type file struct {
	// name is as the user would write it, and real is absolute and free of links. A stream has none.
	name, real string
	// named says that the user gave this file, not its directory.
	named bool

	original []byte
	charset  encoding.Encoding
	// bom and ends are what was taken out of the documents' text: ends holds each line's end.
	bom  string
	ends []string

	// aliasShare sums that of the documents, which have one limit between them.
	aliasShare float64

	documents []*document
	findings  []finding
}

func (f *file) report(level older.Level, line int, format string, args ...any) {
	f.findings = append(f.findings, finding{Level: level, File: f.name, Line: line, Text: fmt.Sprintf(format, args...)})
}

func (f *file) dir() string { return filepath.Dir(f.real) }

func hasType(name string, types []string) bool {
	return slices.Contains(types, strings.ToLower(filepath.Ext(name)))
}

// find lists the files that the paths stand for, each once. Below a directory it passes over
// hidden entries and follows no link, so that nothing outside the tree is ever written.
func find(paths []string) (files []*file, skipped []finding, err error) {
	var roots, links []string
	for _, path := range paths {
		if path == "-" {
			files = append(files, &file{name: stdinName, named: true})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
		if !info.IsDir() && !info.Mode().IsRegular() {
			files = append(files, &file{name: path, named: true})
			continue
		}
		root, err := realPath(path)
		if err != nil {
			return nil, nil, err
		}
		if slices.Contains(strings.Split(root, string(filepath.Separator)), ".git") {
			return nil, nil, fmt.Errorf("%s: this belongs to Git, and is not converted", path)
		}
		roots = append(roots, root)
		if !info.IsDir() {
			files = append(files, &file{name: path, real: root, named: true})
			continue
		}
		before := len(files)
		err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
			case err != nil:
				return fmt.Errorf("%s: %w", path, err)
			case hidden && entry.IsDir():
				return fs.SkipDir
			case hidden:
			case entry.Type()&fs.ModeSymlink != 0:
				links = append(links, filepath.Join(path, name))
			case entry.Type().IsRegular() && (hasType(name, manifestTypes) || hasType(name, foreignTypes)):
				files = append(files, &file{name: filepath.Join(path, name), real: filepath.Join(root, name)})
			}
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
		if len(files) == before {
			return nil, nil, fmt.Errorf("%s: the directory has no .yaml, .yml or .json files", path)
		}
	}
	for _, link := range links {
		target, err := realPath(link)
		covered := lo.SomeBy(roots, func(root string) bool { return strings.HasPrefix(target+"/", root+"/") })
		if info, _ := os.Stat(link); err == nil && !covered && (info != nil && info.IsDir() || hasType(link, manifestTypes)) {
			skipped = append(skipped, finding{Level: older.Info, File: link, Text: "this link leads out of the tree and is not followed; give it with -f to convert its target"})
		}
	}
	return lo.UniqBy(files, func(f *file) string { return cmp.Or(f.real, f.name) }), skipped, nil
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

var (
	lineEnd  = regexp.MustCompile(`\r\n?|\n`)
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

const byteOrderMark = "\ufeff"

// read returns the file's text, in UTF-8 and with \n for every line end.
func (f *file) read(source io.Reader) (string, error) {
	if f.name != stdinName {
		opened, err := os.Open(f.name)
		if err != nil {
			return "", errors.Unwrap(err)
		}
		defer opened.Close()
		source = opened
	}
	raw, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(raw) > maxFileBytes {
		return "", errTooLarge
	}
	f.original, f.charset = raw, encoding.Nop
	if bytes.HasPrefix(raw, []byte{0xff, 0xfe}) {
		f.charset = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	} else if bytes.HasPrefix(raw, []byte{0xfe, 0xff}) {
		f.charset = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	text, err := f.charset.NewDecoder().String(string(raw))
	if rest, marked := strings.CutPrefix(text, byteOrderMark); marked {
		f.bom, text = byteOrderMark, rest
	}
	if strings.Contains(text, "\r") {
		f.ends = lineEnd.FindAllString(text, -1)
	}
	return newlines.Replace(text), err
}

func (f *file) changed() bool { return lo.SomeBy(f.documents, (*document).changed) }

// asSaved gives a text of the document the file's own line ends. A line that stays keeps its end,
// in a file that mixes them.
func (d *document) asSaved(text string) string {
	f := d.file
	var out strings.Builder
	if d == f.documents[0] {
		out.WriteString(f.bom)
	}
	if f.ends == nil {
		return out.String() + text
	}
	ends := map[string][]string{}
	for i, line := range slices.Collect(strings.Lines(d.text)) {
		if strings.HasSuffix(line, "\n") {
			ends[line] = append(ends[line], f.ends[d.line-1+i])
		}
	}
	for line := range strings.Lines(text) {
		content, ended := strings.CutSuffix(line, "\n")
		out.WriteString(content)
		if ended {
			out.WriteString(lo.FirstOr(ends[line], f.ends[0]))
			ends[line] = ends[line][min(1, len(ends[line])):]
		}
	}
	return out.String()
}

// converted returns the bytes to store.
func (f *file) converted() ([]byte, error) {
	if !f.changed() {
		return f.original, nil
	}
	texts := lo.Map(f.documents, func(d *document, _ int) string { return d.asSaved(d.result) })
	return f.charset.NewEncoder().Bytes([]byte(strings.Join(texts, "")))
}

// nearest returns the candidates that share the longest path with a file. A tree often holds
// several clusters, whose objects have the same names.
func nearest[T any](from *file, candidates []T, home func(T) *file) []T {
	mine := strings.Split(from.real, string(filepath.Separator))
	byShare := lo.GroupBy(candidates, func(candidate T) int {
		theirs, n := strings.Split(home(candidate).real, string(filepath.Separator)), 0
		for n < min(len(mine), len(theirs)) && mine[n] == theirs[n] {
			n++
		}
		return n
	})
	return byShare[lo.Max(lo.Keys(byShare))]
}

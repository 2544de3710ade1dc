package manifest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxInputBytes = 1 << 30
	maxListDepth  = 10
	maxPods       = 1_000_000
)

var errTooLarge = fmt.Errorf("the input is larger than the limit of %d GiB", maxInputBytes>>30)

func (d *decoder) readDocuments(ctx context.Context, paths []string, options Options) ([]document, error) {
	var documents []document
	room, source := int64(maxInputBytes), bufio.NewReaderSize(nil, streamFrom)
	read := func(path string) error {
		file := place{nameOfFile(path), 1}
		text, size, err := open(path, options.Stdin)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		defer text.Close()
		source.Reset(text)
		streamed, line, err := d.streamLists(ctx, file.file, source, options)
		if err != nil {
			return err
		}
		if size > room && line == 1 && len(streamed) == 0 {
			return fmt.Errorf("%s: %w", file, errTooLarge)
		}
		rest, err := readAll(source, room)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		room -= int64(len(rest))
		parts, err := splitDocuments(file.file, rest)
		for i := range parts {
			parts[i].line += line - 1
		}
		documents = append(append(documents, document{streamed: streamed}), parts...)
		return err
	}
	for _, path := range paths {
		files, err := expand(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := read(file); err != nil {
				return nil, err
			}
		}
	}
	return documents, nil
}

func expand(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	var files []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the directory has no .yaml, .yml or .json files", path)
	}
	return files, err
}

// open returns the file's text as UTF-8, and its size in bytes if that is known.
func open(path string, stdin io.Reader) (text io.ReadCloser, size int64, err error) {
	source := io.NopCloser(stdin)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, 0, errors.Unwrap(err)
		}
		if info, err := file.Stat(); err == nil {
			size = info.Size()
		}
		source = file
	} else if stdin == nil {
		return nil, 0, errors.New("there is nothing to read from")
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(source, unicode.BOMOverride(unicode.UTF8.NewDecoder())), source}, size, nil
}

func readAll(source io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(source, limit+1))
	if int64(len(text)) > limit {
		return nil, errTooLarge
	}
	return text, err
}

func readFile(path string, stdin io.Reader, limit int64) ([]byte, error) {
	text, _, err := open(path, stdin)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	return readAll(text, limit)
}

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"time"
)

// entry is a member of a tar file.
type entry struct {
	header tar.Header
	data   []byte
}

func file(name string, mode int64, data []byte) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(data))}, data}
}

func folder(name string, mode int64) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode}}
}

func link(name, target string) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

// writeTar records no time or owner, so that equal inputs give equal bytes.
func writeTar(out io.Writer, entries ...entry) error {
	writer := tar.NewWriter(out)
	for _, e := range entries {
		e.header.ModTime = time.Unix(0, 0)
		if err := writer.WriteHeader(&e.header); err != nil {
			return err
		}
		if _, err := writer.Write(e.data); err != nil {
			return err
		}
	}
	return writer.Close()
}

func compressed(entries ...entry) ([]byte, error) {
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	err := errors.Join(writeTar(zipper, entries...), zipper.Close())
	return out.Bytes(), err
}

// readFiles returns the names and contents of what a gzipped tar file holds.
func readFiles(archive []byte) (map[string][]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	reader := tar.NewReader(unzipped)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		if files[header.Name], err = io.ReadAll(reader); err != nil {
			return nil, err
		}
	}
}

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

const checksumsName = "checksums.txt"

// writeChecksums uses the format that sha256sum --check reads.
func writeChecksums(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var sums []byte
	for _, f := range files {
		if f.Name() == checksumsName {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, f.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), f.Name())
	}
	return publish(dir, checksumsName, sums)
}

package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const toolsVariable = "DOVETAIL_TOOLS"

func findTool(name string) (string, error) {
	if dir := os.Getenv(toolsVariable); dir != "" {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err == nil {
			path, err = exec.LookPath(path)
		}
		if err != nil {
			return "", fmt.Errorf("%s is %s, which has no usable %s: %w", toolsVariable, dir, name, err)
		}
		return path, nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("looking for %s: %w", name, err)
	}
	for last := ""; dir != last; last, dir = dir, filepath.Dir(dir) {
		if path, err := exec.LookPath(filepath.Join(dir, ".tools", "bin", name)); err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("%s is not in .tools/bin or on PATH: run `make tools` in Dovetail's repository, "+
		"or set %s to a directory that has it", name, toolsVariable)
}

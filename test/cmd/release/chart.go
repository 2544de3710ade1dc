package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
)

// controllerCharts are the charts that run an image. Each has the name of its program and image.
var controllerCharts = []string{"dovetail", "dovetail-azure"}

// unsetRepository matches controller.image.repository in values.yaml, with the comment that asks
// for it. Editing the text keeps the other comments, which `helm show values` prints.
var unsetRepository = regexp.MustCompile(`(?m)^(    #.*\n)*    repository: ""$`)

// repackCharts rewrites packaged charts in place, since `helm package` records times.
func (r release) repackCharts(paths []string) error {
	for _, path := range paths {
		if err := r.repackChart(path); err != nil {
			return fmt.Errorf("repacking %s: %w", path, err)
		}
	}
	return nil
}

func (r release) repackChart(path string) error {
	packaged, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	files, err := readFiles(packaged)
	if err != nil {
		return err
	}
	if r.images != "" {
		if err := r.nameImage(files); err != nil {
			return err
		}
	}
	var entries []entry
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entries = append(entries, file(name, 0o644, files[name]))
	}
	repacked, err := compressed(entries...)
	if err != nil {
		return err
	}
	return os.WriteFile(path, repacked, 0o644)
}

// nameImage makes the published image the default in a controller's chart. It sets no digest,
// which would silently outrank a tag that the user sets.
func (r release) nameImage(files map[string][]byte) error {
	for _, chart := range controllerCharts {
		name := chart + "/values.yaml"
		values, found := files[name]
		if !found {
			continue
		}
		if n := len(unsetRepository.FindAll(values, -1)); n != 1 {
			return fmt.Errorf("%s must have one empty repository, and has %d", name, n)
		}
		files[name] = unsetRepository.ReplaceAllLiteral(values, fmt.Appendf(nil, "    repository: %q", r.images+"/"+chart))
	}
	return nil
}

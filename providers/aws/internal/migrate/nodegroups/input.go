package nodegroups

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dovetail-autoscaler/dovetail/core/manifest"
)

const maxGroups = 1000

// lenient decodes a value without reporting the fields that T lacks.
type lenient[T any] struct{ value T }

func (l *lenient[T]) UnmarshalJSON(raw []byte) error { return json.Unmarshal(raw, &l.value) }

// reply is any of the AWS CLI's answers, whole or cut down by --query to its items.
type reply struct {
	Nodegroup              json.RawMessage
	AutoScalingGroups      []json.RawMessage
	LaunchTemplateVersions []templateVersion

	NodegroupName, AutoScalingGroupName string
	templateVersion
}

// origin orders the descriptions of one group: the first is the best.
type origin int

const (
	managedReply origin = iota
	eksctlFile
	scalingReply
)

// source is a group that is yet to be read, since its launch template may come later.
type source struct {
	origin origin
	file   string
	read   func(*group)
}

type input struct {
	templates []templateVersion
	sources   []source
	// notes are about the input as a whole.
	notes []string
}

func (in *input) add(entry *manifest.Entry) error {
	if entry.JSON == nil {
		for _, warning := range entry.Warnings {
			in.notes = append(in.notes, entry.File+": "+warning)
		}
		return errors.Join(entry.Errors...)
	}
	if entry.Kind == "ClusterConfig" && strings.HasPrefix(entry.APIVersion, "eksctl.io/") {
		var config clusterConfig
		if err := json.Unmarshal(entry.JSON, &config); err != nil {
			return errors.New(plainly(err))
		}
		if config.Metadata.Name == "" {
			return errors.New("the ClusterConfig has no metadata.name")
		}
		for i, raw := range slices.Concat(config.ManagedNodeGroups, config.NodeGroups) {
			in.sources = append(in.sources, source{eksctlFile, entry.File, func(g *group) { in.fromEksctl(g, &config, raw, i < len(config.ManagedNodeGroups)) }})
		}
		return nil
	}
	var r reply
	if entry.Kind != "" || entry.JSON[0] != '{' {
		return nil
	}
	if err := json.Unmarshal(entry.JSON, &r); err != nil {
		return errors.New(plainly(err))
	}
	switch {
	case r.NodegroupName != "":
		r.Nodegroup = entry.JSON
	case r.AutoScalingGroupName != "":
		r.AutoScalingGroups = []json.RawMessage{entry.JSON}
	case r.Data != nil:
		r.LaunchTemplateVersions = []templateVersion{r.templateVersion}
	case r.Nodegroup == nil && r.AutoScalingGroups == nil && r.LaunchTemplateVersions == nil:
		in.notes = append(in.notes, fmt.Sprintf("%s:%d: passed over a document that describes no node group or launch template", entry.File, entry.Line))
	}
	if valueAt(entry.JSON, "NextToken") != nil && !isEmpty(valueAt(entry.JSON, "NextToken")) {
		in.notes = append(in.notes, entry.File+": the listing has a NextToken, so more pages may follow it")
	}
	in.templates = append(in.templates, r.LaunchTemplateVersions...)
	if r.Nodegroup != nil {
		in.sources = append(in.sources, source{managedReply, entry.File, func(g *group) { in.fromManaged(g, r.Nodegroup) }})
	}
	for _, raw := range r.AutoScalingGroups {
		in.sources = append(in.sources, source{scalingReply, entry.File, func(g *group) { in.fromScalingGroup(g, raw) }})
	}
	return nil
}

// readGroups returns each group once, from the best description of it. With a cluster's name it
// returns only that cluster's.
func readGroups(entries []manifest.Entry, cluster string) (groups []*group, notes []string, err error) {
	var in input
	for i := range entries {
		if err := in.add(&entries[i]); err != nil {
			return nil, nil, fmt.Errorf("%s:%d: %w", entries[i].File, entries[i].Line, err)
		}
	}
	if len(in.sources) > maxGroups {
		return nil, nil, fmt.Errorf("the input has %d groups; the limit is %d", len(in.sources), maxGroups)
	}
	slices.SortStableFunc(in.sources, func(a, b source) int { return int(a.origin - b.origin) })
	type identity struct{ cluster, name string }
	seen := map[identity]source{}
	for _, s := range in.sources {
		g := &group{File: s.file}
		s.read(g)
		if g.Name == "" {
			g.fail("the group has no name")
		}
		id := identity{g.Cluster, g.Name}
		first, again := seen[id]
		switch {
		case cluster != "" && g.Cluster != cluster:
		case again && first.origin != s.origin:
			in.notes = append(in.notes, fmt.Sprintf("%s: group %s is read from %s instead", s.file, g.Name, first.file))
		case again:
			g.fail("%s has a group of this name too", first.file)
			groups = append(groups, g)
		default:
			seen[id], groups = s, append(groups, g)
		}
	}
	return groups, in.notes, nil
}

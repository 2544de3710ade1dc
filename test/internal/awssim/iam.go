package awssim

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

var profileName = regexp.MustCompile(`^[\w+=,.@-]{1,128}$`)

type instanceProfile struct {
	name, path, role string
	created, visible time.Time
	tags             Tags
}

func (i *instanceProfile) arn() string {
	return "arn:aws:iam::" + account + ":instance-profile" + i.path + i.name
}

type profileInfo struct {
	InstanceProfileName, Path, Arn string
	CreateDate                     time.Time
	Roles                          []roleInfo `xml:"Roles>member"`
	Tags                           []tagInfo  `xml:"Tags>member"`
}

type (
	roleInfo struct{ RoleName, Arn string }
	tagInfo  struct{ Key, Value string }
)

func (i *instanceProfile) render() profileInfo {
	info := profileInfo{InstanceProfileName: i.name, Path: i.path, Arn: i.arn(), CreateDate: i.created}
	if i.role != "" {
		info.Roles = []roleInfo{{i.role, "arn:aws:iam::" + account + ":role/" + i.role}}
	}
	for _, key := range slices.Sorted(maps.Keys(i.tags)) {
		info.Tags = append(info.Tags, tagInfo{key, i.tags[key]})
	}
	return info
}

func (s *Simulator) createProfile(p params) (reply, error) {
	name := p.get("InstanceProfileName")
	if !profileName.MatchString(name) {
		return nil, fail("ValidationError", "The specified value for instanceProfileName is invalid.")
	}
	if s.profiles[name] != nil {
		return nil, fail("EntityAlreadyExists", "Instance Profile %s already exists.", name)
	}
	s.profiles[name] = &instanceProfile{
		name: name, path: cmp.Or(p.get("Path"), "/"), tags: p.tags("Tags.member"),
		created: time.Now().UTC().Truncate(time.Second), visible: time.Now().Add(s.options.Lag),
	}
	return s.getProfile(p)
}

func (s *Simulator) findProfile(p params) (*instanceProfile, error) {
	name := p.get("InstanceProfileName")
	if s.profiles[name] == nil {
		return nil, fail("NoSuchEntity", "Instance Profile %s cannot be found.", name)
	}
	return s.profiles[name], nil
}

func (s *Simulator) getProfile(p params) (reply, error) {
	profile, err := s.findProfile(p)
	if err != nil {
		return nil, err
	}
	return struct{ InstanceProfile profileInfo }{profile.render()}, nil
}

func (s *Simulator) listProfiles(p params) (reply, error) {
	var result struct {
		Profiles    []profileInfo `xml:"InstanceProfiles>member"`
		IsTruncated bool
		Marker      string `xml:",omitempty"`
	}
	for _, name := range slices.Sorted(maps.Keys(s.profiles)) {
		if info := s.profiles[name].render(); strings.HasPrefix(info.Path, p.get("PathPrefix")) && name >= p.get("Marker") {
			if len(result.Profiles) == cmp.Or(p.number("MaxItems"), 100) {
				result.IsTruncated, result.Marker = true, name
				break
			}
			info.Tags = nil // IAM's listings omit them.
			result.Profiles = append(result.Profiles, info)
		}
	}
	return result, nil
}

func (s *Simulator) changeProfile(p params, change func(*instanceProfile) error) (reply, error) {
	profile, err := s.findProfile(p)
	if err != nil {
		return nil, err
	}
	return struct{}{}, change(profile)
}

func (s *Simulator) tagProfile(p params) (reply, error) {
	return s.changeProfile(p, func(profile *instanceProfile) error {
		maps.Copy(profile.tags, p.tags("Tags.member"))
		return nil
	})
}

func (s *Simulator) addRole(p params) (reply, error) {
	return s.changeProfile(p, func(profile *instanceProfile) error {
		if profile.role != "" {
			return fail("LimitExceeded", "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1")
		}
		profile.role = p.get("RoleName")
		return nil
	})
}

func (s *Simulator) removeRole(p params) (reply, error) {
	return s.changeProfile(p, func(profile *instanceProfile) error {
		if profile.role != p.get("RoleName") {
			return fail("NoSuchEntity", "The role with name %s cannot be found.", p.get("RoleName"))
		}
		profile.role = ""
		return nil
	})
}

func (s *Simulator) deleteProfile(p params) (reply, error) {
	return s.changeProfile(p, func(profile *instanceProfile) error {
		if profile.role != "" {
			return fail("DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
		}
		delete(s.profiles, profile.name)
		return nil
	})
}

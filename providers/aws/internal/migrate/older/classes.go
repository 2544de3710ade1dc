package older

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
)

const (
	ubuntu   = "Ubuntu"
	noUbuntu = "v1 has no Ubuntu family: select the image with amiSelectorTerms, or move to another family"
	maxTerms = 30
)

var (
	familyPath = edit.At("spec.amiFamily")
	imagesPath = edit.At("spec.amiSelectorTerms")
	disksPath  = edit.At("spec.blockDeviceMappings")
	// oddSize matches sizes in units that v1 does not take.
	oddSize = regexp.MustCompile(`^(\d{1,9}(Mi|M)|\d{1,5}\.\d{1,6}(Gi|G|Ti|T))$`)
)

func (c *Conversion) class(class *Object[NodeClassSpec]) {
	version := cmp.Or(class.Annotations[annotationAliasVersion], "latest")
	c.dropAnnotation(annotationAliasVersion)
	if class.Spec.AMIFamily == "" {
		c.note(Fault, familyPath, "spec.amiFamily is missing; if this is a patch, convert it by hand")
	}
	c.instanceSettings(&class.Spec.InstanceSettings, len(class.Spec.AMISelectorTerms) > 0, version)
}

func (c *Conversion) template(t *Object[NodeTemplateSpec], defaults Defaults) {
	spec := edit.At("spec")
	if t.Spec.LaunchTemplate != "" {
		c.note(Fault, spec.To("launchTemplate"), "v1 cannot use a launch template of your own: put its image, user data, security groups and disks in the template first")
		return
	}
	for _, key := range []string{"apiVersion", "kind", "launchTemplate"} {
		c.Edits.Remove(spec.To(key))
	}
	c.selector("subnetSelector", t.Spec.SubnetSelector)
	c.selector("securityGroupSelector", t.Spec.SecurityGroupSelector)
	if len(t.Spec.AMISelector) > 0 {
		c.selector("amiSelector", t.Spec.AMISelector)
		c.note(Info, spec.To("amiSelector"), "requirements that are written as tags on an image are no longer read")
	} else {
		c.Edits.Remove(spec.To("amiSelector"))
	}

	switch profile := spec.To("instanceProfile"); {
	case t.Spec.InstanceProfile != "":
	case defaults.InstanceProfile != "":
		c.Edits.Set(profile, defaults.InstanceProfile)
		c.note(Kept, spec, "instanceProfile: %s, which was the controller's default", defaults.InstanceProfile)
	case defaults.Role != "":
		c.Edits.Remove(profile)
		c.Edits.Set(spec.To("role"), defaults.Role)
	default:
		c.note(Fault, spec, "it used the controller's aws.defaultInstanceProfile: add the file with that setting, or give --instance-profile or --role")
	}
	for _, key := range slices.Sorted(maps.Keys(defaults.Tags)) {
		if !lo.HasKey(t.Spec.Tags, key) {
			c.Edits.Set(spec.To("tags", key), defaults.Tags[key])
			c.note(Kept, spec.To("tags"), "the tag %s, from the controller's aws.tags", key)
		}
	}

	if t.Spec.AMIFamily == "" {
		t.Spec.AMIFamily = awsv1.AMIFamilyAL2
		c.Edits.Set(familyPath, t.Spec.AMIFamily)
	}
	c.instanceSettings(&t.Spec.InstanceSettings, len(t.Spec.AMISelector) > 0, "latest")
	metadata := spec.To("metadataOptions")
	if t.Spec.MetadataOptions.HTTPTokens == "" {
		c.Edits.Set(metadata.To("httpTokens"), "required")
	}
	if old := t.Spec.MetadataOptions; c.has(metadata) && (old.HTTPTokens == "" || old.HTTPPutResponseHopLimit == 0) {
		c.note(Info, metadata, "metadataOptions was set in part, so EC2 may have chosen the rest: compare httpTokens and httpPutResponseHopLimit with a running instance's")
	}
	if t.Spec.MetadataOptions.HTTPProtocolIPv6 == "" {
		state := lo.Ternary(defaults.IPv6, "enabled", "disabled")
		c.Edits.Set(metadata.To("httpProtocolIPv6"), state)
		c.note(Kept, metadata, "httpProtocolIPv6: %s; it followed the cluster's IP family, which --ipv6 gives", state)
	}
}

func (c *Conversion) instanceSettings(old *InstanceSettings, hasTerms bool, version string) {
	switch family := old.AMIFamily; {
	case family == ubuntu && !hasTerms:
		c.note(Fault, familyPath, noUbuntu)
	case family == ubuntu:
		c.Edits.Set(familyPath, awsv1.AMIFamilyAL2)
		if len(old.BlockDeviceMappings) == 0 {
			c.Edits.Set(disksPath, []awsv1.BlockDeviceMapping{{
				DeviceName: "/dev/sda1", RootVolume: true, EBS: &awsv1.BlockDevice{VolumeSize: "20Gi", VolumeType: "gp3", Encrypted: new(true)},
			}})
		}
		c.note(Kept, familyPath, "Ubuntu's images and disks, under amiFamily AL2, which boots them the same way")
	case family == awsv1.AMIFamilyCustom:
		c.note(Info, edit.At("spec.userData"), "custom user data must now register the node with the taint karpenter.sh/unregistered:NoExecute")
	case family == "":
	case !slices.Contains(aliasFamilies, family):
		c.note(Fault, familyPath, "spec.amiFamily: %q is not a family", family)
	case !hasTerms:
		alias := strings.ToLower(string(family)) + "@" + version
		c.Edits.Remove(imagesPath)
		c.Edits.Move(familyPath, imagesPath)
		c.Edits.Set(imagesPath, []awsv1.AMISelectorTerm{{Alias: alias}})
		if version == "latest" {
			c.note(Info, familyPath, "with %s, each new image replaces the nodes; name a version to choose when", alias)
		}
	}
	if old.AMIFamily == awsv1.AMIFamilyAL2023 && old.UserData != "" {
		c.note(Info, edit.At("spec.userData"), "generated AL2023 settings now override those in the user data")
	}
	for i, disk := range old.BlockDeviceMappings {
		if disk.EBS != nil && oddSize.MatchString(disk.EBS.VolumeSize) {
			size := resource.MustParse(disk.EBS.VolumeSize)
			c.Edits.Set(disksPath.Item(i).To("ebs", "volumeSize"), fmt.Sprintf("%dGi", (size.Value()+1<<30-1)>>30))
		}
	}
	if old.MetadataOptions.HTTPPutResponseHopLimit == 0 {
		path := edit.At("spec.metadataOptions.httpPutResponseHopLimit")
		c.Edits.Set(path, 2)
		c.note(Kept, path, "httpPutResponseHopLimit: 2, since v1 defaults to 1, which cuts pods off from instance metadata")
	}
}

// selector turns a map, in which commas meant "or", into a list of alternatives.
func (c *Conversion) selector(field string, old map[string]string) {
	from, to := edit.At("spec", field), edit.At("spec", field+"Terms")
	if len(old) == 0 {
		c.note(Fault, from, "%s is missing; if this is a patch, convert it by hand", from)
		return
	}
	choices := lo.MapValues(old, func(list, _ string) []string {
		return lo.Uniq(lo.Compact(lo.Map(strings.Split(list, ","), func(value string, _ int) string { return strings.TrimSpace(value) })))
	})
	isImage := field == "amiSelector"
	if isImage && lo.HasKey(old, "aws::name") && !lo.HasKey(old, "aws::owners") {
		choices["aws::owners"] = []string{"self", "amazon"}
	}
	// An image's term has every field that the others have.
	terms := []awsv1.AMISelectorTerm{{}}
	onlyTags := true
	for _, key := range slices.Sorted(maps.Keys(choices)) {
		isID := key == "aws-ids" || key == "aws::ids"
		onlyTags = onlyTags && !isID && !strings.HasPrefix(key, "aws::")
		switch count := len(terms) * len(choices[key]); {
		case isID && len(old) > 1:
			c.note(Fault, from.To(key), "%s: v1 cannot combine IDs with other conditions; keep one or the other", from)
			return
		case count == 0:
			c.note(Fault, from.To(key), "%s: %s has no value", from, key)
			return
		case count > maxTerms:
			c.note(Fault, from.To(key), "%s: the combinations of its values need more than the %d terms that v1 allows", from, maxTerms)
			return
		}
		terms = lo.CrossJoinBy2(terms, choices[key], func(term awsv1.AMISelectorTerm, value string) awsv1.AMISelectorTerm {
			switch {
			case isID:
				term.ID = value
			case isImage && key == "aws::name":
				term.Name = value
			case isImage && key == "aws::owners":
				term.Owner = value
			default:
				term.Tags = lo.Assign(term.Tags, awsv1.TagSelector{key: value})
			}
			return term
		})
	}
	c.Edits.Move(from, to)
	if onlyTags && len(terms) == 1 && maps.Equal(terms[0].Tags, old) {
		// The map is reused, so that its comments and quotes stay.
		var term edit.Script
		term.Set(edit.At("tags"), c.source.At(from).Bare())
		c.Edits.Set(to, []struct{}{})
		c.Edits.Append(to, edit.Of(struct{}{}).Edit(term))
		return
	}
	c.Edits.Set(to, terms)
	if len(terms) > 1 && terms[0].Tags != nil {
		c.note(Kept, from, "%d terms in %s, since a comma meant \"or\" and in v1 is part of the value", len(terms), to)
	}
}

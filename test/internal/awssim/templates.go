package awssim

import (
	"encoding/base64"
	"time"

	"github.com/samber/lo"
)

const (
	maxUserData      = 16384
	templateNotFound = "InvalidLaunchTemplateName.NotFoundException"
)

// launchTemplate has one version, and does not change once made.
type launchTemplate struct {
	ID      string    `xml:"launchTemplateId"`
	Name    string    `xml:"launchTemplateName"`
	Created time.Time `xml:"createTime"`
	Default int       `xml:"defaultVersionNumber"`
	Latest  int       `xml:"latestVersionNumber"`
	Tags    Tags      `xml:"tagSet"`

	imageID, profile      string
	userData              []byte
	groupIDs              []string
	launchTags            map[string]Tags // by type of resource
	visible               time.Time
	market, reservationID string
	placementGroupID      string
	diskGiB               map[string]int // by device name
	efas                  int
}

type templateReply struct {
	Template *launchTemplate `xml:"launchTemplate"`
}

func (s *Simulator) createLaunchTemplate(p params) (reply, error) {
	name := p.get("LaunchTemplateName")
	if len(name) < 3 || len(name) > 128 {
		return nil, fail("InvalidLaunchTemplateName.MalformedException", "A launch template name must be between 3 and 128 characters.")
	}
	if s.templateNamed(p, "") != nil {
		return nil, fail("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	}
	userData, err := base64.StdEncoding.DecodeString(p.get("LaunchTemplateData.UserData"))
	if err != nil {
		return nil, fail("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.")
	}
	if len(userData) > maxUserData {
		return nil, fail("InvalidUserData.Malformed", "User data is limited to %d bytes.", maxUserData)
	}
	template := &launchTemplate{
		ID: s.newID("lt"), Name: name, Created: time.Now().UTC().Truncate(time.Second), Default: 1, Latest: 1,
		Tags:             p.tagsFor("TagSpecification", "launch-template"),
		imageID:          p.get("LaunchTemplateData.ImageId"),
		profile:          p.get("LaunchTemplateData.IamInstanceProfile.Name"),
		userData:         userData,
		groupIDs:         p.strings("LaunchTemplateData.SecurityGroupId"),
		launchTags:       map[string]Tags{},
		visible:          time.Now().Add(s.options.Lag / 5),
		market:           p.get("LaunchTemplateData.InstanceMarketOptions.MarketType"),
		reservationID:    p.get("LaunchTemplateData.CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId"),
		placementGroupID: p.get("LaunchTemplateData.Placement.GroupId"),
		diskGiB:          map[string]int{},
	}
	for _, specification := range p.structs("LaunchTemplateData.TagSpecification") {
		template.launchTags[specification.get("ResourceType")] = specification.tags("Tag")
	}
	for _, network := range p.structs("LaunchTemplateData.NetworkInterface") {
		template.groupIDs = lo.Union(template.groupIDs, network.strings("SecurityGroupId"))
		if kind := network.get("InterfaceType"); kind == "efa" || kind == "efa-only" {
			template.efas++
		}
	}
	for _, disk := range p.structs("LaunchTemplateData.BlockDeviceMapping") {
		template.diskGiB[disk.get("DeviceName")] = disk.number("Ebs.VolumeSize")
	}
	s.templates = append(s.templates, template)
	return templateReply{template}, nil
}

// templateNamed returns the template whose ID or name is among the parameters, visible or not, or nil.
func (s *Simulator) templateNamed(p params, prefix string) *launchTemplate {
	id, name := p.get(prefix+"LaunchTemplateId"), p.get(prefix+"LaunchTemplateName")
	return lo.FindOrElse(s.templates, nil, func(t *launchTemplate) bool { return t.ID == id || t.Name == name })
}

func (s *Simulator) findTemplate(p params, prefix string) (*launchTemplate, error) {
	id, name := p.get(prefix+"LaunchTemplateId"), p.get(prefix+"LaunchTemplateName")
	switch template := s.templateNamed(p, prefix); {
	case template != nil && !time.Now().Before(template.visible):
		return template, nil
	case id != "":
		return nil, fail("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	default:
		return nil, fail(templateNotFound, "The specified launch template, with template name %s, does not exist.", name)
	}
}

func (s *Simulator) deleteLaunchTemplate(p params) (reply, error) {
	template, err := s.findTemplate(p, "")
	if err != nil {
		return nil, err
	}
	s.templates = lo.Without(s.templates, template)
	return templateReply{template}, nil
}

func (s *Simulator) describeLaunchTemplates(p params) (reply, error) {
	name := func(t *launchTemplate) string { return t.Name }
	return describe(listing[*launchTemplate]{
		set: "launchTemplates", maxPage: 200,
		keys: []key[*launchTemplate]{
			{"LaunchTemplateName", templateNotFound, name},
			{"LaunchTemplateId", "InvalidLaunchTemplateId.NotFound", func(t *launchTemplate) string { return t.ID }},
		},
		tags:    func(t *launchTemplate) Tags { return t.Tags },
		filters: map[string]func(*launchTemplate) []string{"launch-template-name": one(name)},
	}, p, s.templates, itself)
}

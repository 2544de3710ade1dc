package awssim

import (
	"slices"
	"strings"

	"github.com/samber/lo"
)

const (
	poolTag  = "karpenter.sh/nodepool"
	classTag = "karpenter.k8s.aws/ec2nodeclass"
	nameTag  = "eks:eks-cluster-name"
)

var unconditional = []string{
	"DescribeCapacityReservations", "DescribeImages", "DescribeInstances", "DescribeInstanceStatus", "DescribeInstanceTypeOfferings",
	"DescribeInstanceTypes", "DescribeLaunchTemplates", "DescribePlacementGroups", "DescribeSecurityGroups", "DescribeSpotPriceHistory",
	"DescribeSubnets", "GetProducts", "ListInstanceProfiles", "GetInstanceProfile",
	// These find only the one queue or cluster that the policy names.
	"GetQueueUrl", "ReceiveMessage", "DeleteMessage", "DescribeCluster", "GetManagedResource",
}

// allows applies Karpenter's stock IAM policy, which every caller has. A resource that does not
// exist is left to the action to report.
func (s *Simulator) allows(action string, p params) bool {
	switch action {
	case "CreateLaunchTemplate":
		return s.mayCreate(p.tagsFor("TagSpecification", "launch-template"))
	case "CreateFleet":
		kinds := []string{"fleet", "instance", "volume", "network-interface"}
		if p.get("TargetCapacitySpecification.DefaultTargetCapacityType") == spot {
			kinds = append(kinds, "spot-instances-request")
		}
		return lo.EveryBy(p.structs("LaunchTemplateConfigs"), func(config params) bool {
			return s.mayLaunch(p, s.templateNamed(config, "LaunchTemplateSpecification."), kinds)
		})
	case "RunInstances":
		return s.mayLaunch(p, s.templateNamed(p, "LaunchTemplate."), []string{"instance", "volume", "network-interface"})
	case "CreateTags":
		return lo.Every([]string{"Name", "karpenter.sh/nodeclaim", nameTag}, lo.Keys(p.tags("Tag"))) && s.mayChange(p.strings("ResourceId"))
	case "TerminateInstances":
		return s.mayChange(p.strings("InstanceId"))
	case "DeleteLaunchTemplate":
		template := s.templateNamed(p, "")
		return template == nil || s.isOwned(template.Tags, poolTag)
	case "GetParameter":
		return strings.HasPrefix(p.get("Name"), "/aws/service/")
	case "CreateInstanceProfile":
		return s.mayTagProfile(p)
	case "TagInstanceProfile":
		return s.mayTagProfile(p) && s.mayChangeProfile(p)
	case "AddRoleToInstanceProfile":
		return s.mayChangeProfile(p) && s.isNodeRole(p.get("RoleName"))
	case "RemoveRoleFromInstanceProfile", "DeleteInstanceProfile":
		return s.mayChangeProfile(p)
	}
	return slices.Contains(unconditional, action)
}

// isNodeRole reports whether the policy lets a caller pass the role to EC2.
func (s *Simulator) isNodeRole(name string) bool {
	return name == "node" || name == "KarpenterNodeRole-"+s.options.Cluster.Name
}

func (s *Simulator) isOwned(tags Tags, key string) bool {
	return tags["kubernetes.io/cluster/"+s.options.Cluster.Name] == "owned" && lo.HasKey(tags, key)
}

func (s *Simulator) mayCreate(tags Tags) bool {
	return s.isOwned(tags, poolTag) && tags[nameTag] == s.options.Cluster.Name
}

func (s *Simulator) mayLaunch(p params, template *launchTemplate, kinds []string) bool {
	return template == nil || s.isOwned(template.Tags, poolTag) && lo.EveryBy(kinds, func(kind string) bool {
		return s.mayCreate(lo.Assign(template.launchTags[kind], p.tagsFor("TagSpecification", kind)))
	})
}

func (s *Simulator) mayChange(instanceIDs []string) bool {
	return lo.EveryBy(instanceIDs, func(id string) bool { return s.byID[id] == nil || s.isOwned(s.byID[id].Tags, poolTag) })
}

func (s *Simulator) isOwnedProfile(tags Tags) bool {
	return s.isOwned(tags, classTag) && tags["topology.kubernetes.io/region"] == Region
}

func (s *Simulator) mayTagProfile(p params) bool {
	tags := p.tags("Tags.member")
	return s.isOwnedProfile(tags) && tags[nameTag] == s.options.Cluster.Name
}

func (s *Simulator) mayChangeProfile(p params) bool {
	profile := s.profiles[p.get("InstanceProfileName")]
	return profile == nil || s.isOwnedProfile(profile.tags)
}

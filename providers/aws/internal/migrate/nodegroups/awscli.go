package nodegroups

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// managedGroup is what `aws eks describe-nodegroup` prints.
type managedGroup struct {
	Name           string            `json:"nodegroupName"`
	Cluster        string            `json:"clusterName"`
	CapacityType   string            `json:"capacityType"`
	InstanceTypes  []string          `json:"instanceTypes"`
	Subnets        []string          `json:"subnets"`
	AMIType        string            `json:"amiType"`
	ReleaseVersion string            `json:"releaseVersion"`
	NodeRole       string            `json:"nodeRole"`
	DiskSize       int64             `json:"diskSize"`
	Labels         map[string]string `json:"labels"`
	Tags           map[string]string `json:"tags"`
	Taints         []struct {
		Key    string `json:"key"`
		Value  string `json:"value"`
		Effect string `json:"effect"`
	} `json:"taints"`
	ScalingConfig struct {
		MinSize *int64 `json:"minSize"`
		MaxSize *int64 `json:"maxSize"`
	} `json:"scalingConfig"`
	LaunchTemplate *struct {
		ID      string `json:"id"`
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"launchTemplate"`
	NodeRepairConfig struct {
		Enabled bool `json:"enabled"`
	} `json:"nodeRepairConfig"`
}

func (in *input) fromManaged(g *group, raw []byte) {
	var ng managedGroup
	ok := decode(g, "", raw, &ng, "nodegroupArn", "version", "createdAt", "modifiedAt", "status", "resources", "health", "scalingConfig.desiredSize")
	g.Name, g.Cluster = ng.Name, ng.Cluster
	if !ok {
		return
	}
	if !slices.Contains([]string{"", "ON_DEMAND", "SPOT"}, ng.CapacityType) {
		g.fail("capacityType %s: write this pool by hand, with the class's capacityReservationSelectorTerms", ng.CapacityType)
	}
	g.spot, g.onDemand, g.repairs = ng.CapacityType == "SPOT", ng.CapacityType != "SPOT", ng.NodeRepairConfig.Enabled
	g.types, g.least, g.most, g.labels = ng.InstanceTypes, ng.ScalingConfig.MinSize, ng.ScalingConfig.MaxSize, ng.Labels
	g.addManagedLabels()
	for _, taint := range ng.Taints {
		g.addTaint(taint.Key, taint.Value, taint.Effect)
	}
	for _, key := range slices.Sorted(maps.Keys(ng.Tags)) {
		g.addTag(key, ng.Tags[key], false)
	}
	g.addSubnets(ng.Subnets...)
	g.class.Role = nameOf(ng.NodeRole)
	if ng.AMIType != "CUSTOM" {
		g.setFamily(ng.AMIType)
		g.release = ng.ReleaseVersion
	} else if strings.HasPrefix(ng.ReleaseVersion, "ami-") {
		g.image = ng.ReleaseVersion
	}
	if ng.DiskSize > 0 {
		g.disk = &awsv1.BlockDevice{VolumeSize: gibibytes(ng.DiskSize), VolumeType: "gp3"}
	}
	if ng.LaunchTemplate != nil {
		in.applyTemplate(g, templateRef(*ng.LaunchTemplate), true)
		return
	}
	g.addClusterSecurityGroup()
	// EKS lets pods reach the metadata service, except on AL2023.
	if g.class.AMIFamily != awsv1.AMIFamilyAL2023 {
		g.class.MetadataOptions = &awsv1.MetadataOptions{HTTPPutResponseHopLimit: 2}
		g.assume("pods that use the instance metadata service can use its version 2")
	}
}

func (g *group) addManagedLabels() {
	g.groupLabel = labelManagedGroup
	g.addLabel(labelManagedGroup, g.Name)
	g.addLabel(labelManagedCapacity, lo.Ternary(g.spot, "SPOT", "ON_DEMAND"))
}

type templateRef struct {
	ID      string `json:"LaunchTemplateId"`
	Name    string `json:"LaunchTemplateName"`
	Version string
}

// scalingGroup is one of those that `aws autoscaling describe-auto-scaling-groups` prints.
type scalingGroup struct {
	AutoScalingGroupName string
	MinSize, MaxSize     *int64
	VPCZoneIdentifier    string
	PlacementGroup       string
	LaunchTemplate       *templateRef
	MixedInstancesPolicy *struct {
		LaunchTemplate struct {
			LaunchTemplateSpecification *templateRef
			Overrides                   []struct{ InstanceType string }
		}
		InstancesDistribution struct {
			OnDemandBaseCapacity                int
			OnDemandPercentageAboveBaseCapacity *int
		}
	}
	// Long lists are lenient, since the decoder reports only so many unknown fields.
	Tags []lenient[struct {
		Key, Value        string
		PropagateAtLaunch bool
	}]
	Instances []lenient[struct{ InstanceType string }]
}

func (in *input) fromScalingGroup(g *group, raw []byte) {
	var asg scalingGroup
	ok := decode(g, "", raw, &asg, "AutoScalingGroupARN", "DesiredCapacity", "DefaultCooldown", "AvailabilityZones", "AvailabilityZoneIds", "HealthCheckType",
		"HealthCheckGracePeriod", "CreatedTime", "SuspendedProcesses", "EnabledMetrics", "TerminationPolicies", "NewInstancesProtectedFromScaleIn",
		"ServiceLinkedRoleARN", "CapacityRebalance", "Status", "DefaultInstanceWarmup", "AvailabilityZoneDistribution", "TrafficSources",
		"*OnDemandAllocationStrategy", "*SpotAllocationStrategy", "*SpotInstancePools")
	g.Name = asg.AutoScalingGroupName
	if !ok {
		return
	}
	g.NotCarried = slices.DeleteFunc(g.NotCarried, func(note string) bool {
		return strings.HasPrefix(note, "CapacityReservationSpecification") && valueAt(raw, "CapacityReservationSpecification.CapacityReservationTarget") == nil
	})
	g.least, g.most, g.onDemand = asg.MinSize, asg.MaxSize, true
	g.addSubnets(lo.Compact(strings.Split(asg.VPCZoneIdentifier, ","))...)
	if asg.PlacementGroup != "" {
		g.class.PlacementGroupSelector = &awsv1.PlacementGroupSelector{Name: asg.PlacementGroup}
	}
	ref := asg.LaunchTemplate
	if policy := asg.MixedInstancesPolicy; policy != nil {
		ref = cmp.Or(policy.LaunchTemplate.LaunchTemplateSpecification, ref)
		for _, override := range policy.LaunchTemplate.Overrides {
			g.types = append(g.types, override.InstanceType)
		}
		g.types = lo.Compact(g.types)
		g.mix(policy.InstancesDistribution.OnDemandBaseCapacity, policy.InstancesDistribution.OnDemandPercentageAboveBaseCapacity)
	}
	tags := map[string]string{}
	for _, tag := range asg.Tags {
		tags[tag.value.Key] = tag.value.Value
		if name, ok := strings.CutPrefix(tag.value.Key, "kubernetes.io/cluster/"); ok {
			g.Cluster = name
		}
	}
	g.Cluster = cmp.Or(tags["eks:cluster-name"], g.Cluster)
	// What the kubelet is told comes first, since the tags only repeat it for Cluster Autoscaler.
	if ref != nil {
		in.applyTemplate(g, *ref, false)
	}
	for _, tag := range asg.Tags {
		g.addTag(tag.value.Key, tag.value.Value, tag.value.PropagateAtLaunch)
	}
	if name := tags["eks:nodegroup-name"]; name != "" {
		g.Name = name
		g.addManagedLabels()
		g.assume("the group has no other labels or taints. EKS manages it, so give `aws eks describe-nodegroup` instead")
	} else if name := tags[labelEksctlGroup]; name != "" {
		g.Name, g.groupLabel = name, labelEksctlGroup
		g.addLabel(labelEksctlGroup, name)
	}
	if len(g.types) == 0 && len(asg.Instances) > 0 {
		g.types = lo.Map(asg.Instances, func(i lenient[struct{ InstanceType string }], _ int) string { return i.value.InstanceType })
		g.assume("the instance types are those that the group runs now")
	}
	if g.Cluster == "" {
		g.fail("it has no tag kubernetes.io/cluster/NAME, so it is not a group of Kubernetes nodes")
	}
}

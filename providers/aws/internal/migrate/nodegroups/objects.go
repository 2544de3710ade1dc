package nodegroups

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instancetype"
)

var familyNames = []struct {
	pattern *regexp.Regexp
	family  awsv1.AMIFamily
}{
	{regexp.MustCompile(`(?i)^(AL2023_|AmazonLinux2023$)`), awsv1.AMIFamilyAL2023},
	{regexp.MustCompile(`(?i)^(AL2_|AmazonLinux2$)`), awsv1.AMIFamilyAL2},
	{regexp.MustCompile(`(?i)^Bottlerocket`), awsv1.AMIFamilyBottlerocket},
	{regexp.MustCompile(`(?i)^Windows.*2019`), awsv1.AMIFamilyWindows2019},
	{regexp.MustCompile(`(?i)^Windows.*2022`), awsv1.AMIFamilyWindows2022},
	{regexp.MustCompile(`(?i)^Windows.*2025`), awsv1.AMIFamilyWindows2025},
}

// setFamily reads eksctl's amiFamily, or the amiType of EKS.
func (g *group) setFamily(name string) {
	for _, known := range familyNames {
		if known.pattern.MatchString(name) {
			g.class.AMIFamily = known.family
		}
	}
	upper := strings.ToUpper(name)
	switch {
	case name != "" && g.class.AMIFamily == "":
		g.fail("the image family %s has no counterpart: write a class with amiFamily Custom, or change the group's family in the input", name)
	case strings.Contains(upper, "FIPS") || strings.Contains(upper, "FULL"):
		g.lose("the image variant %s: the alias gives the standard one, so select the image by ssmParameter or id", name)
	}
}

var (
	datedRelease    = regexp.MustCompile(`^[0-9.]+-(20[0-9]{6})$`)
	numberedRelease = regexp.MustCompile(`^([0-9]+\.[0-9]+\.[0-9]+)`)
)

func (g *group) chooseImage() {
	if g.class.AMIFamily == "" {
		g.class.AMIFamily = awsv1.AMIFamilyAL2023
		g.assume("the image's family is AL2023")
	}
	if parameter, ok := strings.CutPrefix(g.image, "resolve:ssm:"); ok {
		g.class.AMISelectorTerms = []awsv1.AMISelectorTerm{{SSMParameter: parameter}}
		return
	}
	if g.image != "" {
		g.class.AMISelectorTerms = []awsv1.AMISelectorTerm{{ID: g.image}}
		return
	}
	name, version := strings.ToLower(string(g.class.AMIFamily)), "latest"
	pattern := lo.Ternary(g.class.AMIFamily == awsv1.AMIFamilyBottlerocket, numberedRelease, datedRelease)
	if match := pattern.FindStringSubmatch(g.release); match != nil && !strings.HasPrefix(name, "windows") {
		version = "v" + match[1]
	} else {
		g.assume("the image is %s@latest, so each new release replaces the nodes; pin the alias to stop that", name)
	}
	g.class.AMISelectorTerms, g.class.AMIFamily = []awsv1.AMISelectorTerm{{Alias: name + "@" + version}}, ""
}

func (g *group) nodeClass(name, role string) *awsv1.EC2NodeClass {
	g.chooseImage()
	spec := &g.class
	if g.disk != nil {
		spec.BlockDeviceMappings = slices.Insert(spec.BlockDeviceMappings, 0, awsv1.BlockDeviceMapping{DeviceName: family.Of(spec).DataDevice, EBS: g.disk})
		if family.Of(spec).Name == awsv1.AMIFamilyBottlerocket && lo.FromPtr(g.disk.Encrypted) {
			system := &awsv1.BlockDevice{VolumeSize: "4Gi", VolumeType: "gp3", Encrypted: g.disk.Encrypted, KMSKeyID: g.disk.KMSKeyID}
			spec.BlockDeviceMappings = slices.Insert(spec.BlockDeviceMappings, 0, awsv1.BlockDeviceMapping{DeviceName: "/dev/xvda", EBS: system})
		}
	}
	switch {
	case role != "":
		spec.Role, spec.InstanceProfile = role, ""
	case spec.Role == "" && spec.InstanceProfile == "":
		spec.Role = "DovetailNodeRole-" + g.Cluster
		g.assume("the node role is %s, as Dovetail's CloudFormation template names it; --role gives another", spec.Role)
	}
	if len(spec.SecurityGroupSelectorTerms) == 0 {
		g.addClusterSecurityGroup()
		g.assume("the nodes' security group is the cluster's own")
	}
	if len(spec.SubnetSelectorTerms) == 0 {
		g.fail("it names no subnets")
	}
	return &awsv1.EC2NodeClass{
		TypeMeta: metav1.TypeMeta{APIVersion: awsv1.GroupVersion.String(), Kind: awsv1.Kind}, ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *spec,
	}
}

func oneOf(key string, values ...string) v1.Requirement {
	return v1.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: lo.Uniq(values)}
}

func (g *group) requirements() []v1.Requirement {
	all := []v1.Requirement{oneOf(v1.LabelCapacityType, lo.Compact([]string{lo.Ternary(g.spot, v1.CapacityTypeSpot, ""), lo.Ternary(g.onDemand, v1.CapacityTypeOnDemand, "")})...)}
	if len(g.zones) > 0 {
		all = append(all, oneOf(corev1.LabelTopologyZone, g.zones...))
	}
	s := g.selector
	if s == nil {
		if len(g.types) == 0 {
			g.fail("the input does not name its instance types")
		}
		for _, name := range lo.Uniq(g.types) {
			if ec2data.Embedded().Find(name) == nil {
				g.assume("%q is an instance type, though the built-in table lacks it", name)
			}
		}
		return append(all, oneOf(corev1.LabelInstanceTypeStable, g.types...))
	}
	all = append(all, oneOf(corev1.LabelArchStable, lo.Ternary(s.CPUArchitecture == "arm64", "arm64", "amd64")))
	if s.VCPUs > 0 {
		all = append(all, oneOf(awsv1.LabelInstanceCPU, strconv.Itoa(s.VCPUs)))
	}
	if text := s.Memory.String(); text != "0" && text != "" {
		gib, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(strings.ToLower(text), "gib")), 64)
		if err != nil {
			g.fail("instanceSelector.memory: %q must be a number of GiB", text)
		}
		all = append(all, oneOf(awsv1.LabelInstanceMemory, strconv.Itoa(int(gib*1024))))
	}
	if gpus := lo.FromPtr(s.GPUs); gpus > 0 {
		all = append(all, oneOf(awsv1.LabelInstanceGPUCount, strconv.Itoa(gpus)))
	} else if s.GPUs != nil {
		all = append(all, v1.Requirement{Key: awsv1.LabelInstanceGPUCount, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	return all
}

// poolLabels leaves out what each node gets from its own type, zone and image.
func (g *group) poolLabels() map[string]string {
	keys, kept := instancetype.LabelKeys(), map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(g.labels)) {
		domain, _, _ := strings.Cut(key, "/")
		switch {
		case keys.Canonical(key) == corev1.LabelTopologyZone && len(g.zones) == 0:
			g.zones = []string{g.labels[key]}
		case keys.IsWellKnown(key) && key != v1.LabelNodePool:
			g.assume("label %s=%s is what the node's own type and place give it", key, g.labels[key])
		case strings.HasSuffix(domain, v1.Group) || strings.HasSuffix(domain, awsv1.Group) || key == corev1.LabelHostname || key == labelManagedGroup+"-image":
			g.lose("label %s, which a pool cannot set", key)
		default:
			kept[key] = g.labels[key]
		}
	}
	return kept
}

// agentTaints are removed by a daemon once it is ready, so pods need not tolerate them.
var agentTaints = regexp.MustCompile(`/agent-not-ready$|^(startup-taint|ignore-taint)\.cluster-autoscaler\.kubernetes\.io/`)

func (g *group) nodePool(name string) *v1.NodePool {
	pool := &v1.NodePool{TypeMeta: metav1.TypeMeta{APIVersion: v1.GroupVersion.String(), Kind: "NodePool"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	if labels := g.poolLabels(); len(labels) > 0 {
		pool.Spec.Template.Metadata.Labels = labels
	}
	// A group's nodes never expire, and Cluster Autoscaler removes one after ten unneeded minutes.
	spec := &pool.Spec.Template.Spec
	*spec = v1.NodeClaimTemplateSpec{
		NodeClassRef: v1.NodeClassReference{Group: awsv1.Group, Kind: awsv1.Kind, Name: name}, Requirements: g.requirements(), ExpireAfter: v1.Never,
	}
	pool.Spec.Disruption = v1.Disruption{ConsolidationPolicy: v1.ConsolidationPolicyWhenEmptyOrUnderutilized, ConsolidateAfter: "10m"}
	for _, taint := range g.taints {
		list := lo.Ternary(agentTaints.MatchString(taint.Key), &spec.StartupTaints, &spec.Taints)
		*list = append(*list, taint)
	}
	if g.most == nil || *g.most < max(0, lo.FromPtr(g.least)) {
		g.fail("its maximum size is missing, negative or below its minimum")
	} else if *g.most == 0 {
		g.assume("the maximum size is 0, so the pool can launch no node: raise limits.nodes before you drain pods onto it")
	}
	pool.Spec.Limits = corev1.ResourceList{v1.ResourceNodes: *resource.NewQuantity(lo.FromPtr(g.most), resource.DecimalSI)}
	if least := lo.FromPtr(g.least); least > 0 {
		g.lose("the minimum size of %d: a pool shrinks to what its pods need. For a fixed number of nodes, give a pool replicas", least)
	}
	if g.repairs {
		g.lose("node repair, which is the controller's feature gate NodeRepair")
	}
	return pool
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// poolName fits the group's name to a label's value, and makes it differ from those taken.
func poolName(group string, taken map[string]bool) string {
	const longest = 58
	base := notInNames.ReplaceAllString(strings.ToLower(group), "-")
	base = cmp.Or(strings.Trim(base[:min(len(base), longest)], "-"), "group")
	name := base
	for n := 2; taken[name]; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}

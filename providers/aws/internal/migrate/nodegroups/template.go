package nodegroups

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/cmdio"
)

// templateVersion is one of those that `aws ec2 describe-launch-template-versions` prints.
type templateVersion struct {
	ID             string `json:"LaunchTemplateId"`
	Name           string `json:"LaunchTemplateName"`
	VersionNumber  int
	DefaultVersion bool
	Data           json.RawMessage `json:"LaunchTemplateData"`
}

type templateData struct {
	ImageID            string `json:"ImageId"`
	InstanceType       string
	UserData           string
	IamInstanceProfile struct{ Arn, Name string }
	SecurityGroupIDs   []string `json:"SecurityGroupIds"`
	NetworkInterfaces  []struct {
		Groups                   []string
		AssociatePublicIPAddress *bool `json:"AssociatePublicIpAddress"`
	}
	BlockDeviceMappings []struct {
		DeviceName string
		Ebs        *struct {
			VolumeSize                     int64
			VolumeType                     string
			Iops, Throughput               *int64
			Encrypted, DeleteOnTermination *bool
			KMSKeyID                       string `json:"KmsKeyId"`
			SnapshotID                     string `json:"SnapshotId"`
		}
	}
	MetadataOptions *struct {
		Endpoint string `json:"HttpEndpoint"`
		IPv6     string `json:"HttpProtocolIpv6"`
		HopLimit int64  `json:"HttpPutResponseHopLimit"`
		Tokens   string `json:"HttpTokens"`
	}
	Monitoring            struct{ Enabled *bool }
	Placement             struct{ GroupName string }
	InstanceMarketOptions struct{ MarketType string }
	TagSpecifications     []struct {
		Tags []struct{ Key, Value string }
	}
}

func (in *input) findTemplate(ref templateRef) (templateVersion, bool) {
	versions := lo.Filter(in.templates, func(t templateVersion, _ int) bool {
		return lo.Ternary(ref.ID != "", t.ID == ref.ID, t.Name == ref.Name)
	})
	slices.SortFunc(versions, func(a, b templateVersion) int { return cmp.Compare(b.VersionNumber, a.VersionNumber) })
	return lo.Find(versions, func(t templateVersion) bool {
		return ref.Version == "$Latest" || ref.Version == strconv.Itoa(t.VersionNumber) || t.DefaultVersion && cmp.Or(ref.Version, "$Default") == "$Default"
	})
}

// applyTemplate fills what the group itself has not said.
func (in *input) applyTemplate(g *group, ref templateRef, managed bool) {
	version, found := in.findTemplate(ref)
	if !found {
		flag := lo.Ternary(ref.ID != "", "--launch-template-id "+cmdio.Quote(ref.ID), "--launch-template-name "+cmdio.Quote(ref.Name))
		g.lose("all that its launch template sets, such as disks, security groups and user data. Give the output of `aws ec2 describe-launch-template-versions %s --versions %s` too",
			flag, cmdio.Quote(cmp.Or(ref.Version, "$Default")))
		return
	}
	var t templateData
	if !decode(g, "launch template: ", version.Data, &t, "EbsOptimized", "MetadataOptions.State", "*DeviceIndex", "*NetworkCardIndex", "NetworkInterfaces[0].DeleteOnTermination") {
		return
	}
	if len(g.types) == 0 {
		g.types = lo.Compact([]string{t.InstanceType})
	}
	if t.InstanceMarketOptions.MarketType == "spot" {
		g.spot, g.onDemand = true, false
	} else if t.InstanceMarketOptions.MarketType != "" {
		g.fail("launch template: market type %s: write this pool by hand, with the class's capacityReservationSelectorTerms", t.InstanceMarketOptions.MarketType)
	}
	g.image, g.class.DetailedMonitoring = cmp.Or(t.ImageID, g.image), t.Monitoring.Enabled
	if g.class.Role == "" {
		g.class.InstanceProfile = cmp.Or(t.IamInstanceProfile.Name, nameOf(t.IamInstanceProfile.Arn))
	}
	g.addSecurityGroups(t.SecurityGroupIDs...)
	if len(t.NetworkInterfaces) > 0 {
		g.addSecurityGroups(t.NetworkInterfaces[0].Groups...)
		g.class.AssociatePublicIPAddress = t.NetworkInterfaces[0].AssociatePublicIPAddress
	}
	if len(t.NetworkInterfaces) > 1 {
		g.lose("launch template: the network interfaces after the first; see the class's networkInterfaces")
	}
	if managed && len(g.class.SecurityGroupSelectorTerms) == 0 {
		g.addClusterSecurityGroup()
	}
	for _, m := range t.BlockDeviceMappings {
		if ebs := m.Ebs; ebs != nil {
			g.class.BlockDeviceMappings = append(g.class.BlockDeviceMappings, awsv1.BlockDeviceMapping{DeviceName: m.DeviceName, EBS: &awsv1.BlockDevice{
				VolumeSize: gibibytes(cmp.Or(ebs.VolumeSize, 20)), VolumeType: ebs.VolumeType, IOPS: ebs.Iops, Throughput: ebs.Throughput,
				Encrypted: ebs.Encrypted, DeleteOnTermination: ebs.DeleteOnTermination, KMSKeyID: ebs.KMSKeyID, SnapshotID: ebs.SnapshotID,
			}})
			if ebs.VolumeSize == 0 {
				g.assume("disk %s has 20 GiB", m.DeviceName)
			}
		}
	}
	if m := t.MetadataOptions; m != nil {
		g.class.MetadataOptions = &awsv1.MetadataOptions{HTTPEndpoint: m.Endpoint, HTTPProtocolIPv6: m.IPv6, HTTPPutResponseHopLimit: m.HopLimit, HTTPTokens: m.Tokens}
	}
	if t.Placement.GroupName != "" {
		g.class.PlacementGroupSelector = &awsv1.PlacementGroupSelector{Name: t.Placement.GroupName}
	}
	// EKS adds the bootstrap to a template that leaves the image to it, as Dovetail does.
	g.readUserData(t.UserData, managed && t.ImageID == "")
	for _, spec := range t.TagSpecifications {
		for _, tag := range spec.Tags {
			g.addTag(tag.Key, tag.Value, true)
		}
	}
}

var (
	nodeLabelsFlag = regexp.MustCompile(`--node-labels[= ]\\?["']?([^\s"'\\]+)`)
	taintsFlag     = regexp.MustCompile(`--register-with-taints[= ]\\?["']?([^\s"'\\]+)`)
	maxPodsSetting = regexp.MustCompile(`(?:--max-pods[= ]|maxPods: *|max-pods *= *)([0-9]{1,5})\b`)
	comments       = regexp.MustCompile(`(?m)^\s*#.*$`)
	// bootstraps tell a family by how its nodes join.
	bootstraps = [][2]string{{"node.eks.aws", "AL2023"}, {"/etc/eks/bootstrap.sh", "AL2"}, {"settings.kubernetes", "Bottlerocket"}, {"<powershell>", "Windows2022"}}
)

// readUserData keeps user data that only adds to a bootstrap. From a whole bootstrap, which would
// clash with Dovetail's, it takes the family, labels, taints and pod limit.
func (g *group) readUserData(encoded string, addsToBootstrap bool) {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		g.fail("launch template: UserData is not in base64")
		return
	}
	if len(raw) == 0 {
		return
	}
	text := comments.ReplaceAllString(string(raw), "")
	if match := maxPodsSetting.FindStringSubmatch(text); match != nil {
		g.kubelet().MaxPods = new(int32(lo.Must(strconv.Atoi(match[1]))))
	}
	var labels, taints []string
	for _, match := range nodeLabelsFlag.FindAllStringSubmatch(text, -1) {
		labels = append(labels, strings.Split(match[1], ",")...)
	}
	for _, match := range taintsFlag.FindAllStringSubmatch(text, -1) {
		taints = append(taints, strings.Split(match[1], ",")...)
	}
	bottlerocketLabels, bottlerocketTaints := readBottlerocket(raw)
	for _, label := range lo.Compact(append(labels, bottlerocketLabels...)) {
		if key, value, _ := strings.Cut(label, "="); strings.ContainsAny(label, "$`") {
			g.lose("launch template: label %s, which is worked out at boot", label)
		} else {
			g.addLabel(key, value)
		}
	}
	for _, taint := range lo.Compact(append(taints, bottlerocketTaints...)) {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		g.addTaint(key, value, effect)
	}
	if addsToBootstrap {
		g.class.UserData = string(raw)
		return
	}
	if sign, ok := lo.Find(bootstraps, func(b [2]string) bool { return strings.Contains(text, b[0]) }); ok && g.class.AMIFamily == "" {
		g.class.AMIFamily = awsv1.AMIFamily(sign[1])
		g.assume("the image's family is %s, going by its user data", sign[1])
	}
	g.lose("launch template: UserData, since Dovetail writes the bootstrap. Check the pool's labels and taints against it, and put any other commands in the class's userData")
}

// readBottlerocket returns the labels and taints of Bottlerocket's settings, as a kubelet's flags spell them.
func readBottlerocket(userData []byte) (labels, taints []string) {
	var file struct {
		Settings struct {
			Kubernetes struct {
				Labels map[string]string `toml:"node-labels"`
				// A key has one "value:Effect", or a list.
				Taints map[string]any `toml:"node-taints"`
			}
		}
	}
	if toml.Unmarshal(userData, &file) != nil {
		return nil, nil
	}
	for key, value := range file.Settings.Kubernetes.Labels {
		labels = append(labels, key+"="+value)
	}
	for key, value := range file.Settings.Kubernetes.Taints {
		list, _ := value.([]any)
		for _, item := range append(list, value) {
			if packed, ok := item.(string); ok {
				taints = append(taints, key+"="+packed)
			}
		}
	}
	slices.Sort(labels)
	slices.Sort(taints)
	return labels, taints
}

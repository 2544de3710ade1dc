package soak_test

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

var aws = provider{
	program: "./providers/aws/cmd/dovetail",
	zones:   []string{awssim.Region + "a", awssim.Region + "b", awssim.Region + "c"},
	class:   func(name string) *unstructured.Unstructured { return local.Class(name, local.LatestImage) },
	sizes:   `{key: karpenter.k8s.aws/instance-family, operator: In, values: [c5, m5, r5, c6i, m6i]}, {key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["9"]}`,
	start: func(ctx context.Context, options local.Options) (*local.Cluster, cloud, error) {
		cluster, err := local.Start(ctx, options)
		return cluster, ec2{cluster}, err
	},
}

type ec2 struct{ *local.Cluster }

// flags has nodes trust the API server, and not the wire.
func (c ec2) flags() []string {
	return []string{"--cluster-ca-bundle=" + base64.StdEncoding.EncodeToString(c.Config.CAData)}
}

func (c ec2) instances() []observer.Instance {
	return lo.Map(c.AWS.Instances(), func(i awssim.Instance, _ int) observer.Instance {
		return observer.Instance{
			ID: i.ID, ProviderID: i.ProviderID(), NodeName: i.NodeName, Zone: i.Zone, Spot: i.CapacityType == "spot",
			VCPUs: i.VCPUs, Price: i.Price, Tags: i.Tags, Launched: i.Launched, Ended: !i.Live(),
		}
	})
}

func (c ec2) launchForeigners() {
	for _, tags := range []awssim.Tags{
		{},
		{"kubernetes.io/cluster/demo": "owned", "eks:nodegroup-name": "system"},
		{
			"kubernetes.io/cluster/demo-2": "owned", "eks:eks-cluster-name": "demo-2",
			"karpenter.sh/nodepool": "general", "karpenter.k8s.aws/ec2nodeclass": "general",
		},
		{
			"kubernetes.io/cluster/demo": "owned", "eks:eks-cluster-name": "another-cluster",
			"karpenter.sh/nodepool": "general", "karpenter.k8s.aws/ec2nodeclass": "general",
		},
	} {
		c.AWS.LaunchForeign(lo.Assign(tags, awssim.Tags{foreignTag: "true"}))
	}
}

func (c ec2) beforeTerminating(notice func(id string)) { c.AWS.BeforeTerminating(notice) }
func (c ec2) launchCalls() int                         { return c.AWS.Calls()["CreateFleet"] }
func (c ec2) holdLaunchReplies() func()                { return c.AWS.HoldReplies("CreateFleet").Release }
func (c ec2) throttle() func()                         { return c.failCalls("RequestLimitExceeded") }
func (c ec2) fail() func()                             { return c.failCalls("InternalError") }
func (c ec2) emptyLists() func()                       { return c.spoilLists(awssim.Empty) }
func (c ec2) breakLists() func()                       { return c.spoilLists(awssim.Halved) }
func (c ec2) sellOut(zone string) func()               { return c.AWS.SellOut(awssim.Offering{Zone: zone}) }
func (c ec2) warn(_ context.Context, m machine)        { c.AWS.WarnOfInterruption(m.ID) }
func (c ec2) reclaim(m machine)                        { c.AWS.Reclaim(m.ID) }
func (c ec2) strand(n int)                             { c.AWS.Strand(n) }
func (ec2) litter() []string                           { return nil }

func (c ec2) failCalls(code string) (mend func()) {
	fail := func(times int) {
		for _, action := range []string{"CreateFleet", "DescribeInstances", "TerminateInstances", "CreateLaunchTemplate", "CreateTags"} {
			c.AWS.FailCalls(action, times, code, "The call failed on purpose.")
		}
	}
	fail(6)
	return func() { fail(0) }
}

func (c ec2) spoilLists(how awssim.Listing) (mend func()) {
	c.AWS.SpoilListings(how)
	return func() { c.AWS.SpoilListings(awssim.Whole) }
}

func (c ec2) loseReplies() (mend func()) {
	c.AWS.SetLag(8 * time.Second)
	c.AWS.LoseReplies("CreateFleet", 7)
	c.AWS.LoseReplies("TerminateInstances", 2)
	return func() { c.AWS.SetLag(time.Second) }
}

package main

import (
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

type noKubelets struct{}

func (noKubelets) Boot(testenv.Machine) {}
func (noKubelets) End(string)           {}

var _ = Describe("An event", func() {
	var (
		aws     *awssim.Simulator
		fleet   local.Fleet
		clock   *clocktesting.FakeClock
		address string
	)
	addNode := func(name, capacityType string, pods int) {
		instance := aws.LaunchForeign(nil)
		instance.NodeName, instance.CapacityType = name, capacityType
		fleet.Machines = append(fleet.Machines, local.Machine{
			Instance: instance, Node: &corev1.Node{}, Pods: lo.ToSlicePtr(make([]corev1.Pod, pods)),
		})
	}
	live := func() []bool {
		return lo.Map(aws.Instances(), func(i awssim.Instance, _ int) bool { return i.Live() })
	}
	BeforeEach(func() {
		aws = lo.Must(awssim.New(awssim.Options{
			TypesFile: filepath.Join(lo.Must(local.Root()), "providers", "aws", "internal", "ec2data", "us-east-1.csv"),
			Cluster:   awssim.Cluster{Name: local.ClusterName, Version: "1.34"}, Machines: noKubelets{},
		}))
		fleet, clock = local.Fleet{}, clocktesting.NewFakeClock(time.Now())
		addNode("steady", "on-demand", 9)
		addNode("quiet", "spot", 1)
		addNode("busy", "spot", 5)
		listener := lo.Must(serveEvents(newEvents(aws, func() local.Fleet { return fleet }, clock)))
		DeferCleanup(listener.Close)
		address = listener.Addr().String()
	})

	It("warns the busiest spot node, and takes it two minutes later", func() {
		Expect(callEvents(address, "SpotWarning", "")).To(ContainSubstring("warned busy"))
		clock.Step(2*time.Minute - time.Second)
		Expect(live()).To(HaveEach(true))
		clock.Step(time.Second)
		Eventually(live).Should(Equal([]bool{true, true, false}))
	})

	It("warns each spot node once", func() {
		Expect(callEvents(address, "SpotWarning", "quiet")).To(ContainSubstring("warned quiet"))
		Expect(callEvents(address, "SpotWarning", "quiet")).Error().To(MatchError(ContainSubstring("already")))
		Expect(callEvents(address, "SpotWarning", "")).To(ContainSubstring("warned busy"))
		Expect(callEvents(address, "SpotWarning", "")).Error().To(MatchError(ContainSubstring("there is no spot node")))
	})

	It("sells out of spot if nothing is named, until the time is up", func() {
		Expect(callEvents(address, "Shortage", ShortageRequest{For: time.Minute})).To(ContainSubstring("every type in every zone, as spot,"))
		clock.Step(time.Minute - time.Second)
		Expect(clock.HasWaiters()).To(BeTrue())
		clock.Step(time.Second)
		Expect(clock.HasWaiters()).To(BeFalse())
	})

	It("names the image that it releases", func() {
		Expect(callEvents(address, "NewImage", struct{}{})).To(ContainSubstring("al2023@v20260702"))
	})

	shortageOf := func(offerings awssim.Offering) ShortageRequest { return ShortageRequest{offerings, time.Minute} }
	DescribeTable("is refused",
		func(method string, request any, reason string) {
			Expect(callEvents(address, method, request)).Error().To(MatchError(ContainSubstring(reason)))
			Expect(clock.HasWaiters()).To(BeFalse())
		},
		Entry("for an unknown node", "SpotWarning", "absent", `no node is named "absent"; the spot nodes are quiet, busy`),
		Entry("for an on-demand node", "SpotWarning", "steady", "steady is on-demand"),
		Entry("for an unknown type", "Shortage", shortageOf(awssim.Offering{Type: "m6a.huge"}), `no instance type "m6a.huge"`),
		Entry("for a zone without a subnet", "Shortage", shortageOf(awssim.Offering{Zone: "us-east-1d"}), "it has us-east-1a, us-east-1b, us-east-1c"),
		Entry("for an unknown capacity type", "Shortage", shortageOf(awssim.Offering{CapacityType: "cheap"}), "on-demand or spot"),
		Entry("for no time", "Shortage", ShortageRequest{For: -time.Minute}, "above 0"),
	)

	It("needs a cluster", func() {
		Expect(cause(GinkgoT().TempDir(), "NewImage", struct{}{})).To(MatchError(errNoCluster))
	})
})

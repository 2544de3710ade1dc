package provider

import (
	"context"
	"errors"
	"time"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
)

const usualSize = "Standard_D4s_v5"

var _ = Describe("The provider", func() {
	var (
		azure *azsim.Azure
		p     *provider
		class *v1beta1.AKSNodeClass
	)
	BeforeEach(func(ctx context.Context) {
		azure, class = simulate(azsim.Settings{}), &v1beta1.AKSNodeClass{}
		p = start(ctx, azure, "shop")
	})
	choice := func(ctx context.Context, size, zone, capacityType string) cloudprovider.Choice {
		t, _ := lo.Find(lo.Must(p.Catalog(ctx, class)).InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == size })
		return cloudprovider.Choice{Type: t, Offering: lo.Must(lo.Find(t.Offerings, func(o cloudprovider.Offering) bool { return o.Zone == zone && o.CapacityType == capacityType }))}
	}
	try := func(ctx context.Context) (*cloudprovider.Instance, error) {
		return p.Launch(ctx, cloudprovider.LaunchRequest{
			Claim: &v1.NodeClaim{}, Class: class, Choices: []cloudprovider.Choice{choice(ctx, usualSize, "eastus-1", v1.CapacityTypeOnDemand)},
			Record: func(context.Context, *cloudprovider.LaunchRecord) error { return nil },
		})
	}
	launch := func(ctx context.Context) string { return lo.Must(try(ctx)).ProviderID }
	// addByHand goes round the provider's own client, and so round its pacing.
	addByHand := func(ctx context.Context, count int, tags map[string]string) {
		for range count {
			pool := aks.NewPool(lo.Must(aks.NewClient(p.client.Config)), azsim.NodeResourceGroup)
			lo.Must(pool.Create(ctx, lo.RandomString(12, lo.LowerCaseLettersCharset), armaks.Machine{Properties: &armaks.MachineProperties{
				Hardware: &armaks.MachineHardwareProfile{VMSize: new(usualSize)}, Tags: pointers(tags),
			}}))
		}
	}

	It("neither lists nor deletes a machine that someone added to the pool", func(ctx context.Context) {
		addByHand(ctx, 1, nil)
		Expect(p.List(ctx)).To(BeEmpty())
		Expect(p.Delete(ctx, azure.Nodes()[0].Spec.ProviderID)).To(MatchError(ContainSubstring("is left alone")))
		Expect(azure.Calls("delete")).To(BeZero())
	})

	It("answers for 120 machines from shared lists, and gives none of a list that breaks off", func(ctx context.Context) {
		addByHand(ctx, 120, map[string]string{tagCluster: "shop"})
		azure.Change(func(s *azsim.Settings) { s.FailingPage = 2 })
		Expect(p.List(ctx)).Error().To(HaveOccurred())
		azure.Change(func(s *azsim.Settings) { s.FailingPage = 0 })
		before := azure.Calls("list")
		for _, node := range azure.Nodes() {
			Expect(p.Get(ctx, node.Spec.ProviderID)).To(HaveField("Terminating", false))
		}
		Expect(azure.Calls("list")-before).To(BeNumerically("<=", 12), "each list has four pages")
		Expect(azure.Calls("get")).To(BeZero())
	})

	It("takes a mistyped pool for an error, and not for an empty one", func(ctx context.Context) {
		id := launch(ctx)
		p.client.Pool = "machnies"
		time.Sleep(listExpiry)
		Expect(p.Get(ctx, id)).Error().To(And(MatchError(ContainSubstring("machnies")), Not(MatchError(cloudprovider.ErrNotFound))))
	})

	It("keeps a new machine that lists do not show yet", func(ctx context.Context) {
		azure.Change(func(s *azsim.Settings) { s.ListLag = time.Hour })
		id := launch(ctx)
		Expect(p.List(ctx)).To(ConsistOf(HaveField("ProviderID", id)))
	})

	It("keeps, after a restart too, a new machine that lists do not show yet", func(ctx context.Context) {
		azure.Change(func(s *azsim.Settings) { s.ListLag = time.Hour })
		instance := lo.Must(try(ctx))
		p = start(ctx, azure, "shop")
		p.claims = func(context.Context) ([]v1.NodeClaim, error) {
			claim := v1.NodeClaim{}
			claim.Annotations, claim.Status.ProviderID = instance.Annotations, instance.ProviderID
			return []v1.NodeClaim{claim}, nil
		}
		Expect(p.Get(ctx, instance.ProviderID)).To(HaveField("ProviderID", instance.ProviderID))
	})

	It("does not take a plain VM, which the Machines API cannot see, for one that has gone", func(ctx context.Context) {
		const id = "azure:///subscriptions/sub/resourceGroups/mc_shop_eastus/providers/Microsoft.Compute/virtualMachines/aks-general-x7k2p"
		p.claims = func(context.Context) ([]v1.NodeClaim, error) {
			return []v1.NodeClaim{{Status: v1.NodeClaimStatus{ProviderID: id}}}, nil
		}
		notOurs := And(MatchError(ContainSubstring("Machines API")), Not(MatchError(cloudprovider.ErrNotFound)))
		Expect(p.Get(ctx, id)).Error().To(notOurs)
		Expect(p.Delete(ctx, id)).To(notOurs)
	})

	It("waits out throttling", func(ctx context.Context) {
		azure.Change(func(s *azsim.Settings) { s.Limit = rate.NewLimiter(2, 1) })
		Expect([]string{launch(ctx), launch(ctx)}).To(HaveEach(HavePrefix("azure:///")))
		Expect(azure.Calls("throttled")).To(BeNumerically(">", 0))
	})

	It("reports a shortage that follows an accepted launch, avoids it and deletes the failed machine", func(ctx context.Context) {
		azure.Change(func(s *azsim.Settings) {
			s.NoResourceID, s.LateShortages = true, true
			s.Shortage = func(string, string, bool) *azsim.Error { return &azsim.Error{Code: "ZonalAllocationFailed"} }
		})
		Expect(p.Get(ctx, launch(ctx))).Error().To(And(MatchError(cloudprovider.ErrNotFound), MatchError(ContainSubstring("ZonalAllocationFailed"))))
		Expect(choice(ctx, usualSize, "eastus-1", v1.CapacityTypeOnDemand).Offering.Unavailable).To(BeTrue())
		Expect(azure.Nodes()).To(BeEmpty())
	})

	It("spares a failed machine that has a node, and gives it an age that grows", func(ctx context.Context) {
		id := launch(ctx)
		launched := time.Now()
		azure.Fail()
		time.Sleep(listExpiry)
		p.nodes = func(context.Context) ([]corev1.Node, error) { return azure.Nodes(), nil }
		Expect(p.List(ctx)).To(ConsistOf(And(HaveField("ProviderID", id), HaveField("LaunchTime", BeTemporally("<", launched)))))
		Expect(azure.Calls("delete")).To(BeZero())
	})

	It("rests every size after a run of failures that are no shortage", func(ctx context.Context) {
		addByHand(ctx, maxFailures+1, map[string]string{tagCluster: "shop"})
		azure.Fail()
		Expect(p.List(ctx)).To(BeEmpty())
		Expect(choice(ctx, "Standard_E2s_v5", "eastus-2", "spot").Offering.Unavailable).To(BeTrue())
	})

	It("counts a machine that fails during its launch once", func(ctx context.Context) {
		azure.Change(func(s *azsim.Settings) {
			s.LateShortages = true
			s.Shortage = func(string, string, bool) *azsim.Error { return &azsim.Error{Code: "VMExtensionProvisioningError"} }
		})
		request := cloudprovider.LaunchRequest{Claim: &v1.NodeClaim{}, Class: class, Record: func(context.Context, *cloudprovider.LaunchRecord) error { return nil }}
		usual := choice(ctx, usualSize, "eastus-1", "spot")
		records := lo.Times(maxFailures+1, func(int) *cloudprovider.LaunchRecord {
			record := p.recordFor(request, usual)
			lo.Must(p.pool.Create(ctx, record.ID, lo.Must(orderOf(record)).Body))
			return record
		})
		// No failure is forgiven meanwhile, however slowly this runs.
		p.failures = rate.NewLimiter(rate.Every(time.Hour), maxFailures)
		for i, record := range records {
			request.Recorded = record
			Expect(p.Launch(ctx, request)).Error().To(MatchError(ContainSubstring("VMExtensionProvisioningError")))
			Expect(choice(ctx, "Standard_E2s_v5", "eastus-2", "spot").Offering.Unavailable).To(Equal(i == maxFailures), "after %d failures", i+1)
		}
	})

	It("counts a failed machine once, however many callers find it", func(ctx context.Context) {
		addByHand(ctx, 1, map[string]string{tagCluster: "shop"})
		azure.Fail()
		failed := lo.Must(p.pool.All(ctx))[0]
		for range maxFailures + 1 {
			Expect(p.bury(ctx, failed)).To(HaveField("Code", "Failed"))
		}
		Expect(choice(ctx, "Standard_E2s_v5", "eastus-2", "spot").Offering.Unavailable).To(BeFalse())
	})

	It("creates nothing for a deleted NodeClaim whose request never arrived", func(ctx context.Context) {
		request := cloudprovider.LaunchRequest{Claim: &v1.NodeClaim{}, Class: class}
		request.Recorded = p.recordFor(request, choice(ctx, usualSize, "eastus-1", "spot"))
		Expect(p.Launch(ctx, request)).Error().To(BeAssignableToTypeOf(&cloudprovider.InsufficientCapacityError{}))
		Expect(azure.Calls("create")).To(BeZero())
	})

	It("lists a size without a price as unavailable, so that its nodes do not drift", func(ctx context.Context) {
		priceless := *p.world.Load()
		priceless.Prices = nil
		p.world.Store(&priceless)
		Expect([]cloudprovider.Choice{choice(ctx, usualSize, "0", "spot"), choice(ctx, usualSize, "0", "on-demand")}).To(HaveEach(HaveField("Offering.Unavailable", true)))
	})

	It("deletes a machine whose VM has gone", func(ctx context.Context) {
		azure.Evict(launch(ctx))
		time.Sleep(listExpiry)
		Expect(p.List(ctx)).To(BeEmpty())
		Expect(azure.Nodes()).To(BeEmpty())
	})

	DescribeTable("avoids what a refusal shows to be short",
		func(ctx context.Context, code, message string, want ...string) {
			azure.Change(func(s *azsim.Settings) {
				s.Shortage = func(string, string, bool) *azsim.Error { return &azsim.Error{Code: code, Message: message} }
			})
			_, err := try(ctx)
			Expect(errors.As(err, new(*cloudprovider.InsufficientCapacityError))).To(Equal(code != "RequestDisallowedByPolicy"), "the error is %v", err)
			Expect(lo.Keys(lo.PickBy(map[string]cloudprovider.Choice{
				"same": choice(ctx, usualSize, "eastus-1", "on-demand"), "spot": choice(ctx, usualSize, "eastus-1", "spot"),
				"zone": choice(ctx, usualSize, "eastus-2", "on-demand"), "regional": choice(ctx, usualSize, "0", "on-demand"),
				"larger": choice(ctx, "Standard_D16s_v5", "eastus-1", "on-demand"), "smaller": choice(ctx, "Standard_D2s_v5", "eastus-1", "on-demand"),
				"family": choice(ctx, "Standard_E4s_v5", "eastus-1", "on-demand"),
			}, func(_ string, c cloudprovider.Choice) bool { return c.Offering.Unavailable }))).To(ConsistOf(want))
		},
		Entry(nil, "ZonalAllocationFailed", "", "same", "spot", "larger"),
		Entry(nil, "AllocationFailed", "", "same", "spot", "zone", "larger"),
		Entry(nil, "OverconstrainedZonalAllocationRequest", "", "same", "larger"),
		Entry(nil, "SkuNotAvailable", "", "same", "zone", "larger"),
		Entry(nil, "OperationNotAllowed", "exceeding approved standardDSv5Family Cores quota", "same", "zone", "regional", "larger"),
		Entry(nil, "OperationNotAllowed", "exceeding approved Total Regional Cores quota", "same", "zone", "regional", "larger", "family"),
		Entry(nil, "VMSizeNotSupported", "", "same", "spot", "zone", "regional"),
		Entry(nil, "RequestDisallowedByPolicy", "", "same", "spot", "zone", "regional"),
	)

	It("leaves out a zone that the subscription may not use", func(ctx context.Context) {
		Expect(choice(ctx, azsim.RestrictedSize, "eastus-3", "on-demand").Offering.Unavailable).To(BeTrue())
		Expect(choice(ctx, azsim.RestrictedSize, "eastus-2", "on-demand").Offering.Unavailable).To(BeFalse())
	})

	It("reads the Linux prices alone from all pages", func(ctx context.Context) {
		p.options.pricesURL = azure.URL + "/prices"
		Expect(p.refresh(ctx)).To(Succeed())
		Expect(p.Catalog(ctx, class)).To(HaveField("Source", "Azure's retail prices for eastus"))
		Expect(choice(ctx, "Standard_E4as_v5", "eastus-1", "on-demand").Offering.Price).To(Equal(0.226))
		Expect(azure.Calls("prices")).To(Equal(5))
	})

	DescribeTable("predicts what AKS leaves of 4 cores and 16 GiB",
		func(ctx context.Context, maxPods int32, mebibytes int64) {
			class.Spec.MaxPods = maxPods
			allocatable := choice(ctx, usualSize, "0", "spot").Type.Allocatable
			Expect([]int64{allocatable.Cpu().MilliValue(), allocatable.Memory().Value() >> 20}).To(Equal([]int64{3860, mebibytes}))
		},
		Entry("with the overlay's 250 pods", int32(0), int64(10959)),
		Entry("with 30 pods", int32(30), int64(14405)),
	)

	It("drifts a machine for an image only once another has got a newer one, and for a newer control plane", func(ctx context.Context) {
		claim := &v1.NodeClaim{Status: v1.NodeClaimStatus{ProviderID: launch(ctx)}}
		azure.Change(func(s *azsim.Settings) { s.Image = "AKSUbuntu-2404gen2containerd-202609.2.0" })
		Expect(p.Drifted(ctx, claim, class)).To(BeEmpty())
		launch(ctx)
		Eventually(func() (string, error) { return p.Drifted(ctx, claim, class) }).Should(Equal("ImageDrift"))
		azure.Change(func(s *azsim.Settings) { s.Version = "1.34.2" })
		Expect(p.refresh(ctx)).To(Succeed())
		Expect(p.Drifted(ctx, claim, class)).To(Equal("K8sVersionDrift"))
	})

	It("gives a regional machine the zone 0, and its disks no zone", func(ctx context.Context) {
		regional := choice(ctx, usualSize, "0", "on-demand")
		Expect(p.bodyFor("m", &v1.NodeClaim{}, &class.Spec, regional).Zones).To(BeEmpty())
		Expect(regional.Type.NodeLabels(&regional.Offering)).To(And(HaveKeyWithValue(corev1.LabelTopologyZone, "0"), HaveKeyWithValue(v1beta1.LabelDiskZone, "")))
	})
})

var _ = It("lets our tags replace a class's, whatever their case", func() {
	Expect(mergeTags(map[string]string{"a/b": "1", "Karpenter.sh/NodePool": "mine"}, map[string]string{tagPool: "general"})).To(Equal(map[string]string{"a_b": "1", tagPool: "general"}))
})

var _ = It("hashes a class as NodeClaims have stored it, without its tags and defaults", func() {
	Expect(hashOf(&v1beta1.AKSNodeClassSpec{})).To(Equal("f706aa96a6eac43e"))
	Expect(hashOf(&v1beta1.AKSNodeClassSpec{ImageFamily: "Ubuntu", OSDiskSizeGB: 128, Tags: map[string]string{"team": "shop"}})).To(Equal("f706aa96a6eac43e"))
})

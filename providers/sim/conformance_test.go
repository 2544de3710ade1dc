package sim

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	clocktesting "k8s.io/utils/clock/testing"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/conformance"
	"github.com/dovetail-autoscaler/dovetail/providers/sim/apis/v1alpha1"
)

var _ = conformance.Describe("The simulated provider", func() conformance.Cloud { return newFakeCloud() })

// fakeCloud is an API server in memory, whose calls can fail.
type fakeCloud struct {
	client.Client
	fault conformance.Fault
}

func newFakeCloud() *fakeCloud { return &fakeCloud{Client: fake.NewFakeClient()} }

var errAway = errors.New("the connection broke")

func (c *fakeCloud) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if c.fault == conformance.Outage {
		return errAway
	}
	return c.Client.Get(ctx, key, object, options...)
}

func (c *fakeCloud) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if c.fault == conformance.Outage {
		return errAway
	}
	return c.Client.List(ctx, list, options...)
}

func (c *fakeCloud) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return errors.Join(c.Client.Create(ctx, object, options...), lo.Ternary(c.fault == conformance.LostReplies, errAway, nil))
}

func (c *fakeCloud) SetFault(fault conformance.Fault) { c.fault = fault }
func (*fakeCloud) Labels() cloudprovider.Labels       { return Definition().Labels }
func (*fakeCloud) FinishTerminations(context.Context) {}

func (*fakeCloud) Class() cloudprovider.NodeClass {
	_, class := defaults()
	return class
}

func (c *fakeCloud) EditedClass() cloudprovider.NodeClass {
	class := c.Class().(*v1alpha1.SimNodeClass)
	class.Spec.Image = "new"
	return class
}

func (c *fakeCloud) Start(ctx context.Context, cluster string) cloudprovider.Provider {
	p := newProvider(cloud{kube: c, namespace: "cloud"}, cluster)
	Expect(p.readMarket(ctx)).To(Succeed())
	return p
}

func (c *fakeCloud) Machines(ctx context.Context) int {
	var stored corev1.ConfigMapList
	Expect(c.Client.List(ctx, &stored, client.HasLabels{labelCluster})).To(Succeed())
	return len(stored.Items)
}

func (c *fakeCloud) Taints(ctx context.Context, providerID string) []corev1.Taint {
	var node corev1.Node
	Expect(c.Client.Get(ctx, client.ObjectKey{Name: strings.TrimPrefix(providerID, idPrefix)}, &node)).To(Succeed())
	return node.Spec.Taints
}

func (c *fakeCloud) SellOut(ctx context.Context, choices ...cloudprovider.Choice) {
	c.setMarket(ctx, string(lo.Must(json.Marshal(lo.Map(choices, func(choice cloudprovider.Choice, _ int) rule {
		return rule{Selector: labels.FormatLabels(choice.Type.NodeLabels(&choice.Offering)), SoldOut: true}
	})))))
}

func (c *fakeCloud) Interrupt(ctx context.Context, providerID string) {
	var stored corev1.ConfigMap
	Expect(c.Get(ctx, client.ObjectKey{Namespace: "cloud", Name: strings.TrimPrefix(providerID, idPrefix)}, &stored)).To(Succeed())
	stored.Labels[labelRecalled] = "true"
	Expect(c.Update(ctx, &stored)).To(Succeed())
}

func (c *fakeCloud) setMarket(ctx context.Context, rules string) {
	market := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "cloud", Name: marketName}, Data: map[string]string{marketKey: rules}}
	Expect(client.IgnoreNotFound(c.Delete(ctx, market))).To(Succeed())
	Expect(c.Create(ctx, market)).To(Succeed())
}

var _ = Describe("The market", func() {
	var (
		c *fakeCloud
		p *provider
	)
	BeforeEach(func(ctx context.Context) {
		c = newFakeCloud()
		p = c.Start(ctx, "local").(*provider)
	})
	// offering returns the leased one in the attic.
	offering := func(ctx context.Context, name string) cloudprovider.Offering {
		t, _ := lo.Find(lo.Must(p.Catalog(ctx, c.Class())).InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == name })
		return t.Offerings[0]
	}

	It("changes the prices that a rule selects, by the last rule that does", func(ctx context.Context) {
		before := lo.Must(p.Catalog(ctx, c.Class())).Version
		c.setMarket(ctx, "\ufeff# Dear today.\r\n- {selector: sim.dovetail.sh/shape=pine, priceFactor: 3}\r\n- {selector: 'sim.dovetail.sh/cores>2', priceFactor: 0.5}\r\n")
		Expect(p.readMarket(ctx)).To(Succeed())
		Expect(offering(ctx, "pine-2").Price).To(BeNumerically("~", 0.18))
		Expect(offering(ctx, "pine-4").Price).To(BeNumerically("~", 0.06))
		Expect(offering(ctx, "oak-2").Price).To(BeNumerically("~", 0.11))
		Expect(p.Catalog(ctx, c.Class())).To(HaveField("Version", Not(Equal(before))))
	})

	It("keeps a sold-out offering unavailable for a while", func(ctx context.Context) {
		clock := clocktesting.NewFakeClock(time.Now())
		p.refused.Clock = clock
		p.avoid(scopeOf("pine-2/attic/leased"))
		Expect(offering(ctx, "pine-2").Unavailable).To(BeTrue())
		clock.Step(shortageTTL)
		Expect(offering(ctx, "pine-2").Unavailable).To(BeFalse())
	})

	DescribeTable("keeps its prices, and names the fault, when a rule has",
		func(ctx context.Context, rules, fault string) {
			c.setMarket(ctx, rules)
			Expect(p.readMarket(ctx)).To(MatchError(And(ContainSubstring("cloud/sim-market"), ContainSubstring(fault))))
			Expect(offering(ctx, "pine-2").Price).To(BeNumerically("~", 0.06))
		},
		Entry("an unknown field", "[{price: 2}]", `unknown field "price"`),
		Entry("a malformed selector", "[{}, {selector: 'a in b'}]", "rules[1].selector"),
		Entry("a factor of zero", "[{priceFactor: 0}]", "rules[0].priceFactor"),
	)
})

var _ = It("drifts a machine whose class now takes another number of pods", func(ctx context.Context) {
	c, claim := newFakeCloud(), &v1.NodeClaim{}
	claim.Status.Capacity = listPrices(30).InstanceTypes[0].Capacity
	Expect(c.Start(ctx, "local").Drifted(ctx, claim, c.Class())).To(Equal("MaxPodsDrifted"))
})

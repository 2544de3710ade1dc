package model_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
)

var _ = Describe("NodeOverlays", func() {
	overlay := func(name, spec string, requirements ...string) runtime.Object {
		return plantest.Decode[v1alpha1.NodeOverlay](fmt.Sprintf("{metadata: {name: %s}, spec: {%s, %s}}", name, spec, plantest.Requiring(requirements...)))
	}
	// stateWith sells an m4 at $1 that ranks at $0.50.
	stateWith := func(allotment *cloudprovider.Allotment, overlays ...runtime.Object) *model.State {
		catalog := plantest.Changed(func(_ *cloudprovider.InstanceType, o *cloudprovider.Offering) {
			o.Price, o.RankPrice, o.Allotment = 1, 0.5, allotment
		})
		return plantest.Given(plantest.AnyPool()).Plus(overlays...).Selling(catalog).State()
	}
	m4 := func(state *model.State) *cloudprovider.InstanceType {
		typ, _ := lo.Find(state.Snapshot(time.Time{}).Pools[0].Catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == "m4" })
		return typ
	}

	DescribeTable("set an offering's price and rank",
		func(price, rank float64, overlays ...runtime.Object) {
			o := m4(stateWith(nil, overlays...)).Offerings[0]
			Expect([]float64{o.Price, o.Rank()}).To(HaveExactElements(BeNumerically("~", price), BeNumerically("~", rank)))
		},
		Entry("to a stated price, which ends the provider's guess", 0.3, 0.3, overlay("a", `price: "0.3"`)),
		Entry("by a percentage", 0.8, 0.4, overlay("a", `priceAdjustment: "-20%"`)),
		Entry("by an amount", 1.1, 0.55, overlay("a", `priceAdjustment: "+0.1"`)),
		Entry("to no less than 0", 0.0, 0.0, overlay("a", `priceAdjustment: "-5"`)),
		Entry("by the heaviest alone", 0.5, 0.25, overlay("a", `priceAdjustment: "-50%", weight: 2`), overlay("b", `priceAdjustment: "-10%"`)),
		Entry("by the pool's labels", 2.0, 2.0, overlay("a", `price: "2"`, plantest.Is(v1.LabelNodePool, "In", "default"))),
		Entry("only in the zones that they select", 1.0, 0.5, overlay("a", `price: "2"`, plantest.Is(corev1.LabelTopologyZone, "In", "b"))),
	)

	It("leave a reservation ranked below its stated price", func() {
		Expect(m4(stateWith(&cloudprovider.Allotment{}, overlay("a", `price: "2"`))).Offerings[0].Rank()).To(Equal(1.0))
	})

	It("add resources, each from the heaviest that names it, and take huge pages out of memory", func() {
		typ := m4(stateWith(nil, overlay("a", "capacity: {a.test/fuse: 2}, weight: 2"), overlay("b", "capacity: {a.test/fuse: 1, hugepages-2Mi: 1Gi}")))
		Expect(model.ResourcesOf(typ.Allocatable)).To(Equal(model.Resources{"cpu": 4000, "memory": 15 << 30, "pods": 110, "a.test/fuse": 2, "hugepages-2Mi": 1 << 30}))
	})

	It("are refused if they are malformed, or set what another of their weight does", func() {
		state := stateWith(nil, overlay("a", `price: "1"`), overlay("b", `price: "2"`), overlay("c", `capacity: {"no name": 1}`))
		Expect(lo.Map(state.Overlays(), func(o *model.Overlay, _ int) string { return o.Name + " " + o.Refusal })).
			To(HaveExactElements("c "+model.OverlayInvalid, "b ", "a "+model.OverlayConflict))
	})

	It("give the same catalogue to each snapshot until one of them changes", func() {
		state := stateWith(nil, overlay("a", `price: "2"`))
		first := m4(state)
		Expect(m4(state)).To(BeIdenticalTo(first))
		state.Set(overlay("a", `price: "3"`))
		Expect([]float64{first.Offerings[0].Price, m4(state).Offerings[0].Price}).To(HaveExactElements(2.0, 3.0))
	})
})

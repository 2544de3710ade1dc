package conformance

import (
	"context"
	"errors"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

var launchRules = []rule{
	{"launches only what the claim may have", func(ctx context.Context, w *world) {
		c := w.newClaim()
		c.choices = w.choices[1:]
		expectBoughtAs(c.launch(ctx, w.provider), c.choices[0])
		Expect(w.Machines(ctx)).To(Equal(1))
	}},
	{"returns every label and the resources of what it launched", func(ctx context.Context, w *world) {
		c := w.newClaim()
		c.choices = w.choices[:1]
		instance, choice := c.launch(ctx, w.provider), c.choices[0]
		for key, value := range choice.Type.NodeLabels(&choice.Offering) {
			Expect(instance.Labels).To(HaveKeyWithValue(key, value))
		}
		Expect(instance.Capacity).To(BeComparableTo(choice.Type.Capacity))
		Expect(instance.Allocatable).To(BeComparableTo(choice.Type.Allocatable))
	}},
	{"has the node join with the claim's taints and the unregistered taint", func(ctx context.Context, w *world) {
		c := w.newClaim()
		taints := w.Taints(ctx, c.launch(ctx, w.provider).ProviderID)
		Expect(taints).To(ContainElements(c.Spec.Taints[0], c.Spec.StartupTaints[0]))
		Expect(taints).To(ContainElement(And(HaveField("Key", v1.TaintKeyUnregistered), HaveField("Effect", corev1.TaintEffectNoExecute))))
	}},
	{"changes neither the claim nor the class", func(ctx context.Context, w *world) {
		c := w.newClaim()
		claim, class := c.DeepCopy(), w.class.DeepCopyObject()
		c.launch(ctx, w.provider)
		Expect(c.NodeClaim).To(BeComparableTo(claim))
		Expect(equality.Semantic.DeepEqual(w.class, class)).To(BeTrue(), "the class was changed")
	}},
	{"records a launch before it asks the cloud", func(ctx context.Context, w *world) {
		c := w.newClaim()
		var machines []int
		c.beforeRecord = func() error {
			machines = append(machines, w.Machines(ctx))
			return nil
		}
		c.launch(ctx, w.provider)
		Expect(machines).To(HaveEach(0), "the machines that existed at each call of Record")
	}},
	{"starts nothing if the launch cannot be recorded", func(ctx context.Context, w *world) {
		c := w.newClaim()
		c.beforeRecord = func() error { return errors.New("the API server is away") }
		Expect(c.try(ctx, w.provider)).Error().To(HaveOccurred())
		Expect(w.Machines(ctx)).To(BeZero())
	}},
	{"returns the same instance when a launch is repeated, across a restart too", func(ctx context.Context, w *world) {
		c := w.newClaim()
		first := c.launch(ctx, w.provider).ProviderID
		Expect(c.launch(ctx, w.provider).ProviderID).To(Equal(first))
		w.restart(ctx)
		Expect(c.launch(ctx, w.provider).ProviderID).To(Equal(first))
		Expect(w.Machines(ctx)).To(Equal(1))
	}},
	{"finds the instance of a recorded launch when no choice is left", func(ctx context.Context, w *world) {
		c := w.newClaim()
		first := c.launch(ctx, w.provider).ProviderID
		w.restart(ctx)
		c.choices = nil
		Expect(c.launch(ctx, w.provider).ProviderID).To(Equal(first))
	}},
	{"does not deny an instance when the cloud's reply is lost", func(ctx context.Context, w *world) {
		w.SetFault(LostReplies)
		_, err := w.newClaim().try(ctx, w.provider)
		Expect(deniesInstance(err)).To(BeFalse(), "the controller would abandon a machine that runs: %v", err)
	}},
	{"adopts the instance of a launch whose reply was lost", func(ctx context.Context, w *world) {
		c := w.newClaim()
		w.SetFault(LostReplies)
		_, _ = c.try(ctx, w.provider)
		w.SetFault(NoFault)
		Expect(w.Machines(ctx)).To(Equal(1))
		w.restart(ctx)
		Expect(c.launch(ctx, w.provider).ProviderID).To(BeElementOf(w.listed(ctx)))
		Expect(w.Machines(ctx)).To(Equal(1))
	}},
	{"gives claims that launch together an instance each", func(ctx context.Context, w *world) {
		const together = 12
		results := parallel.Map(lo.Times(together, func(int) *claim { return w.newClaim() }), func(c *claim, _ int) lo.Tuple2[*cloudprovider.Instance, error] {
			return lo.T2(c.try(ctx, w.provider))
		})
		instances, errs := lo.Unzip2(results)
		Expect(errors.Join(errs...)).To(Succeed())
		Expect(lo.UniqMap(instances, func(i *cloudprovider.Instance, _ int) string { return i.ProviderID })).To(HaveLen(together))
		Expect(w.Machines(ctx)).To(Equal(together))
	}},
	{"takes the next choice when the best is sold out", func(ctx context.Context, w *world) {
		w.SellOut(ctx, w.choices[0])
		expectBoughtAs(w.newClaim().launch(ctx, w.provider), w.choices[1])
		Expect(w.Machines(ctx)).To(Equal(1))
	}},
	{"reports insufficient capacity when every choice is sold out", func(ctx context.Context, w *world) {
		w.SellOut(ctx, w.choices...)
		_, err := w.newClaim().try(ctx, w.provider)
		Expect(errors.As(err, new(*cloudprovider.InsufficientCapacityError))).To(BeTrue(), "the error is %v", err)
		Expect(w.Machines(ctx)).To(BeZero())
	}},
}

func expectBoughtAs(instance *cloudprovider.Instance, choice cloudprovider.Choice) {
	ExpectWithOffset(1, instance).To(HaveField("Labels", And(
		HaveKeyWithValue(corev1.LabelInstanceTypeStable, choice.Type.Name),
		HaveKeyWithValue(corev1.LabelTopologyZone, choice.Offering.Zone),
		HaveKeyWithValue(v1.LabelCapacityType, choice.Offering.CapacityType))))
}

package conformance

import (
	"context"
	"errors"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

var instanceRules = []rule{
	{"describes an instance after a restart", func(ctx context.Context, w *world) {
		c := w.newClaim()
		c.choices = w.choices[:1]
		id := c.launch(ctx, w.provider).ProviderID
		w.restart(ctx)
		instance, err := w.provider.Get(ctx, id)
		Expect(err).NotTo(HaveOccurred())
		expectBoughtAs(instance, c.choices[0])
		Expect(instance).To(And(HaveField("ProviderID", id), HaveField("Terminating", false)))
	}},
	{"lists an instance with the ID and time of its launch", func(ctx context.Context, w *world) {
		c := w.newClaim()
		c.launch(ctx, w.provider)
		Expect(c.recorded()).To(HaveField("ID", Not(BeEmpty())))
		w.restart(ctx)
		// Without either, garbage collection would end an instance before its NodeClaim could name it.
		Expect(w.provider.List(ctx)).To(ConsistOf(And(HaveField("LaunchID", c.recorded().ID), HaveField("LaunchTime", Not(BeZero())))))
	}},
	{"lists all of the cluster's instances", func(ctx context.Context, w *world) {
		Expect(w.listed(ctx)).To(BeEmpty())
		ids := []string{w.launch(ctx), w.launch(ctx), w.launch(ctx)}
		w.restart(ctx)
		Expect(w.listed(ctx)).To(ConsistOf(ids))
	}},
	{"lists no instance of another cluster", func(ctx context.Context, w *world) {
		ours := w.launch(ctx)
		w.newClaim().launch(ctx, w.Start(ctx, neighbor))
		Expect(w.listed(ctx)).To(ConsistOf(ours))
	}},
	{"fails to list in an outage, rather than list too few", func(ctx context.Context, w *world) {
		w.launch(ctx)
		w.restart(ctx)
		w.SetFault(Outage)
		_, err := w.provider.List(ctx)
		Expect(err).To(HaveOccurred())
	}},
	{"does not take an outage for an instance's end", func(ctx context.Context, w *world) {
		id := w.launch(ctx)
		w.restart(ctx)
		w.SetFault(Outage)
		_, err := w.provider.Get(ctx, id)
		Expect(err).To(anotherError())
		Expect(w.provider.Delete(ctx, id)).To(anotherError())
	}},
	{"ends the instance that it is asked to, and no other", func(ctx context.Context, w *world) {
		ended, kept := w.launch(ctx), w.launch(ctx)
		terminate(ctx, w, ended)
		Expect(w.Machines(ctx)).To(Equal(1))
		Expect(w.provider.Get(ctx, kept)).To(HaveField("Terminating", false))
	}},
	{"reports an instance until it has finished terminating", func(ctx context.Context, w *world) {
		id := w.launch(ctx)
		first, second := w.provider.Delete(ctx, id), w.provider.Delete(ctx, id)
		if w.Machines(ctx) == 0 {
			return // In this cloud, machines end at once.
		}
		Expect(errors.Join(first, second)).To(Succeed(), "the controller would let go of a machine that still runs")
		Expect(w.provider.Get(ctx, id)).To(HaveField("Terminating", true))
		Expect(w.listed(ctx)).To(ConsistOf(id))
	}},
	{"reports an instance that has ended as not found", func(ctx context.Context, w *world) {
		id := w.launch(ctx)
		terminate(ctx, w, id)
		Expect(w.provider.Delete(ctx, id)).To(MatchError(cloudprovider.ErrNotFound))
		_, err := w.provider.Get(ctx, id)
		Expect(err).To(MatchError(cloudprovider.ErrNotFound))
		Expect(w.listed(ctx)).To(BeEmpty())
	}},
	{"ends no instance of another cluster", func(ctx context.Context, w *world) {
		theirs := w.newClaim().launch(ctx, w.Start(ctx, neighbor))
		_ = w.provider.Delete(ctx, theirs.ProviderID)
		w.FinishTerminations(ctx)
		Expect(w.Machines(ctx)).To(Equal(1))
	}},
	{"finds no drift in a claim that it has just launched, across a restart too", func(ctx context.Context, w *world) {
		claim := w.launchedClaim(ctx)
		Expect(w.provider.Drifted(ctx, claim, w.class)).To(BeEmpty())
		w.restart(ctx)
		Expect(w.provider.Drifted(ctx, claim, w.class)).To(BeEmpty())
	}},
	{"gives a CamelCase reason for drift when the class is edited", func(ctx context.Context, w *world) {
		Expect(w.provider.Drifted(ctx, w.launchedClaim(ctx), w.EditedClass())).To(MatchRegexp(`^[A-Z][A-Za-z0-9]*$`))
	}},
}

func anotherError() types.GomegaMatcher {
	return And(HaveOccurred(), Not(MatchError(cloudprovider.ErrNotFound)))
}

func terminate(ctx context.Context, w *world, providerID string) {
	ExpectWithOffset(1, w.provider.Delete(ctx, providerID)).To(Or(Succeed(), MatchError(cloudprovider.ErrNotFound)))
	w.FinishTerminations(ctx)
}

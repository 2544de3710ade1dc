// Package conformance tests a provider against the contract of package cloudprovider. It needs
// no cluster. In a Ginkgo suite of the provider's:
//
//	var _ = conformance.Describe("The mycloud provider", func() conformance.Cloud { return newFakeCloud() })
//
// Each spec gets a new [Cloud], calls the provider as the controller would, and compares its
// answers with what really happened in the cloud. A later release may add specs.
package conformance

import (
	"context"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// Cloud is an empty, fake or simulated account, and the means to run a provider against it.
// Its methods fail the spec if they cannot do their work.
type Cloud interface {
	// Labels returns those of the provider's definition.
	Labels() cloudprovider.Labels
	// Class returns a Ready class that can launch at least two instance types.
	Class() cloudprovider.NodeClass
	// EditedClass returns that class after an edit that drifts its instances.
	EditedClass() cloudprovider.NodeClass

	// Start returns the provider of the named cluster, as in a new process: it shares no memory
	// with those returned before.
	Start(ctx context.Context, cluster string) cloudprovider.Provider

	// Machines counts those, of any cluster, that have not finished terminating.
	Machines(ctx context.Context) int
	// Taints returns those that the machine's node would join with.
	Taints(ctx context.Context, providerID string) []corev1.Taint

	// SellOut makes the cloud refuse the choices from now on, without telling any provider.
	SellOut(ctx context.Context, choices ...cloudprovider.Choice)
	// FinishTerminations ends the machines that have been asked to end. A cloud in which they
	// end at once does nothing.
	FinishTerminations(ctx context.Context)
	// SetFault replaces the fault that the cloud suffers from.
	SetFault(fault Fault)
}

// InterruptingCloud is the [Cloud] of a provider that is a [cloudprovider.Interrupter]. The specs of
// interruptions are skipped for other providers.
type InterruptingCloud interface {
	// Interrupt has the cloud announce that it will take the machine back, and leave it running.
	// The notice must come again, within seconds, until it has been acknowledged.
	Interrupt(ctx context.Context, providerID string)
}

// Fault is a way in which a cloud fails.
type Fault int

const (
	// NoFault is a cloud in good health.
	NoFault Fault = iota
	// LostReplies makes each call that starts a machine do so, and then fail as if the connection had broken.
	LostReplies
	// Outage makes every call about machines fail without effect.
	Outage
)

// rule is one clause of the contract.
type rule struct {
	name  string
	check func(ctx context.Context, w *world)
}

func rules() []rule {
	return slices.Concat(catalogRules, launchRules, instanceRules, interruptionRules)
}

// Describe registers the specs under the text. Like ginkgo.Describe, it returns a value so that
// it can be called at the top level of a file.
func Describe(text string, newCloud func() Cloud) bool {
	return ginkgo.Describe(text, ginkgo.Label("conformance"), func() {
		for _, r := range rules() {
			ginkgo.It(r.name, ginkgo.SpecTimeout(2*time.Minute), func(ctx context.Context) {
				r.check(ctx, newWorld(ctx, newCloud()))
			})
		}
	})
}

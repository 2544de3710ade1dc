package provider

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/conformance"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

var (
	_ = conformance.Describe("Where AKS names the VM", func() conformance.Cloud {
		return &account{Azure: simulate(azsim.Settings{DeleteTime: time.Hour, LateShortages: true})}
	})
	_ = conformance.Describe("Where AKS names only the node", func() conformance.Cloud {
		return &account{Azure: simulate(azsim.Settings{DeleteTime: time.Hour, NoResourceID: true, TaintsSpot: true})}
	})
)

type account struct {
	*azsim.Azure
	interrupted string
}

func (*account) Labels() cloudprovider.Labels   { return sizes.Labels() }
func (*account) Class() cloudprovider.NodeClass { return lo.T2(defaults()).B }

func (a *account) EditedClass() cloudprovider.NodeClass {
	class := a.Class()
	specOf(class).ImageFamily = "AzureLinux"
	return class
}

func (a *account) Start(ctx context.Context, cluster string) cloudprovider.Provider {
	p := start(ctx, a.Azure, cluster)
	p.nodes = func(context.Context) ([]corev1.Node, error) {
		return lo.Map(a.Nodes(), func(node corev1.Node, _ int) corev1.Node {
			node.Status.Conditions = []corev1.NodeCondition{{Type: "VMEventScheduled", Status: corev1.ConditionTrue, Message: lo.Ternary(node.Spec.ProviderID == a.interrupted, "Preempt", "Freeze")}}
			return node
		}), nil
	}
	return p
}

// Machines leaves out those that a shortage has left without a VM.
func (a *account) Machines(context.Context) int { return a.VMs() }

func (a *account) Taints(_ context.Context, providerID string) []corev1.Taint {
	node, _ := lo.Find(a.Nodes(), func(node corev1.Node) bool { return node.Spec.ProviderID == providerID })
	return node.Spec.Taints
}

func (a *account) SellOut(_ context.Context, choices ...cloudprovider.Choice) {
	a.Change(func(s *azsim.Settings) {
		s.Shortage = func(size, zone string, spot bool) *azsim.Error {
			return lo.Ternary(lo.SomeBy(choices, func(c cloudprovider.Choice) bool {
				return c.Type.Name == size && c.Offering.Zone == zone && spot == (c.Offering.CapacityType == v1.CapacityTypeSpot)
			}), &azsim.Error{Code: "ZonalAllocationFailed"}, nil)
		}
	})
}

func (a *account) FinishTerminations(context.Context) {
	a.FinishDeletions()
	time.Sleep(listExpiry)
}

func (a *account) SetFault(fault conformance.Fault) {
	a.Change(func(s *azsim.Settings) {
		s.Outage, s.LostReplies = fault == conformance.Outage, fault == conformance.LostReplies
	})
}

func (a *account) Interrupt(_ context.Context, providerID string) { a.interrupted = providerID }

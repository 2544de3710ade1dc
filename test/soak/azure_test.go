package soak_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

// azureNotice is how long after its condition was set Azure evicts a spot VM.
const azureNotice = 30 * time.Second

var azure = provider{
	program: "./providers/azure/cmd/dovetail-azure",
	zones:   []string{azsim.Region + "-1", azsim.Region + "-2", azsim.Region + "-3"},
	class: func(name string) *unstructured.Unstructured {
		return decode(`{"apiVersion": "karpenter.azure.com/v1beta1", "kind": "AKSNodeClass", "metadata": {"name": %q}, "spec": {"maxPods": 30}}`, name)
	},
	sizes: `{key: karpenter.azure.com/sku-series, operator: In, values: [Ds_v5, Das_v5, Es_v5, Eas_v5, Fs_v2]}, {key: karpenter.azure.com/sku-cpu, operator: Lt, values: ["9"]}`,
	start: func(ctx context.Context, options local.Options) (*local.Cluster, cloud, error) {
		// The seed's bits settle what Azure's sources disagree on, so that four seeds in a row meet each combination.
		options.Azure = &azsim.Settings{
			CreateTime: time.Second, DeleteTime: time.Second, ListLag: time.Second, Limit: documentedLimit(),
			LateShortages: options.Seed&1 != 0, NoResourceID: options.Seed&2 != 0,
		}
		cluster, err := local.Start(ctx, options)
		return cluster, aks{cluster}, err
	},
}

func documentedLimit() *rate.Limiter {
	return rate.NewLimiter(rate.Every(scale.Apply(time.Second)), 60)
}

type aks struct{ *local.Cluster }

func (aks) flags() []string { return nil }

func (c aks) instances() []observer.Instance {
	return lo.Map(c.Azure.Ledger(), func(vm azsim.VM, _ int) observer.Instance {
		return observer.Instance{
			ID: vm.Node.Name, ProviderID: vm.Node.Spec.ProviderID, NodeName: vm.Node.Name, Zone: vm.Node.Labels[corev1.LabelTopologyZone], Spot: vm.Spot,
			VCPUs: int(vm.Node.Status.Capacity.Cpu().Value()), Price: vm.Price, Tags: vm.Tags, Launched: vm.Created, Ended: !vm.Live,
		}
	})
}

func (c aks) launchForeigners() {
	for i, tags := range []map[string]string{{}, {"karpenter.sh_nodepool": "general"}, {"karpenter.azure.com_cluster": "demo-2", "karpenter.sh_nodepool": "general"}} {
		c.Azure.AddForeign(local.Subscription, local.ClusterName, fmt.Sprint("foreign", i), lo.Assign(tags, map[string]string{foreignTag: "true"}))
	}
}

func (c aks) beforeTerminating(notice func(id string)) {
	c.Azure.Change(func(s *azsim.Settings) { s.BeforeDeleting = notice })
}

func (c aks) launchCalls() int  { return c.Azure.Calls("create") }
func (c aks) reclaim(m machine) { c.Azure.Evict(m.ProviderID) }
func (c aks) strand(n int)      { c.Azure.Strand(n) }

func (c aks) litter() []string {
	machines := c.Azure.Nodes()
	live := lo.FilterMap(c.instances(), func(i observer.Instance, _ int) (string, bool) { return i.NodeName, !i.Ended })
	return lo.FilterMap(machines, func(node corev1.Node, _ int) (string, bool) {
		return "machine " + node.Name + " has no VM", !lo.Contains(live, node.Name)
	})
}

// trouble has set called with true now, and with false by mend.
func (c aks) trouble(set func(s *azsim.Settings, on bool)) (mend func()) {
	c.Azure.Change(func(s *azsim.Settings) { set(s, true) })
	return func() { c.Azure.Change(func(s *azsim.Settings) { set(s, false) }) }
}

func (c aks) holdLaunchReplies() (release func()) {
	hold := make(chan struct{})
	c.Azure.Change(func(s *azsim.Settings) { s.HoldCreations = hold })
	return func() { close(hold) }
}

func (c aks) throttle() (mend func()) {
	return c.trouble(func(s *azsim.Settings, on bool) { s.Limit = lo.Ternary(on, rate.NewLimiter(0.2, 1), documentedLimit()) })
}

func (c aks) fail() (mend func()) {
	return c.trouble(func(s *azsim.Settings, on bool) { s.Outage = on })
}

func (c aks) loseReplies() (mend func()) {
	return c.trouble(func(s *azsim.Settings, on bool) {
		s.LostReplies, s.ListLag = on, lo.Ternary(on, 8*time.Second, time.Second)
	})
}

func (c aks) emptyLists() (mend func()) {
	return c.trouble(func(s *azsim.Settings, on bool) { s.ListLag = lo.Ternary(on, 24*time.Hour, time.Second) })
}

func (c aks) breakLists() (mend func()) {
	return c.trouble(func(s *azsim.Settings, on bool) { s.FailingPage = lo.Ternary(on, 1, 0) })
}

func (c aks) sellOut(soldOut string) (restock func()) {
	return c.trouble(func(s *azsim.Settings, on bool) {
		s.Shortage = func(_, zone string, _ bool) *azsim.Error {
			return lo.Ternary(on && zone == soldOut, &azsim.Error{Code: "ZonalAllocationFailed", Message: "Allocation failed."}, nil)
		}
	})
}

// warn plays AKS's agent on the node, so a VM that has not joined gives no warning.
func (c aks) warn(ctx context.Context, m machine) {
	if m.Node == nil {
		return
	}
	since := time.Now().Add(notice - azureNotice).UTC().Format(time.RFC3339)
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "PreemptionScheduled", "status": "True", "lastTransitionTime": %q}]}}`, since)
	Eventually(ctx, func() error {
		return client.IgnoreNotFound(c.Client.Status().Patch(ctx, m.Node.DeepCopy(), client.RawPatch(types.StrategicMergePatchType, patch)))
	}, time.Minute, 500*time.Millisecond).Should(Succeed())
}

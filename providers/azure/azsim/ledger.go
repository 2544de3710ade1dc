package azsim

import (
	"time"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// VM is one that was started, or is starting, for a machine.
type VM struct {
	// Node is as it would register, and must not be changed.
	Node *corev1.Node
	Spot bool
	// Price is in dollars an hour, without the disk.
	Price   float64
	Tags    map[string]string
	Created time.Time
	// Live is false once it has been evicted, or its deletion asked for.
	Live bool
}

// Ledger returns every VM there has been, oldest first. A machine that met a shortage had none.
func (a *Azure) Ledger() []VM {
	a.mu.Lock()
	defer a.mu.Unlock()
	return lo.Map(a.started, func(m *machine, _ int) VM {
		facts := m.Properties
		price, spot := allPrices[*facts.Hardware.VMSize], facts.Priority != nil
		return VM{
			Node: m.node, Spot: spot, Price: lo.Ternary(spot, price.Spot, price.OnDemand), Created: m.created,
			Tags: lo.MapValues(facts.Tags, func(value *string, _ string) string { return *value }),
			Live: !m.is("Deleting") && lo.FromPtr(facts.Status.VMState) != armaks.VMStateDeleted,
		}
	})
}

// AddForeign puts a machine that someone else made an hour ago into the cluster's pool. Its node never registers.
func (a *Azure) AddForeign(subscription, cluster, name string, tags map[string]string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	m := &machine{cluster: cluster, created: time.Now().Add(-time.Hour)}
	m.Name, m.Properties = &name, &armaks.MachineProperties{
		Hardware: &armaks.MachineHardwareProfile{VMSize: new("Standard_D2s_v5")}, ProvisioningState: new("Succeeded"),
		Status: &armaks.MachineStatus{CreationTimestamp: &m.created, VMState: new(armaks.VMStateRunning)},
		Tags:   lo.MapValues(tags, func(value, _ string) *string { return &value }),
	}
	m.node, _ = a.nodeOf(name, subscription, m.Machine)
	m.Properties.ResourceID = new(vmID(subscription, NodeResourceGroup, m.node.Name))
	a.machines, a.started = append(a.machines, m), append(a.started, m)
}

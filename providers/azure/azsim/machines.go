package azsim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

const maxName, pageSize = 34, 50

type machine struct {
	armaks.Machine
	cluster string
	node    *corev1.Node
	created time.Time
}

func (m *machine) is(state string) bool { return *m.Properties.ProvisioningState == state }

func (a *Azure) inPool(r *http.Request) []*machine {
	return lo.Filter(a.machines, func(m *machine, _ int) bool { return m.cluster == r.PathValue("cluster") })
}

func (a *Azure) named(r *http.Request) (*machine, bool) {
	return lo.Find(a.inPool(r), func(m *machine) bool { return *m.Name == r.PathValue("name") })
}

// after does something once the time has passed, and before this call is answered if there is none to pass.
func (a *Azure) after(wait time.Duration, do func()) {
	if wait == 0 {
		do()
		return
	}
	time.AfterFunc(wait, func() { a.Change(func(*Settings) { do() }) })
}

func (a *Azure) create(r *http.Request) reply {
	m, name := &machine{cluster: r.PathValue("cluster"), created: time.Now()}, r.PathValue("name")
	if err := json.NewDecoder(r.Body).Decode(&m.Machine); err != nil || len(name) > maxName || lo.FromPtr(m.Properties).Hardware == nil {
		return refuse(http.StatusBadRequest, Error{"InvalidParameter", "The machine's name or body is invalid."})
	}
	facts := m.Properties
	if a.settings.Unregistered {
		return refuse(http.StatusBadRequest, Error{"PreviewFeatureNotRegistered", "Preview feature Microsoft.ContainerService/PutMachinePreview not registered."})
	}
	// A reply names no priority but spot.
	spot := lo.FromPtr(facts.Priority) == armaks.ScaleSetPrioritySpot
	facts.Priority = lo.Ternary(spot, facts.Priority, nil)
	if old, found := a.named(r); found {
		if !reflect.DeepEqual(lo.T3(old.Zones, old.Properties.Hardware.VMSize, old.Properties.Priority), lo.T3(m.Zones, facts.Hardware.VMSize, facts.Priority)) {
			return refuse(http.StatusBadRequest, Error{"PropertyChangeNotAllowed", "The size, zone and priority of a machine cannot change."})
		}
		return a.accepted(old)
	}
	node, refusal := a.nodeOf(name, r.PathValue("subscription"), m.Machine)
	if refusal != nil {
		return refuse(http.StatusBadRequest, *refusal)
	}
	refusal = a.overQuota(m.Machine)
	if refusal == nil && a.settings.Shortage != nil {
		refusal = a.settings.Shortage(*facts.Hardware.VMSize, node.Labels[corev1.LabelTopologyZone], spot)
	}
	if refusal != nil && !a.settings.LateShortages {
		return refuse(http.StatusConflict, *refusal)
	}
	m.Name, m.ID, m.node = &name, new(r.URL.Path), node
	facts.ProvisioningState, facts.Status, facts.Kubernetes = new("Creating"), &armaks.MachineStatus{}, new(lo.FromPtr(facts.Kubernetes))
	facts.NodeImageVersion = new(lo.CoalesceOrEmpty(a.settings.Image, "AKSUbuntu-2404gen2containerd-202608.20.0"))
	if a.settings.NoResourceID {
		facts.Kubernetes.NodeName = &node.Name
	}
	a.machines = append(a.machines, m)
	if refusal == nil {
		a.started = append(a.started, m)
	}
	out := a.accepted(m)
	a.after(a.settings.CreateTime, func() { a.finishCreating(m, r.PathValue("subscription"), refusal) })
	return out
}

func (a *Azure) accepted(m *machine) reply {
	return lo.Ternary(a.settings.LostReplies, refuse(http.StatusGatewayTimeout, Error{"GatewayTimeout", "No response came in time."}), answer(http.StatusOK, m.Machine))
}

func (a *Azure) finishCreating(m *machine, subscription string, refusal *Error) {
	facts := m.Properties
	facts.Status.CreationTimestamp = &m.created
	switch {
	case !m.is("Creating"):
	case facts.Status.VMState != nil:
		// It was evicted as it started.
		facts.ProvisioningState = new("Failed")
	case refusal != nil:
		facts.ProvisioningState = new("Failed")
		facts.Status.ProvisioningError = &armaks.ErrorDetail{Code: new("VMCreateFailed"), Details: []*armaks.ErrorDetail{{Code: &refusal.Code, Message: &refusal.Message}}}
	default:
		facts.ProvisioningState, facts.Status.VMState, facts.Kubernetes.NodeName = new("Succeeded"), new(armaks.VMStateRunning), &m.node.Name
		facts.ResourceID = lo.Ternary(a.settings.NoResourceID, nil, new(vmID(subscription, NodeResourceGroup, m.node.Name)))
		if a.settings.Boot != nil {
			a.settings.Boot(m.node.DeepCopy())
		}
	}
}

func (a *Azure) get(r *http.Request) reply {
	if m, found := a.named(r); found {
		return answer(http.StatusOK, m.Machine)
	}
	return answer(http.StatusNotFound, Error{"NotFound", "Could not find the machine."})
}

// list pages by position, so that a deletion between two pages skips a machine. It ends with an empty page.
func (a *Azure) list(r *http.Request) reply {
	page, _ := strconv.Atoi(r.FormValue("page"))
	if page > 0 && page == a.settings.FailingPage {
		return refuse(http.StatusInternalServerError, Error{"InternalServerError", "Try again later."})
	}
	shown := lo.FilterMap(a.inPool(r), func(m *machine, _ int) (*armaks.Machine, bool) {
		return &m.Machine, time.Since(m.created) >= a.settings.ListLag
	})
	result := armaks.MachineListResult{Value: lo.NthOrEmpty(lo.Chunk(shown, pageSize), page)}
	if len(result.Value) > 0 {
		result.NextLink = new(fmt.Sprint(origin(r), r.URL.Path, "?page=", page+1))
	}
	return answer(http.StatusOK, result)
}

// toDelete returns the machines that a deletion names, and leaves its body to be read again.
func (a *Azure) toDelete(r *http.Request) []*machine {
	var body armaks.AgentPoolDeleteMachinesParameter
	text, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(text))
	if json.Unmarshal(text, &body) != nil {
		return nil
	}
	return lo.Filter(a.inPool(r), func(m *machine, _ int) bool { return slices.Contains(lo.FromSlicePtr(body.MachineNames), *m.Name) })
}

func (a *Azure) announceDeletions(r *http.Request) {
	a.mu.Lock()
	notice, named := a.settings.BeforeDeleting, a.toDelete(r)
	a.mu.Unlock()
	if notice != nil {
		lo.ForEach(named, func(m *machine, _ int) { notice(m.node.Name) })
	}
}

func (a *Azure) delete(r *http.Request) reply {
	ending := a.toDelete(r)
	if len(ending) == 0 {
		return answer(http.StatusBadRequest, Error{"InvalidParameter", "Cannot find any valid machines to delete."})
	}
	for _, m := range ending {
		m.Properties.ProvisioningState = new("Deleting")
		a.after(a.settings.DeleteTime, func() { a.remove(m) })
	}
	return reply{status: http.StatusAccepted}
}

func (a *Azure) remove(m *machine) {
	a.machines = lo.Without(a.machines, m)
	a.halt(m)
}

func (a *Azure) halt(m *machine) {
	if a.settings.Halt != nil {
		a.settings.Halt(m.node.Name)
	}
}

// FinishDeletions ends at once the machines that are Deleting.
func (a *Azure) FinishDeletions() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range a.machines {
		if m.is("Deleting") {
			a.remove(m)
		}
	}
}

// Evict ends the VM of that provider ID, and leaves its machine.
func (a *Azure) Evict(providerID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range a.machines {
		if m.node.Spec.ProviderID == providerID {
			m.Properties.Status.VMState = new(armaks.VMStateDeleted)
			a.halt(m)
		}
	}
}

// Nodes returns the node that each machine of any cluster has or would have, be it failed or Deleting.
func (a *Azure) Nodes() []corev1.Node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return lo.Map(a.machines, func(m *machine, _ int) corev1.Node { return *m.node.DeepCopy() })
}

// Fail has an update of every machine fail, after which its reply says nothing of its VM.
func (a *Azure) Fail() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range a.machines {
		m.Properties.ProvisioningState, m.Properties.Status = new("Failed"), &armaks.MachineStatus{}
	}
}

// VMs counts the machines of any cluster that have one.
func (a *Azure) VMs() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return lo.CountBy(a.machines, func(m *machine) bool { return lo.FromPtr(m.Properties.Status.VMState) == armaks.VMStateRunning })
}

package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
)

const (
	// maxTries bounds the calls of one launch, since each names one size in one zone and spends the rate limit.
	maxTries = 6
	// maxPlacing keeps the queue at the rate limit short, so that lists and deletions get through.
	maxPlacing = 8
	namePoll   = 2 * time.Second
)

// order is a launch record's parameters. The record's ID is the machine's name, which stands in for a token: a second
// request of that name changes nothing, and each new choice takes a new one.
type order struct {
	Body        armaks.Machine      `json:"body"`
	Labels      map[string]string   `json:"labels"`
	Capacity    corev1.ResourceList `json:"capacity"`
	Allocatable corev1.ResourceList `json:"allocatable"`
	ClassHash   string              `json:"classHash"`
}

func orderOf(record *cloudprovider.LaunchRecord) (o order, err error) {
	if err := json.Unmarshal(record.Parameters, &o); err != nil {
		return o, fmt.Errorf("reading launch %s: %w", record.ID, err)
	}
	return o, nil
}

var (
	errNoChoice = errors.New("no choice is left")
	// errNoVM marks a refusal or failure after which it is certain that there is none.
	errNoVM = errors.New("AKS made no VM")
)

// Launch returns once the machine has a provider ID. A shortage that AKS finds later comes from Get.
func (p *provider) Launch(ctx context.Context, request cloudprovider.LaunchRequest) (*cloudprovider.Instance, error) {
	last := errors.New("no size that the NodeClaim allows is available")
	for range maxTries {
		m, o, err := p.place(ctx, request)
		if err == nil {
			m, err = p.awaitName(ctx, m)
		}
		fault, stated := errors.AsType[*aks.CloudError](err)
		switch {
		case err == nil:
			instance := p.instanceOf(m)
			instance.Labels, instance.Capacity, instance.Allocatable = o.Labels, o.Capacity, o.Allocatable
			instance.Annotations = map[string]string{v1beta1.AnnotationMachineID: lo.FromPtr(m.ID), v1beta1.AnnotationClassHash: o.ClassHash, v1beta1.AnnotationClassHashVersion: hashVersion}
			return instance, nil
		case errors.Is(err, errNoChoice):
			return nil, &cloudprovider.InsufficientCapacityError{Err: last}
		case !stated:
			return nil, err
		case !errors.Is(err, errNoVM):
			return nil, &cloudprovider.LaunchError{Reason: fault.Code, Err: err}
		case !p.avoid(p.offeringOf(aks.Machine{Machine: o.Body}), fault):
			// Without the record, core's next try makes another choice.
			return nil, errors.Join(&cloudprovider.LaunchError{Reason: fault.Code, Err: err}, request.Record(ctx, nil))
		}
		last, request.Recorded = err, nil
	}
	return nil, &cloudprovider.InsufficientCapacityError{Err: last}
}

// place finds the machine of the recorded launch, or asks for one. Launches queue here before they record anything.
func (p *provider) place(ctx context.Context, request cloudprovider.LaunchRequest) (m aks.Machine, o order, err error) {
	// In a large launch many tries run out of time and come again. Were each to queue and ask for its machine by name,
	// they would crowd out the list that they all wait for.
	if record := request.Recorded; record != nil {
		if listed, err := p.pool.Named(ctx, record.ID); err == nil && !listed.Terminating() {
			o, err = orderOf(record)
			return listed, o, err
		}
	}
	if err := p.awaitTurn(ctx); err != nil {
		return m, o, fmt.Errorf("waiting for AKS's rate limit: %w", err)
	}
	defer p.placing.Release(1)
	record := request.Recorded
	if record == nil {
		refused := p.refused.Current()
		choice, found := lo.Find(request.Choices, func(c cloudprovider.Choice) bool {
			return !refused.Covers(request.Class.GetName(), c.Type.Name, c.Offering.Zone, c.Offering.CapacityType)
		})
		if !found {
			return m, o, errNoChoice
		}
		record = p.recordFor(request, choice)
		if err := request.Record(ctx, record); err != nil {
			return m, o, err
		}
	}
	if o, err = orderOf(record); err != nil {
		return m, o, err
	}
	if request.Recorded != nil {
		if m, err = p.pool.Read(ctx, record.ID); !errors.Is(err, aks.ErrNoMachine) {
			return m, o, err
		} else if len(request.Choices) == 0 {
			// The NodeClaim is being deleted. A request that lands after this leaves an orphan, which core collects.
			return m, o, errNoChoice
		}
	}
	m, err = p.pool.Create(ctx, record.ID, o.Body)
	if fault, ok := errors.AsType[*aks.CloudError](err); ok && slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusConflict}, fault.Status) {
		err = fmt.Errorf("%w: %w", errNoVM, err)
	}
	return m, o, err
}

// awaitTurn acquires p.placing, unless that takes more than three quarters of the time that ctx has left. A launch whose turn
// came later could be recorded and never sent, and its next try would have to spend a call to find that out.
func (p *provider) awaitTurn(ctx context.Context) error {
	if deadline, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	return p.placing.Acquire(ctx, 1)
}

// awaitName waits, on the shared list, until AKS has named the machine's VM.
func (p *provider) awaitName(ctx context.Context, m aks.Machine) (aks.Machine, error) {
	var err error
	if m.ProviderID == "" && m.Death() == nil {
		name := lo.FromPtr(m.Name)
		err = wait.PollUntilContextCancel(ctx, p.client.Scale.Apply(namePoll), false, func(ctx context.Context) (done bool, err error) {
			m, err = p.pool.Named(ctx, name)
			return m.ProviderID != "" || m.Death() != nil, err
		})
	}
	if death := p.bury(ctx, m); err == nil && death != nil {
		err = fmt.Errorf("%w: %w", errNoVM, death)
	}
	return m, err
}

func (p *provider) recordFor(request cloudprovider.LaunchRequest, choice cloudprovider.Choice) *cloudprovider.LaunchRecord {
	name := "d" + rand.String(15)
	return &cloudprovider.LaunchRecord{ID: name, Time: time.Now(), Parameters: lo.Must(json.Marshal(order{
		Body: p.bodyFor(name, request.Claim, specOf(request.Class), choice), Labels: choice.Type.NodeLabels(&choice.Offering),
		Capacity: choice.Type.Capacity, Allocatable: choice.Type.Allocatable, ClassHash: hashOf(specOf(request.Class)),
	}))}
}

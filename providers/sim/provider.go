package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/sim/apis/v1alpha1"
)

const (
	idPrefix = "sim://"
	// labelLaunch marks a ConfigMap as a machine, and holds the ID of the launch that made it.
	labelLaunch = "sim.dovetail.sh/launch"
	// machineKey holds a machine in its ConfigMap. A new format would take a new key.
	machineKey = "machine.v1.json"
)

type provider struct {
	cloud     client.Client
	namespace string
}

// machine is all that the cloud is told in a launch.
type machine struct {
	Image       string              `json:"image"`
	Labels      map[string]string   `json:"labels"`
	Taints      []corev1.Taint      `json:"taints"`
	Capacity    corev1.ResourceList `json:"capacity"`
	Allocatable corev1.ResourceList `json:"allocatable"`
}

func (p *provider) Catalog(_ context.Context, class cloudprovider.NodeClass) (*cloudprovider.Catalog, error) {
	return catalogOf(class.(*v1alpha1.SimNodeClass)), nil
}

// Launch names the machine after its launch, so repeating a launch finds the same machine.
func (p *provider) Launch(ctx context.Context, request cloudprovider.LaunchRequest) (*cloudprovider.Instance, error) {
	record := request.Recorded
	if record == nil {
		record = &cloudprovider.LaunchRecord{ID: string(uuid.NewUUID()), Time: time.Now(), Parameters: lo.Must(json.Marshal(machineFor(request)))}
		if err := request.Record(ctx, record); err != nil {
			return nil, err
		}
	}
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: "sim-" + record.ID, Labels: map[string]string{labelLaunch: record.ID}},
		Data:       map[string]string{machineKey: string(record.Parameters)},
	}
	err := p.cloud.Create(ctx, stored)
	if apierrors.IsAlreadyExists(err) {
		err = p.cloud.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	}
	if err != nil {
		return nil, fmt.Errorf("creating machine %s: %w", stored.Name, err)
	}
	instance, machine, err := read(stored)
	if err != nil {
		return nil, err
	}
	// In a real cloud the machine's kubelet does this, told by its user data.
	err = p.cloud.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: stored.Name, Labels: lo.Assign(machine.Labels, map[string]string{corev1.LabelHostname: stored.Name})},
		Spec:       corev1.NodeSpec{ProviderID: instance.ProviderID, Taints: machine.Taints},
		Status:     corev1.NodeStatus{Capacity: machine.Capacity, Allocatable: machine.Allocatable},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return nil, fmt.Errorf("registering machine %s: %w", stored.Name, err)
	}
	return instance, nil
}

// machineFor takes the best choice. A real cloud would be given them all, to fall back on.
func machineFor(request cloudprovider.LaunchRequest) machine {
	choice, spec := request.Choices[0], request.Claim.Spec
	return machine{
		Image:       request.Class.(*v1alpha1.SimNodeClass).Spec.Image,
		Labels:      choice.Type.NodeLabels(&choice.Offering),
		Taints:      slices.Concat(spec.Taints, spec.StartupTaints, []corev1.Taint{{Key: v1.TaintKeyUnregistered, Effect: corev1.TaintEffectNoExecute}}),
		Capacity:    choice.Type.Capacity,
		Allocatable: choice.Type.Allocatable,
	}
}

func read(stored *corev1.ConfigMap) (*cloudprovider.Instance, machine, error) {
	var m machine
	if err := json.Unmarshal([]byte(stored.Data[machineKey]), &m); err != nil {
		return nil, m, fmt.Errorf("reading %s in ConfigMap %s/%s: %w", machineKey, stored.Namespace, stored.Name, err)
	}
	return &cloudprovider.Instance{
		ProviderID: idPrefix + stored.Name, LaunchID: stored.Labels[labelLaunch], LaunchTime: stored.CreationTimestamp.Time,
		ImageID: m.Image, Labels: m.Labels, Capacity: m.Capacity, Allocatable: m.Allocatable,
	}, m, nil
}

// find returns only a ConfigMap that is a machine, whatever the ID names.
func (p *provider) find(ctx context.Context, providerID string) (*corev1.ConfigMap, error) {
	name, ours := strings.CutPrefix(providerID, idPrefix)
	if !ours {
		return nil, cloudprovider.ErrNotFound
	}
	stored := &corev1.ConfigMap{}
	err := p.cloud.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: name}, stored)
	if apierrors.IsNotFound(err) || err == nil && stored.Labels[labelLaunch] == "" {
		return nil, cloudprovider.ErrNotFound
	}
	return stored, err
}

func (p *provider) Get(ctx context.Context, providerID string) (*cloudprovider.Instance, error) {
	stored, err := p.find(ctx, providerID)
	if err != nil {
		return nil, err
	}
	instance, _, err := read(stored)
	return instance, err
}

func (p *provider) List(ctx context.Context) ([]*cloudprovider.Instance, error) {
	var stored corev1.ConfigMapList
	if err := p.cloud.List(ctx, &stored, client.InNamespace(p.namespace), client.HasLabels{labelLaunch}); err != nil {
		return nil, err
	}
	return lo.MapErr(stored.Items, func(item corev1.ConfigMap, _ int) (*cloudprovider.Instance, error) {
		instance, _, err := read(&item)
		return instance, err
	})
}

func (p *provider) Delete(ctx context.Context, providerID string) error {
	stored, err := p.find(ctx, providerID)
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(p.cloud.Delete(ctx, stored))
}

func (p *provider) Drifted(_ context.Context, claim *v1.NodeClaim, class cloudprovider.NodeClass) (string, error) {
	return lo.Ternary(claim.Status.ImageID == class.(*v1alpha1.SimNodeClass).Spec.Image, "", "ImageDrifted"), nil
}

package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	idPrefix = "sim://"
	// labelCluster marks a ConfigMap as a machine, and says whose it is.
	labelCluster = "sim.dovetail.sh/cluster"
	// labelRecalled, if "true", announces that the cloud wants the machine back.
	labelRecalled = "sim.dovetail.sh/recalled"
	// machineKey holds a machine in its ConfigMap. A new format would take a new key.
	machineKey = "machine.v1.json"
)

var (
	errNoMachine = errors.New("there is no such machine")
	errSoldOut   = errors.New("every offering asked for is sold out")
)

// cloud is the simulated cloud's API.
type cloud struct {
	kube      client.Client
	namespace string
}

// order asks for one machine, of the first SKU that is available.
type order struct {
	Cluster string         `json:"cluster"`
	Image   string         `json:"image"`
	MaxPods int32          `json:"maxPods"`
	Taints  []corev1.Taint `json:"taints"`
	SKUs    []string       `json:"skus"`
}

type machine struct {
	Token       string              `json:"token"`
	Cluster     string              `json:"cluster"`
	Started     time.Time           `json:"started"`
	Image       string              `json:"image"`
	Labels      map[string]string   `json:"labels"`
	Taints      []corev1.Taint      `json:"taints"`
	Capacity    corev1.ResourceList `json:"capacity"`
	Allocatable corev1.ResourceList `json:"allocatable"`
}

func nameOf(token string) string { return "sim-" + token }

// create starts a machine, or returns the one that was started with the token. It also
// returns the SKUs that it found sold out.
func (c cloud) create(ctx context.Context, token string, o order) (m *machine, refused []string, err error) {
	if m, err = c.get(ctx, nameOf(token)); errors.Is(err, errNoMachine) {
		m, refused, err = c.start(ctx, token, o)
	}
	if err != nil {
		return nil, refused, err
	}
	// In a real cloud the machine's kubelet does this, told by its user data.
	name := nameOf(token)
	return m, refused, client.IgnoreAlreadyExists(c.kube.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: lo.Assign(m.Labels, map[string]string{corev1.LabelHostname: name})},
		Spec:       corev1.NodeSpec{ProviderID: idPrefix + name, Taints: m.Taints},
		Status:     corev1.NodeStatus{Capacity: m.Capacity, Allocatable: m.Allocatable},
	}))
}

func (c cloud) start(ctx context.Context, token string, o order) (*machine, []string, error) {
	quotes, err := c.market(ctx)
	if err != nil {
		return nil, nil, err
	}
	available, refused := lo.FilterReject(o.SKUs, func(sku string, _ int) bool { return !quotes[sku].soldOut })
	choice, sold := choicesBySKU(o.MaxPods)[lo.FirstOrEmpty(available)]
	if !sold {
		return nil, refused, errSoldOut
	}
	m := &machine{
		Token: token, Cluster: o.Cluster, Started: time.Now(), Image: o.Image, Taints: o.Taints,
		Labels: choice.Type.NodeLabels(&choice.Offering), Capacity: choice.Type.Capacity, Allocatable: choice.Type.Allocatable,
	}
	return m, refused, c.kube.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: nameOf(token), Labels: map[string]string{labelCluster: o.Cluster}},
		Data:       map[string]string{machineKey: string(lo.Must(json.Marshal(m)))},
	})
}

// get returns only a ConfigMap that is a machine, whatever the name.
func (c cloud) get(ctx context.Context, name string) (*machine, error) {
	var stored corev1.ConfigMap
	switch err := c.kube.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, &stored); {
	case apierrors.IsNotFound(err), err == nil && stored.Labels[labelCluster] == "":
		return nil, errNoMachine
	case err != nil:
		return nil, err
	}
	return decode(stored)
}

func (c cloud) list(ctx context.Context, selector client.ListOption) ([]*machine, error) {
	var stored corev1.ConfigMapList
	if err := c.kube.List(ctx, &stored, client.InNamespace(c.namespace), selector); err != nil {
		return nil, err
	}
	return lo.MapErr(stored.Items, func(item corev1.ConfigMap, _ int) (*machine, error) { return decode(item) })
}

// destroy removes the machine's Node too, as a cloud's controller manager would.
func (c cloud) destroy(ctx context.Context, name string) error {
	if err := c.kube.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(c.kube.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}}))
}

func decode(stored corev1.ConfigMap) (*machine, error) {
	m := &machine{}
	if err := json.Unmarshal([]byte(stored.Data[machineKey]), m); err != nil {
		return nil, fmt.Errorf("reading %s in ConfigMap %s/%s: %w", machineKey, stored.Namespace, stored.Name, err)
	}
	return m, nil
}

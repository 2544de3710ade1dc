package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

const home, neighbor = "home", "neighbor"

// world plays the controller's part.
type world struct {
	Cloud
	provider cloudprovider.Provider
	class    cloudprovider.NodeClass
	// choices are two available offerings, of different instance types.
	choices []cloudprovider.Choice
	claims  int
}

func newWorld(ctx context.Context, cloud Cloud) *world {
	w := &world{Cloud: cloud, class: cloud.Class()}
	w.restart(ctx)
	for _, t := range w.catalog(ctx).InstanceTypes {
		offering, found := lo.Find(t.Offerings, func(o cloudprovider.Offering) bool { return !o.Unavailable && o.Allotment == nil })
		if found && len(w.choices) < 2 {
			w.choices = append(w.choices, cloudprovider.Choice{Type: t, Offering: offering})
		}
	}
	Expect(w.choices).To(HaveLen(2), "the class must have two instance types available")
	return w
}

func (w *world) restart(ctx context.Context) { w.provider = w.Start(ctx, home) }

func (w *world) catalog(ctx context.Context) *cloudprovider.Catalog {
	ginkgo.GinkgoHelper()
	catalog, err := w.provider.Catalog(ctx, w.class)
	Expect(err).NotTo(HaveOccurred())
	Expect(catalog).NotTo(BeNil())
	return catalog
}

// claim is a NodeClaim with what the controller keeps for its launch.
type claim struct {
	*v1.NodeClaim
	class   cloudprovider.NodeClass
	choices []cloudprovider.Choice
	// stored is the launch record as JSON, or nil.
	stored []byte
	// beforeRecord, if set, may refuse a record.
	beforeRecord func() error
}

func (w *world) newClaim() *claim {
	w.claims++
	c := &claim{class: w.class, choices: w.choices, NodeClaim: &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{
		Name: fmt.Sprint("pool-", w.claims), UID: uuid.NewUUID(), CreationTimestamp: metav1.Now(), Labels: map[string]string{v1.LabelNodePool: "pool"},
	}}}
	c.Spec.NodeClassRef.Name = w.class.GetName()
	c.Spec.Taints = []corev1.Taint{{Key: "example.com/team", Value: "shop", Effect: corev1.TaintEffectNoSchedule}}
	c.Spec.StartupTaints = []corev1.Taint{{Key: "example.com/starting", Effect: corev1.TaintEffectNoSchedule}}
	return c
}

func (c *claim) recorded() *cloudprovider.LaunchRecord {
	var record *cloudprovider.LaunchRecord
	if c.stored != nil {
		lo.Must0(json.Unmarshal(c.stored, &record))
	}
	return record
}

func (c *claim) record(_ context.Context, record *cloudprovider.LaunchRecord) (err error) {
	if c.beforeRecord != nil && record != nil {
		if err := c.beforeRecord(); err != nil {
			return err
		}
	}
	c.stored, err = json.Marshal(record)
	return err
}

func (c *claim) try(ctx context.Context, provider cloudprovider.Provider) (*cloudprovider.Instance, error) {
	return provider.Launch(ctx, cloudprovider.LaunchRequest{Claim: c.NodeClaim, Class: c.class, Choices: c.choices, Recorded: c.recorded(), Record: c.record})
}

func (c *claim) launch(ctx context.Context, provider cloudprovider.Provider) *cloudprovider.Instance {
	ginkgo.GinkgoHelper()
	instance, err := c.try(ctx, provider)
	Expect(err).NotTo(HaveOccurred())
	Expect(instance).To(HaveField("ProviderID", Not(BeEmpty())))
	return instance
}

// launch returns the provider ID of a new instance.
func (w *world) launch(ctx context.Context) string {
	ginkgo.GinkgoHelper()
	return w.newClaim().launch(ctx, w.provider).ProviderID
}

// launchedClaim returns a NodeClaim that has been given its instance.
func (w *world) launchedClaim(ctx context.Context) *v1.NodeClaim {
	ginkgo.GinkgoHelper()
	c := w.newClaim()
	instance := c.launch(ctx, w.provider)
	maps.Copy(c.Labels, instance.Labels)
	c.Annotations = instance.Annotations
	c.Status = v1.NodeClaimStatus{ProviderID: instance.ProviderID, ImageID: instance.ImageID, Capacity: instance.Capacity, Allocatable: instance.Allocatable}
	return c.NodeClaim
}

func (w *world) listed(ctx context.Context) []string {
	ginkgo.GinkgoHelper()
	instances, err := w.provider.List(ctx)
	Expect(err).NotTo(HaveOccurred())
	return lo.Map(instances, func(i *cloudprovider.Instance, _ int) string { return i.ProviderID })
}

// deniesInstance reports whether the error tells the controller that no instance was started.
func deniesInstance(err error) bool {
	return errors.As(err, new(*cloudprovider.InsufficientCapacityError)) || errors.As(err, new(*cloudprovider.ClassNotReadyError))
}

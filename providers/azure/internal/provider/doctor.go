package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
)

// trialTimeout bounds the machine's creation, and again its deletion.
const trialTimeout, trialPoll = 15 * time.Minute, 5 * time.Second

type doctor struct {
	*provider
	out    io.Writer
	failed bool
}

func doctorCommand(flags *options, open func(context.Context, func(error)) (*provider, error)) *cobra.Command {
	var size string
	command := &cobra.Command{
		Use: "doctor", Short: "Check access to AKS, and its preview feature", Args: cobra.NoArgs,
		Long: "Check access to AKS, and its preview feature. Only --create-machine changes anything.\n\nThe exit status is 2 if a check fails.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if flags.pool == "" {
				return errNoPool
			}
			ctx, d := cmd.Context(), &doctor{out: cmd.OutOrStdout()}
			d.provider, err = open(ctx, func(err error) { d.say("warn", "%v", err) })
			if d.check("Reading the cluster and its VM sizes", err) {
				// Otherwise open has warned of it. Launches work without them.
				if !d.world.Load().quotasAt.IsZero() {
					d.say("ok", "Reading the vCPU quotas")
				}
				d.check("Listing the agent pool's machines", lo.T2(d.pool.All(ctx)).B)
				registered, err := d.client.HasFeature(ctx, "PutMachinePreview")
				if err == nil && !registered {
					err = errors.New("run az feature register --namespace Microsoft.ContainerService --name PutMachinePreview")
				}
				d.check("The feature PutMachinePreview", err)
			}
			if size != "" && !d.failed {
				d.check("The trial", d.trial(ctx, size))
			}
			return lo.Ternary(d.failed, app.ErrFindings, nil)
		},
	}
	flags.bindPool(command.Flags())
	command.Flags().StringVar(&size, "create-machine", "", "create and delete one spot machine of this `size`, to learn what only a real cluster can tell; needs a kubeconfig")
	return command
}

func (d *doctor) say(mark, format string, args ...any) {
	fmt.Fprintf(d.out, "%-5s %s\n", mark, fmt.Sprintf(format, args...))
}

func (d *doctor) check(what string, err error) bool {
	if err != nil {
		d.failed = true
		d.say("FAIL", "%s: %v", what, err)
		return false
	}
	d.say("ok", "%s", what)
	return true
}

// trial's machine lacks the cluster's tag, so that a controller leaves it alone, and keeps the unregistered taint, so that it gets no pods.
func (d *doctor) trial(ctx context.Context, size string) error {
	rest, err := config.GetConfig()
	if err != nil {
		return err
	}
	kube, err := client.New(rest, client.Options{})
	if err != nil {
		return err
	}
	class := &v1beta1.AKSNodeClassSpec{}
	t, _ := lo.Find(d.world.Load().Catalog(class).InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == size })
	offering, found := lo.Find(lo.FromPtr(t).Offerings, func(o cloudprovider.Offering) bool { return o.CapacityType == v1.CapacityTypeSpot && !o.Unavailable })
	if !found {
		return fmt.Errorf("--create-machine: %q is no size that this subscription can have as spot", size)
	}
	for _, feature := range []string{"NodeInitializationTaintsPreview", "DeleteSpecificMachinesPreview"} {
		if registered, err := d.client.HasFeature(ctx, feature); d.check("Reading the feature "+feature, err) {
			d.say("", "It is registered: %t", registered)
		}
	}
	name := "doctor" + rand.String(8)
	body := d.bodyFor(name, &v1.NodeClaim{}, class, cloudprovider.Choice{Type: t, Offering: offering})
	body.Properties.Tags, body.Name = nil, &name
	// A creation that fails may have taken effect.
	defer func() {
		d.check("Deleting machine "+name, d.remove(context.WithoutCancel(ctx), aks.Machine{Machine: body}))
	}()
	m, err := d.pool.Create(ctx, name, body)
	if !d.check("Creating machine "+name+" with initialization taints", err) {
		return errors.New("there is no machine to look at")
	}
	node, err := d.follow(ctx, kube, m)
	if err != nil {
		return err
	}
	d.say("", "AKS taints spot machines: %t", lo.SomeBy(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1beta1.LabelScaleSetPriority }))
	labels := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "spot", %q: %q}}}`, v1beta1.LabelPriority, v1beta1.LabelAKSCPU, t.Labels[v1beta1.LabelAKSCPU])
	d.check("Setting AKS's labels on the node", kube.Patch(ctx, node, client.RawPatch(types.MergePatchType, labels), client.DryRunAll))
	d.say("", "One machine cannot show the rate limit, the most machines in a pool, or what a creation meets in an upgrade")
	return nil
}

// follow waits for the node that has the provider ID which the controller would expect.
func (d *doctor) follow(ctx context.Context, kube client.Client, m aks.Machine) (node *corev1.Node, err error) {
	began, named := time.Now(), false
	err = wait.PollUntilContextTimeout(ctx, d.client.Scale.Apply(trialPoll), trialTimeout, true, func(ctx context.Context) (bool, error) {
		var nodes corev1.NodeList
		if m, err = d.pool.Read(ctx, lo.FromPtr(m.Name)); err != nil {
			return false, err
		} else if death := m.Death(); death != nil {
			return false, death
		}
		if !named && m.Facts().ResourceID != nil {
			named = true
			d.say("", "resourceId came within %s", time.Since(began).Round(time.Second))
		}
		err = kube.List(ctx, &nodes)
		found, ok := lo.Find(nodes.Items, func(n corev1.Node) bool { return m.ProviderID != "" && n.Spec.ProviderID == m.ProviderID })
		node = &found
		return ok, err
	})
	if !named {
		d.say("", "resourceId never came")
	}
	if err != nil {
		return nil, fmt.Errorf("waiting for a node with the provider ID %q: %w", m.ProviderID, err)
	}
	return node, nil
}

func (d *doctor) remove(ctx context.Context, m aks.Machine) error {
	if err := d.pool.Delete(ctx, m); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, d.client.Scale.Apply(trialPoll), trialTimeout, true, func(ctx context.Context) (bool, error) {
		_, err := d.pool.Read(ctx, lo.FromPtr(m.Name))
		return errors.Is(err, aks.ErrNoMachine), nil
	})
}

package local

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
)

// Subscription holds the AKS cluster.
const Subscription = "sub"

// AzureAccount is the Azure simulator, joined to simulated kubelets.
type AzureAccount struct {
	*azsim.Azure
	stranded atomic.Int32
}

// Strand has the next n VMs run, and never join the cluster.
func (a *AzureAccount) Strand(n int) { a.stranded.Store(int32(n)) }

// startAzure installs charts/dovetail-azure, with its CRDs, as the manual says.
func (c *Cluster) startAzure(ctx, life context.Context, root string, options Options) error {
	kubelets, err := c.StartKubelets(ctx, testenv.KubeletOptions{})
	if err != nil {
		return err
	}
	vms, settings := machines{kubelets, c.Client, life, &c.bootTimes}, *options.Azure
	settings.Boot = func(node *corev1.Node) {
		if c.Azure.stranded.Add(-1) < 0 {
			vms.Boot(testenv.Machine{Node: node, RegisterAfter: rand.N(options.BootSpread + time.Millisecond)})
		}
	}
	settings.Halt = func(node string) { go vms.End(node) }
	c.Azure = &AzureAccount{Azure: azsim.Start(settings)}
	if c.cloudEnv, err = c.Azure.Environment(filepath.Dir(c.Kubeconfig)); err != nil {
		return err
	}
	env := fmt.Sprintf(`[{"name": "AZURE_SUBSCRIPTION_ID", "value": %q}, {"name": "ARM_RESOURCE_GROUP", "value": "group"}, {"name": "AKS_MACHINES_POOL_NAME", "value": %q}]`,
		Subscription, azsim.Pool)
	if err := c.install(ctx, Release, "charts/dovetail-azure", append([]string{"--set-json=controller.env=" + env}, options.HelmArgs...)); err != nil {
		return err
	}
	c.pod.Program = filepath.Join(root, "bin", "dovetail-azure")
	return nil
}

package provider

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/dovetail-autoscaler/dovetail/core/timescale"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/prices"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

const machinesMode = "aksmachineapi"

// ignoredFlags are Karpenter's for its other ways to make a node, and for what one read of the cluster tells.
var ignoredFlags = strings.Fields(`node-resource-group network-plugin network-plugin-mode network-dataplane network-policy cluster-endpoint kubelet-bootstrap-token
	ssh-public-key linux-admin-username dns-service-ip vnet-guid node-identities kubelet-identity-client-id node-osdisk-diskencryptionset-id nodebootstrapping-server-url
	sig-subscription-id sig-access-token-server-url provider-batch-idle-duration provider-batch-max-duration provider-batch-max-size`)

type options struct {
	cluster, pool, mode, subnet, pricesURL string
	overhead                               float64
	tags                                   map[string]string
}

// newOptions reads the environment too, since the commands have none of these flags.
func newOptions() *options {
	return &options{
		cluster: os.Getenv("CLUSTER_NAME"), pricesURL: cmp.Or(os.Getenv("RETAIL_PRICES_URL"), prices.URL), mode: machinesMode, overhead: sizes.DefaultOverhead,
	}
}

func (o *options) bindPool(flags *pflag.FlagSet) {
	flags.StringVar(&o.cluster, "cluster-name", o.cluster, "name of the AKS cluster; required")
	flags.StringVar(&o.pool, "aks-machines-pool-name", "", "its agent pool of the mode Machines; required")
}

func (o *options) bind(flags *pflag.FlagSet) {
	o.bindPool(flags)
	flags.StringVar(&o.mode, "provision-mode", o.mode, "how nodes are made; only "+machinesMode+" is supported")
	flags.StringVar(&o.subnet, "vnet-subnet-id", "", "subnet for the classes that name none")
	flags.StringVar(&o.pricesURL, "retail-prices-url", o.pricesURL, "address of the Retail Prices API; if empty, the built-in prices stand")
	flags.Float64Var(&o.overhead, "vm-memory-overhead-percent", o.overhead, "share of a VM's memory that its kernel does not see")
	flags.StringToStringVar(&o.tags, "additional-tags", nil, "tags for every machine, as key=value,key=value")
	for _, name := range ignoredFlags {
		flags.String(name, "", "accepted for compatibility; has no effect")
	}
	for _, name := range []string{"use-sig", "manage-existing-aks-machines", "enable-azure-sdk-logging"} {
		flags.Bool(name, false, "accepted for compatibility; has no effect")
	}
}

// connection returns all of it but the credential, or every fault of the settings.
func (o *options) connection() (aks.Config, error) {
	scale, err := timescale.FromEnv()
	config := aks.Config{
		Subscription: cmp.Or(os.Getenv("AZURE_SUBSCRIPTION_ID"), os.Getenv("ARM_SUBSCRIPTION_ID")), ResourceGroup: os.Getenv("ARM_RESOURCE_GROUP"),
		Cluster: o.cluster, Pool: o.pool, Scale: scale,
	}
	var cloudErr error
	config.Options.Cloud, cloudErr = aks.CloudFromEnv()
	errs := []error{err, cloudErr, checkTags("--additional-tags", o.tags)}
	check := func(ok bool, format string, args ...any) {
		errs = append(errs, lo.Ternary(ok, nil, fmt.Errorf(format, args...)))
	}
	check(config.Subscription != "", "AZURE_SUBSCRIPTION_ID is not set")
	check(config.ResourceGroup != "", "ARM_RESOURCE_GROUP, which is the cluster's resource group, is not set")
	check(o.cluster != "", "--cluster-name, or CLUSTER_NAME, is not set")
	check(o.mode == machinesMode, "--provision-mode is %q; only %s is supported", o.mode, machinesMode)
	check(o.overhead >= 0 && o.overhead < 0.5, "--vm-memory-overhead-percent is %v; it must be a share from 0 to below 0.5", o.overhead)
	return config, errors.Join(errs...)
}

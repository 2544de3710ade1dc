// Package aks is the only code that calls Azure's resource manager. It keeps within AKS's documented rate limit, of
// a burst of 60 calls and then one a second, by answering for all machines from one shared list.
package aks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"github.com/dovetail-autoscaler/dovetail/core/timescale"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

// Config names a cluster's pool of machines, and says how to reach it.
type Config struct {
	Subscription, ResourceGroup, Cluster, Pool string

	Credential azcore.TokenCredential
	Options    arm.ClientOptions
	Scale      timescale.Scale
}

// Client is safe for concurrent use.
type Client struct {
	Config
	factory *armaks.ClientFactory
}

// pacing holds each call until the limit allows it. Reads and writes have a share each, so that a large launch cannot starve the list.
type pacing struct{ reads, writes *rate.Limiter }

func (p pacing) Do(request *policy.Request) (*http.Response, error) {
	if err := lo.Ternary(request.Raw().Method == http.MethodGet, p.reads, p.writes).Wait(request.Raw().Context()); err != nil {
		return nil, fmt.Errorf("waiting for AKS's rate limit: %w", err)
	}
	return request.Next()
}

// NewClient makes no call.
func NewClient(config Config) (*Client, error) {
	every := func(gap time.Duration) rate.Limit { return rate.Every(config.Scale.Apply(gap)) }
	config.Options.DisableRPRegistration = true
	options := config.Options
	options.PerRetryPolicies = append(options.PerRetryPolicies, pacing{rate.NewLimiter(every(2500*time.Millisecond), 25), rate.NewLimiter(every(1700*time.Millisecond), 35)})
	factory, err := armaks.NewClientFactory(config.Subscription, config.Credential, &options)
	return &Client{config, factory}, err
}

// Cluster is what is read of a managed cluster.
type Cluster struct {
	Region, NodeResourceGroup, Version string
	// Upgrading is set while an operation runs on it, which may be changing Version.
	Upgrading bool
	// Plugin is "azure" or "none".
	Plugin          string
	Overlay, Cilium bool
}

// ReadCluster returns an error for a network that machines cannot join.
func (c *Client) ReadCluster(ctx context.Context) (Cluster, error) {
	reply, err := c.factory.NewManagedClustersClient().Get(ctx, c.ResourceGroup, c.Cluster, nil)
	if err != nil {
		return Cluster{}, fmt.Errorf("reading the cluster %s in resource group %s: %w", c.Cluster, c.ResourceGroup, brief(err))
	}
	properties := lo.FromPtr(reply.Properties)
	network := lo.FromPtr(properties.NetworkProfile)
	cluster := Cluster{
		Region: lo.FromPtr(reply.Location), NodeResourceGroup: lo.FromPtr(properties.NodeResourceGroup), Version: lo.FromPtr(properties.CurrentKubernetesVersion),
		Upgrading: lo.FromPtr(properties.ProvisioningState) != "Succeeded", Plugin: string(lo.FromPtr(network.NetworkPlugin)),
		Overlay: lo.FromPtr(network.NetworkPluginMode) == armaks.NetworkPluginModeOverlay, Cilium: lo.FromPtr(network.NetworkDataplane) == armaks.NetworkDataplaneCilium,
	}
	if cluster.Plugin == string(armaks.NetworkPluginKubenet) {
		return Cluster{}, fmt.Errorf("the cluster %s uses kubenet, which is not supported", c.Cluster)
	}
	return cluster, nil
}

// getJSON reads a resource of the subscription for which the AKS SDK has no client. nextLink, if set, names a later page of it.
func getJSON[T any](ctx context.Context, c *Client, resource, apiVersion, nextLink string) (reply T, err error) {
	manager, err := arm.NewClient("dovetail", "v0.0.0", c.Credential, &c.Options)
	if err != nil {
		return reply, err
	}
	firstPage := func(ctx context.Context) (*policy.Request, error) {
		return runtime.NewRequest(ctx, http.MethodGet, runtime.JoinPaths(manager.Endpoint(), "subscriptions", url.PathEscape(c.Subscription), resource)+"?api-version="+apiVersion)
	}
	response, err := runtime.FetcherForNextLink(ctx, manager.Pipeline(), nextLink, firstPage, nil)
	if err != nil {
		return reply, brief(err)
	}
	defer response.Body.Close()
	err = runtime.UnmarshalAsJSON(response, &reply)
	return reply, err
}

// HasFeature reports whether the subscription has registered that preview feature of AKS.
func (c *Client) HasFeature(ctx context.Context, name string) (bool, error) {
	type feature struct{ Properties struct{ State string } }
	reply, err := getJSON[feature](ctx, c, "providers/Microsoft.Features/providers/Microsoft.ContainerService/features/"+name, "2021-07-01", "")
	return reply.Properties.State == "Registered", err
}

// ReadSizes returns all that AKS accepts in the region, or an error.
func (c *Client) ReadSizes(ctx context.Context, region string) (all []sizes.Size, err error) {
	for pages := c.factory.NewVMSKUsClient().NewListPager(region, nil); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing the VM sizes of %s: %w", region, brief(err))
		}
		all = append(all, lo.Map(page.Value, sizeOf)...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("AKS lists no VM size in %s", region)
	}
	return lo.UniqBy(all, func(s sizes.Size) string { return s.Name }), nil
}

func sizeOf(sku *armaks.ResourceSKU, _ int) sizes.Size {
	facts := lo.SliceToMap(sku.Capabilities, func(c *armaks.ResourceSKUCapabilities) (string, string) {
		return lo.FromPtr(c.Name), lo.FromPtr(c.Value)
	})
	number := func(name string) float64 { return lo.T2(strconv.ParseFloat(facts[name], 64)).A }
	is := func(name string) bool { return strings.EqualFold(facts[name], "True") }
	s := sizes.Size{
		Name: lo.FromPtr(sku.Name), Family: lo.FromPtr(sku.Family), CPUs: int64(number("vCPUs")), MemoryGiB: number("MemoryGB"), GPUs: int64(number("GPUs")),
		Arch: lo.Ternary(strings.EqualFold(facts["CpuArchitectureType"], "Arm64"), "arm64", "amd64"), DataDisks: int32(number("MaxDataDiskCount")),
		Zones: lo.FromSlicePtr(lo.FromPtr(lo.FirstOrEmpty(sku.LocationInfo)).Zones),
		Spot:  is("LowPriorityCapable"), Premium: is("PremiumIO"), AcceleratedNetwork: is("AcceleratedNetworkingEnabled"), EncryptionAtHost: is("EncryptionAtHostSupported"),
		TrustedLaunch: !is("TrustedLaunchDisabled") && strings.Contains(facts["HyperVGenerations"], "V2"),
	}
	slices.Sort(s.Zones)
	if is("EphemeralOSDiskSupported") {
		nvme := lo.Ternary(strings.Contains(facts["SupportedEphemeralOSDiskPlacements"], "NvmeDisk"), number("NvmeDiskSizeInMiB"), 0)
		s.EphemeralGB = int64(lo.CoalesceOrEmpty(nvme*(1<<20), number("CachedDiskBytes"), number("MaxResourceVolumeMB")*(1<<20)) / 1e9)
	}
	for _, r := range sku.Restrictions {
		zones := lo.FromSlicePtr(lo.FromPtr(r.RestrictionInfo).Zones)
		s.Restricted = append(s.Restricted, lo.Ternary(lo.FromPtr(r.Type) == armaks.ResourceSKURestrictionsTypeZone, zones, []string{""})...)
	}
	return s
}

// CloudError is an error as Azure states it.
type CloudError struct {
	// Status is that of the reply, and 0 for a fault that a machine reports.
	Status        int
	Code, Message string
}

func (f *CloudError) Error() string { return fmt.Sprintf("%s: %.500s", f.Code, f.Message) }

// faultOf takes the innermost code, which is the compute service's.
func faultOf(detail *armaks.ErrorDetail) *CloudError {
	for len(detail.Details) > 0 && detail.Details[0] != nil {
		detail = detail.Details[0]
	}
	return &CloudError{Code: lo.FromPtr(detail.Code), Message: lo.FromPtr(detail.Message)}
}

// brief turns the SDK's error, which has the whole reply over many lines, into a CloudError.
func brief(err error) error {
	refusal, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	// AKS puts some errors at the top of the body, and others under "error".
	var nested struct{ Error *armaks.ErrorDetail }
	var top armaks.ErrorDetail
	_, _ = runtime.UnmarshalAsJSON(refusal.RawResponse, &nested), runtime.UnmarshalAsJSON(refusal.RawResponse, &top)
	fault := faultOf(lo.CoalesceOrEmpty(nested.Error, &top))
	fault.Status, fault.Code = refusal.StatusCode, lo.CoalesceOrEmpty(fault.Code, http.StatusText(refusal.StatusCode))
	return fault
}

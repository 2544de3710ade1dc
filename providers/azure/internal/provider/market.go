package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/apis/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/prices"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

// listsLife is how long the lists of sizes and prices serve.
const listsLife = 12 * time.Hour

// world is what was last read of Azure. It never changes.
type world struct {
	aks.Cluster
	sizes.Market
	byName            map[string]sizes.Size
	sizesAt, pricesAt time.Time
	// quotasAt is zero until they have been read.
	quotas   aks.Quotas
	quotasAt time.Time
	// edition counts the changes to Market.
	edition int
}

// shelved is a class's catalogue, before and after shortages and quotas.
type shelved struct {
	// key says what full was made from, and marks what marked was.
	key, marks   string
	full, marked *cloudprovider.Catalog
}

// refresh is called by one goroutine at a time. Prices and quotas that cannot be read are only warned of.
func (p *provider) refresh(ctx context.Context) error {
	cluster, err := p.client.ReadCluster(ctx)
	if err != nil {
		return err
	}
	last := lo.FromPtr(p.world.Load())
	next := last
	// Nodes follow the control plane once it has settled.
	if cluster.Upgrading && last.Version != "" {
		cluster.Version = last.Version
	}
	next.Cluster, next.Market.Region, next.Overhead, next.Labels = cluster, cluster.Region, p.options.overhead, labelsOf(cluster)
	next.MaxPods = lo.Ternary[int32](cluster.Plugin == "azure" && !cluster.Overlay, 30, sizes.OverlayMaxPods)
	if time.Since(last.sizesAt) > listsLife {
		if next.Sizes, err = p.client.ReadSizes(ctx, cluster.Region); err != nil {
			return err
		}
		next.sizesAt, next.byName = time.Now(), lo.KeyBy(next.Sizes, func(s sizes.Size) string { return s.Name })
	}
	if next.Prices == nil {
		next.Prices, next.Source = lo.T2(sizes.BuiltIn()).B, sizes.BuiltInSource
	}
	if time.Since(last.pricesAt) > listsLife && p.options.pricesURL != "" {
		if read, err := prices.Read(ctx, p.options.pricesURL, cluster.Region); err != nil {
			p.warn(err)
		} else {
			// A price that the reply lacks stays as it was.
			read = lo.MapValues(read, func(price sizes.Price, name string) sizes.Price {
				return sizes.Price{OnDemand: cmp.Or(price.OnDemand, next.Prices[name].OnDemand), Spot: cmp.Or(price.Spot, next.Prices[name].Spot)}
			})
			next.Prices, next.Source, next.pricesAt = lo.Assign(next.Prices, read), "Azure's retail prices for "+cluster.Region, time.Now()
		}
	}
	p.refreshQuotas(ctx, &next)
	if next.Cluster != last.Cluster || next.sizesAt != last.sizesAt || next.pricesAt != last.pricesAt {
		next.edition++
	}
	p.world.Store(&next)
	return nil
}

var endsInPunctuation = regexp.MustCompile(`[-_.]$`)

// labelsOf returns those that AKS gives every node of the cluster.
func labelsOf(cluster aks.Cluster) map[string]string {
	group := lo.Substring(strings.NewReplacer("(", "-", ")", "-").Replace(cluster.NodeResourceGroup), 0, 63)
	if endsInPunctuation.MatchString(group) {
		group = lo.Substring(group, 0, 62) + "z"
	}
	return lo.OmitByValues(map[string]string{
		v1beta1.LabelCluster: group, v1beta1.LabelDataplane: lo.Ternary(cluster.Cilium, "cilium", ""),
		v1beta1.LabelOverlay: lo.Ternary(cluster.Overlay, "true", ""), v1beta1.LabelPodNetworkType: lo.Ternary(cluster.Overlay, "overlay", ""),
	}, []string{""})
}

// Catalog gives a new version only when the class, the market or an offering's availability has changed.
func (p *provider) Catalog(_ context.Context, class cloudprovider.NodeClass) (*cloudprovider.Catalog, error) {
	w, refused := p.world.Load(), p.refused.Current()
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.shelf[class.GetName()]
	if key := fmt.Sprint(w.edition, "/", hashOf(specOf(class))); entry.key != key {
		entry = shelved{key: key, full: w.Catalog(specOf(class))}
	}
	quotas, quotasAt := p.currentQuotas(w)
	if marks := fmt.Sprint(refused.Version, "/", quotasAt.UnixNano()); entry.marks != marks {
		types := refused.Mark(class.GetName(), w.markOverQuota(entry.full.InstanceTypes, quotas))
		entry.marks = marks
		if version := entry.key + "/" + hashAvailability(types); entry.marked == nil || entry.marked.Version != version {
			entry.marked = &cloudprovider.Catalog{Version: version, Source: entry.full.Source, InstanceTypes: types}
		}
	}
	p.shelf[class.GetName()] = entry
	return entry.marked, nil
}

// hashAvailability tells apart two markings of the same types.
func hashAvailability(types instanceTypes) string {
	var flags []byte
	for _, t := range types {
		for _, offering := range t.Offerings {
			flags = strconv.AppendBool(flags, offering.Unavailable)
		}
	}
	sum := sha256.Sum256(flags)
	return hex.EncodeToString(sum[:8])
}

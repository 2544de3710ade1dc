package azsim

import (
	"fmt"
	"net/http"
	"strconv"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

// RestrictedSize is one that the subscription may not use in zone 3.
const RestrictedSize = "Standard_D8s_v5"

// The simulator sells the sizes of the built-in table, at its prices.
var allSizes, allPrices = sizes.BuiltIn()

func listSizes(*http.Request) reply {
	return answer(http.StatusOK, armaks.VMSKUsListResult{Value: lo.Map(allSizes, func(s sizes.Size, _ int) *armaks.ResourceSKU {
		truth := func(is bool) string { return lo.Ternary(is, "True", "False") }
		sku := &armaks.ResourceSKU{
			Name: &s.Name, Family: &s.Family, ResourceType: new("virtualMachines"), LocationInfo: []*armaks.ResourceSKULocationInfo{{Zones: lo.ToSlicePtr(s.Zones)}},
			Capabilities: lo.MapToSlice(map[string]string{
				"vCPUs": fmt.Sprint(s.CPUs), "MemoryGB": fmt.Sprint(s.MemoryGiB), "GPUs": fmt.Sprint(s.GPUs), "MaxDataDiskCount": fmt.Sprint(s.DataDisks),
				"CpuArchitectureType": lo.Ternary(s.Arch == "arm64", "Arm64", "x64"), "HyperVGenerations": "V1,V2", "TrustedLaunchDisabled": truth(!s.TrustedLaunch),
				"LowPriorityCapable": truth(s.Spot), "PremiumIO": truth(s.Premium), "AcceleratedNetworkingEnabled": truth(s.AcceleratedNetwork),
				"EncryptionAtHostSupported": truth(s.EncryptionAtHost), "EphemeralOSDiskSupported": truth(s.EphemeralGB > 0), "CachedDiskBytes": fmt.Sprint(s.EphemeralGB * 1e9),
			}, func(name, value string) *armaks.ResourceSKUCapabilities {
				return &armaks.ResourceSKUCapabilities{Name: &name, Value: &value}
			}),
		}
		if s.Name == RestrictedSize {
			sku.Restrictions = []*armaks.ResourceSKURestrictions{{
				Type: new(armaks.ResourceSKURestrictionsTypeZone), RestrictionInfo: &armaks.ResourceSKURestrictionInfo{Zones: []*string{new("3")}},
			}}
		}
		return sku
	})})
}

type priceItem struct {
	Size    string  `json:"armSkuName"`
	SKU     string  `json:"skuName"`
	Product string  `json:"productName"`
	Meter   string  `json:"meterName"`
	Price   float64 `json:"retailPrice"`
}

// listPrices follows each size's Linux prices with those that are not to be used.
func listPrices(r *http.Request) reply {
	pages := lo.Chunk(lo.FlatMap(allSizes, func(s sizes.Size, _ int) []priceItem {
		name, price := s.Name, allPrices[s.Name]
		return []priceItem{
			{name, name, "Virtual Machines", name, price.OnDemand}, {name, name + " Spot", "Virtual Machines", name + " Spot", price.Spot},
			{name, name, "Virtual Machines Windows", name, 2 * price.OnDemand}, {name, name, "Series Cloud Services", name, 3 * price.OnDemand},
			{name, name + " Low Priority", "Virtual Machines", name + " Low Priority", price.OnDemand / 5},
		}
	}), 1000)
	page, _ := strconv.Atoi(r.FormValue("page"))
	return answer(http.StatusOK, struct {
		Items        []priceItem
		NextPageLink string
	}{lo.NthOrEmpty(pages, page), lo.Ternary(page+1 < len(pages), fmt.Sprint(origin(r), "/prices?page=", page+1), "")})
}

package azsim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

// The keys of Settings.Quotas that are not a family's name.
const TotalQuota, SpotQuota = "cores", "lowPriorityCores"

// usagesPerPage is small, so that a few quotas need a second page.
const usagesPerPage = 2

var sizesByName = lo.KeyBy(allSizes, func(s sizes.Size) string { return s.Name })

// draw returns how many vCPUs the machine takes of the quota, whose name may differ from its family's in case and spacing.
func draw(m armaks.Machine, quota string) int64 {
	size := sizesByName[*m.Properties.Hardware.VMSize]
	isFamily := strings.EqualFold(strings.ReplaceAll(quota, " ", ""), strings.ReplaceAll(size.Family, " ", ""))
	spot := m.Properties.Priority != nil
	if spot && quota == SpotQuota || !spot && (quota == TotalQuota || isFamily) {
		return size.CPUs
	}
	return 0
}

// usage counts the machines of any cluster that have a VM or are getting one.
func (a *Azure) usage(quota string) (cores int64) {
	for _, m := range a.machines {
		if m.is("Creating") || lo.FromPtr(m.Properties.Status.VMState) == armaks.VMStateRunning {
			cores += draw(m.Machine, quota)
		}
	}
	return cores
}

// overQuota returns the compute service's refusal of a new machine, or nil.
func (a *Azure) overQuota(m armaks.Machine) *Error {
	for _, quota := range slices.Sorted(maps.Keys(a.settings.Quotas)) {
		limit, used, needed := a.settings.Quotas[quota], a.usage(quota), draw(m, quota)
		if needed == 0 || used+needed <= limit {
			continue
		}
		title := quota + " Cores"
		switch quota {
		case TotalQuota:
			title = "Total Regional Cores"
		case SpotQuota:
			title = "LowPriorityCores"
		}
		return &Error{"OperationNotAllowed", fmt.Sprintf("Operation could not be completed as it results in exceeding approved %s quota. Additional details - "+
			"Deployment Model: Resource Manager, Location: %s, Current Limit: %d, Current Usage: %d, Additional Required: %d, (Minimum) New Limit Required: %d.",
			title, Region, limit, used, needed, used+needed)}
	}
	return nil
}

type usageItem struct {
	Name struct {
		Value string `json:"value"`
	} `json:"name"`
	Current int64 `json:"currentValue"`
	Limit   int64 `json:"limit"`
}

func (a *Azure) listUsages(r *http.Request) reply {
	if a.settings.QuotasForbidden {
		return refuse(http.StatusForbidden, Error{"AuthorizationFailed", "The client does not have authorization to perform action 'Microsoft.Compute/locations/usages/read'."})
	}
	var result struct {
		Value    []usageItem `json:"value"`
		NextLink string      `json:"nextLink,omitempty"`
	}
	pages := lo.Chunk(slices.Sorted(maps.Keys(a.settings.Quotas)), usagesPerPage)
	page, _ := strconv.Atoi(r.FormValue("page"))
	for _, quota := range lo.NthOrEmpty(pages, page) {
		item := usageItem{Current: a.usage(quota), Limit: a.settings.Quotas[quota]}
		item.Name.Value = quota
		result.Value = append(result.Value, item)
	}
	if page+1 < len(pages) {
		result.NextLink = fmt.Sprint(origin(r), r.URL.Path, "?page=", page+1)
	}
	return answer(http.StatusOK, result)
}

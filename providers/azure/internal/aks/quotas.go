package aks

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/sizes"
)

// The quotas of a region that are not a family's.
const quotaTotal, quotaSpot = "cores", "lowPriorityCores"

// Quotas is how many vCPUs were left of each of a region's quotas. It never changes, and its zero value allows everything.
type Quotas struct{ left map[string]int64 }

// quotaKey evens out Azure's spelling, which has both "standardDSv5Family" and "Standard NCASv3_T4 Family".
func quotaKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, " ", "")) }

// Allow reports whether one more VM of the size fits. A spot VM draws on the spot quota alone, and any other on both its
// family's and the region's total. A quota that Azure does not list is no limit.
func (q Quotas) Allow(size sizes.Size, spot bool) bool {
	fits := func(quota string) bool {
		left, limited := q.left[quotaKey(quota)]
		return !limited || size.CPUs <= left
	}
	if spot {
		return fits(quotaSpot)
	}
	return fits(size.Family) && fits(quotaTotal)
}

// usagePage is a reply of the compute service's Usage API.
type usagePage struct {
	Value []struct {
		Name                struct{ Value string }
		CurrentValue, Limit int64
	}
	NextLink string
}

// ReadQuotas returns all of the region's, or an error. It does without the compute SDK, which is very large for one call.
// The call is not AKS's, and so does not spend its rate limit.
func (c *Client) ReadQuotas(ctx context.Context, region string) (Quotas, error) {
	left, nextLink := map[string]int64{}, ""
	for {
		page, err := getJSON[usagePage](ctx, c, "providers/Microsoft.Compute/locations/"+url.PathEscape(region)+"/usages", "2026-04-01", nextLink)
		if err != nil {
			return Quotas{}, fmt.Errorf("reading the vCPU quotas of %s: %w", region, err)
		}
		for _, usage := range page.Value {
			left[quotaKey(usage.Name.Value)] = usage.Limit - usage.CurrentValue
		}
		if page.NextLink == "" {
			return Quotas{left}, nil
		}
		nextLink = page.NextLink
	}
}

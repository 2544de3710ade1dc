package ec2data

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"
)

// pricingRegions maps the start of a region's name to the nearest region with a Pricing API.
var pricingRegions = map[string]string{"eu": "eu-central-1", "ap": "ap-south-1", "cn": "cn-northwest-1"}

// HasPricingAPI reports whether the region's partition publishes prices.
func HasPricingAPI(region string) bool {
	return !strings.HasPrefix(region, "us-gov-") && !strings.Contains(region, "-iso")
}

// PricingClient returns a client for the prices of the configuration's region.
func PricingClient(cfg aws.Config) *pricing.Client {
	area, _, _ := strings.Cut(cfg.Region, "-")
	return pricing.NewFromConfig(cfg, func(o *pricing.Options) { o.Region = cmp.Or(pricingRegions[area], "us-east-1") })
}

// Prices returns the hourly Linux on-demand price of each type in a region: in yuan for China,
// and in dollars elsewhere. It never returns part of the list.
func Prices(ctx context.Context, client pricing.GetProductsAPIClient, region string) (map[string]float64, error) {
	prices := map[string]float64{}
	// Bare metal is listed only under dedicated tenancy.
	for _, kind := range [][2]string{{"Dedicated", "Compute Instance (bare metal)"}, {"Shared", "Compute Instance"}} {
		if err := readPrices(ctx, client, region, kind[0], kind[1], prices); err != nil {
			return nil, fmt.Errorf("reading on-demand prices: %w", err)
		}
	}
	if len(prices) == 0 {
		return nil, fmt.Errorf("the Pricing API lists no instance types in %s", region)
	}
	return prices, nil
}

// product is one entry of a price list.
type product struct {
	Product struct{ Attributes struct{ InstanceType string } }
	Terms   struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				PricePerUnit struct {
					USD, CNY float64 `json:",string"`
				}
			}
		}
	}
}

func readPrices(ctx context.Context, client pricing.GetProductsAPIClient, region, tenancy, family string, prices map[string]float64) error {
	input := &pricing.GetProductsInput{ServiceCode: aws.String("AmazonEC2"), MaxResults: aws.Int32(100)}
	for field, value := range map[string]string{
		"regionCode": region, "operatingSystem": "Linux", "preInstalledSw": "NA", "capacitystatus": "Used",
		"marketoption": "OnDemand", "tenancy": tenancy, "productFamily": family,
	} {
		input.Filters = append(input.Filters, types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: &value})
	}
	for pages := pricing.NewGetProductsPaginator(client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, item := range page.PriceList {
			var p product
			if err := json.Unmarshal([]byte(item), &p); err != nil {
				return err
			}
			for _, term := range p.Terms.OnDemand {
				for _, rate := range term.PriceDimensions {
					if price := cmp.Or(rate.PricePerUnit.USD, rate.PricePerUnit.CNY); price > 0 {
						prices[p.Product.Attributes.InstanceType] = price
					}
				}
			}
		}
	}
	return nil
}

package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
)

// pricingRegion serves the dollar prices of every commercial region.
const pricingRegion = "us-east-1"

func readAccount(ctx context.Context, region string) (*ec2data.Table, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return nil, err
	}
	table, err := ec2data.Describe(ctx, ec2.NewFromConfig(cfg), ec2data.Embedded())
	if err != nil {
		return nil, err
	}
	client := pricing.NewFromConfig(cfg, func(o *pricing.Options) { o.Region = pricingRegion })
	prices := map[string]float64{}
	// Bare metal is listed only under dedicated tenancy.
	for _, kind := range [][2]string{{"Dedicated", "Compute Instance (bare metal)"}, {"Shared", "Compute Instance"}} {
		if err := readPrices(ctx, client, region, kind[0], kind[1], prices); err != nil {
			return nil, fmt.Errorf("reading prices: %w", err)
		}
	}
	for i := range table.Types {
		table.Types[i].Price = prices[table.Types[i].Name]
	}
	return table, nil
}

// product is one entry of a price list.
type product struct {
	Product struct{ Attributes struct{ InstanceType string } }
	Terms   struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				PricePerUnit struct {
					USD float64 `json:",string"`
				}
			}
		}
	}
}

func readPrices(ctx context.Context, client *pricing.Client, region, tenancy, family string, prices map[string]float64) error {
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
					if rate.PricePerUnit.USD > 0 {
						prices[p.Product.Attributes.InstanceType] = rate.PricePerUnit.USD
					}
				}
			}
		}
	}
	return nil
}

package main

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
)

func readAccount(ctx context.Context, region string) (*ec2data.Table, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return nil, err
	}
	table, err := ec2data.Describe(ctx, ec2.NewFromConfig(cfg), ec2data.Embedded())
	if err != nil {
		return nil, err
	}
	prices, err := ec2data.Prices(ctx, ec2data.PricingClient(cfg), region)
	if err != nil {
		return nil, err
	}
	for i := range table.Types {
		table.Types[i].Price = prices[table.Types[i].Name]
	}
	return table, nil
}

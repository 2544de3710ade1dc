package instancetype

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/ec2data"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/stock"
)

// API is the part of EC2 that says what is sold, and for how much.
type API interface {
	ec2data.API
	ec2.DescribeSpotPriceHistoryAPIClient
}

// Live serves the catalogues of an account. Call RefreshTypes once before anything else.
type Live struct {
	API      API
	Region   string
	Settings Settings
	Stock    *stock.Book

	mu         sync.Mutex
	table      *ec2data.Table
	spotPrices map[placement]float64
	// edition counts refreshes.
	edition int
	byClass map[string]cached
}

// cached is one class's catalogue. Shortages change often, so the types are also kept without them.
type cached struct {
	inStockVersion string
	inStock        []*cloudprovider.InstanceType
	catalog        *cloudprovider.Catalog
}

// RefreshTypes reads the region's types and zones. On failure the last reading stays.
func (l *Live) RefreshTypes(ctx context.Context) error {
	prices := ec2data.Embedded()
	table, err := ec2data.Describe(ctx, l.API, prices)
	if err != nil {
		return err
	}
	if l.Region != prices.Region {
		log.FromContext(ctx).Info("On-demand prices are those of another region", "region", l.Region, "pricesOf", prices.Region)
	}
	if n := lo.CountBy(table.Types, func(t ec2data.Type) bool { return t.Price == 0 }); n > 0 {
		log.FromContext(ctx).Info("Some instance types have no price in the built-in table and will not be launched", "count", n, "tableDate", prices.Date)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.table = table
	l.edition++
	return nil
}

// RefreshSpotPrices reads the current spot prices. On failure the last reading stays.
func (l *Live) RefreshSpotPrices(ctx context.Context) error {
	prices, times := map[placement]float64{}, map[placement]time.Time{}
	pages := ec2.NewDescribeSpotPriceHistoryPaginator(l.API, &ec2.DescribeSpotPriceHistoryInput{
		StartTime:           aws.Time(time.Now()),
		ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("describing spot prices: %w", err)
		}
		for _, row := range page.SpotPriceHistory {
			where, when := placement{string(row.InstanceType), aws.ToString(row.AvailabilityZone)}, aws.ToTime(row.Timestamp)
			if price, err := strconv.ParseFloat(aws.ToString(row.SpotPrice), 64); err == nil && price > 0 && !when.Before(times[where]) {
				prices[where], times[where] = price, when
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spotPrices = prices
	l.edition++
	return nil
}

// Catalog returns the class's catalogue from memory: the same one until something in it changes.
func (l *Live) Catalog(class *awsv1.EC2NodeClass) (*cloudprovider.Catalog, error) {
	fingerprint := classVersion(class)
	l.mu.Lock()
	defer l.mu.Unlock()
	shortages := l.Stock.Current()
	fullZones := zonesWithoutAddresses(class, shortages)
	inStockVersion := fmt.Sprintf("%s/%d", fingerprint, l.edition)
	version := fmt.Sprintf("%s/%d%v", inStockVersion, shortages.Version, fullZones)
	entry := l.byClass[class.Name]
	if entry.catalog != nil && entry.catalog.Version == version {
		return entry.catalog, nil
	}

	m := market{region: l.Region, types: l.table.Types, zones: zonesOf(class), spotPrices: l.spotPrices}
	if entry.inStockVersion != inStockVersion {
		types, err := build(class, m, l.Settings)
		if err != nil {
			return nil, fmt.Errorf("EC2NodeClass %s: %w", class.Name, err)
		}
		entry = cached{inStockVersion: inStockVersion, inStock: types}
	}
	entry.catalog = &cloudprovider.Catalog{Version: version, Source: source(m), InstanceTypes: markShortages(class.Name, entry.inStock, shortages, fullZones)}
	l.byClass = lo.Assign(l.byClass, map[string]cached{class.Name: entry})
	return entry.catalog, nil
}

// Forget frees the memory of a class that is gone.
func (l *Live) Forget(className string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byClass, className)
}

// Labels returns a type's labels under the class, even if the class can no longer launch it.
// It returns nil for a type that the region does not list.
func (l *Live) Labels(class *awsv1.EC2NodeClass, instanceType string) map[string]string {
	l.mu.Lock()
	t := l.table.Find(instanceType)
	l.mu.Unlock()
	if t == nil {
		return nil
	}
	return labelsOf(t, family.Of(&class.Spec))
}

package model

import (
	"fmt"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// maxPrice keeps the sum over any fleet finite.
const maxPrice = 1e9

// CheckPrices names a price that cannot be compared or summed, such as NaN.
func CheckPrices(catalog *cloudprovider.Catalog) error {
	for _, t := range catalog.InstanceTypes {
		for i := range t.Offerings {
			for _, price := range [...]float64{t.DiskPrice, t.Offerings[i].Price, t.Offerings[i].RankPrice} {
				if !(price >= 0 && price <= maxPrice) {
					return fmt.Errorf("instance type %s has a price of %v in zone %s; it must be from 0 to %.0f", t.Name, price, t.Offerings[i].Zone, maxPrice)
				}
			}
		}
	}
	return nil
}

package sim

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

const (
	marketName = "sim-market"
	// marketKey holds a list of rules in YAML. A new format would take a new key.
	marketKey = "rules"

	maxPriceFactor = 1000
)

// rule changes the offerings whose nodes' labels match its selector.
type rule struct {
	Selector    string   `json:"selector"`
	SoldOut     bool     `json:"soldOut"`
	PriceFactor *float64 `json:"priceFactor"`
}

// quote is how an offering stands against the list price.
type quote struct {
	soldOut bool
	factor  float64
}

// market returns a quote for each SKU.
func (c cloud) market(ctx context.Context) (map[string]quote, error) {
	stored := &corev1.ConfigMap{}
	if err := c.kube.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: marketName}, stored); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the market: %w", err)
	}
	quotes, err := quotesOf(stored.Data[marketKey], choicesBySKU(0))
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s/%s: %w", c.namespace, marketName, err)
	}
	return quotes, nil
}

func quotesOf(text string, choices map[string]cloudprovider.Choice) (map[string]quote, error) {
	var rules []rule
	if err := yaml.UnmarshalStrict([]byte(text), &rules); err != nil {
		return nil, fmt.Errorf("%s: %w", marketKey, err)
	}
	quotes := map[string]quote{}
	for sku := range choices {
		quotes[sku] = quote{factor: 1}
	}
	for i, r := range rules {
		selector, err := labels.Parse(r.Selector)
		if err != nil {
			return nil, fmt.Errorf("%s[%d].selector: %w", marketKey, i, err)
		}
		if f := r.PriceFactor; f != nil && (*f <= 0 || *f > maxPriceFactor) {
			return nil, fmt.Errorf("%s[%d].priceFactor is %v; it must be above 0 and at most %d", marketKey, i, *f, maxPriceFactor)
		}
		for sku, choice := range choices {
			if q := quotes[sku]; selector.Matches(labels.Set(choice.Type.NodeLabels(&choice.Offering))) {
				q.soldOut = q.soldOut || r.SoldOut
				if r.PriceFactor != nil {
					q.factor = *r.PriceFactor
				}
				quotes[sku] = q
			}
		}
	}
	return quotes, nil
}

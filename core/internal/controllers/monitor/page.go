package monitor

import (
	"maps"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/dovetail-autoscaler/dovetail/core/internal/metrics"
)

// page collects one scrape's gauges. A large cluster has a hundred thousand, so they share their
// labels, and skip the registry, which would copy, hash and sort each.
type page struct {
	byName map[string]*dto.MetricFamily
	pairs  map[[2]string]*dto.LabelPair
}

func newPage() *page {
	return &page{byName: map[string]*dto.MetricFamily{}, pairs: map[[2]string]*dto.LabelPair{}}
}

type labels = []*dto.LabelPair

// with returns the base and the named values. To Prometheus an empty label is an absent one,
// so those are left out.
func (p *page) with(base labels, names []string, values ...string) labels {
	all := append(make(labels, 0, len(base)+len(values)), base...)
	for i, value := range values {
		if value == "" {
			continue
		}
		key := [2]string{names[i], value}
		pair := p.pairs[key]
		if pair == nil {
			pair = &dto.LabelPair{Name: &names[i], Value: new(value)}
			p.pairs[key] = pair
		}
		all = append(all, pair)
	}
	return all
}

// put adds a series whose label values are in the order of the family's labels.
func (p *page) put(family *metrics.Family, value float64, values ...string) {
	p.add(family, value, p.with(nil, family.Labels, values...))
}

func (p *page) add(family *metrics.Family, value float64, set labels) {
	gauges := p.byName[family.Name]
	if gauges == nil {
		gauges = &dto.MetricFamily{Name: &family.Name, Help: &family.Help, Type: dto.MetricType_GAUGE.Enum()}
		p.byName[family.Name] = gauges
	}
	gauges.Metric = append(gauges.Metric, &dto.Metric{Label: set, Gauge: &dto.Gauge{Value: &value}})
}

func (p *page) families() []*dto.MetricFamily {
	return slices.SortedFunc(maps.Values(p.byName), func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
}

// labelName makes a Kubernetes key fit to name a label.
var labelName = strings.NewReplacer("/", "_", ".", "_", "-", "_").Replace

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

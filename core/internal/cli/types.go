package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Catalog returns the command that lists instance types.
func Catalog(provider Provider) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "catalog [PATTERN...]",
		Short: "List instance types with their allocatable resources and prices",
		Long: `List instance types with their allocatable resources and their lowest hourly prices.

Patterns match names, with * and ? as wildcards. The selector matches the labels of a node,
as in kubectl; it also takes > and <, and a key's domain may be left out. With -o json the
output is a file for 'plan --catalog'. No cluster is contacted.`,
		Example: `  dovetail catalog 'm7*' -l 'instance-cpu>8,arch=arm64'
  dovetail catalog --account -f class.yaml -o json > catalog.json`,
	}
	files := cmd.Flags().StringArrayP("filename", "f", nil, "manifests with the node class to size nodes by: a `file`, a directory, or -; can be repeated")
	className := cmd.Flags().String("class", "", "`name` of the node class, if the manifests have several")
	selector := cmd.Flags().StringP("selector", "l", "", "label `selector` that offerings must match")
	origin := newCatalogOrigin(cmd, provider)
	order := addChoice(cmd, "sort-by", "", "order of the types", "name", "price")
	output := addChoice(cmd, "output", "o", "format", "table", "json")
	cmd.RunE = func(cmd *cobra.Command, patterns []string) error {
		request, err := readClass(cmd, provider, *files, *className)
		if err != nil {
			return err
		}
		catalogOf, err := origin.open(cmd)
		if err != nil {
			return err
		}
		whole, err := catalogOf(request)
		if err != nil {
			return err
		}
		catalog, err := filterCatalog(whole, patterns, *selector, provider.Labels)
		if err != nil {
			return err
		}
		slices.SortFunc(catalog.InstanceTypes, func(a, b *cloudprovider.InstanceType) int {
			byPrice := cmp.Compare(cheapest(a.Offerings).Price, cheapest(b.Offerings).Price)
			return cmp.Or(lo.Ternary(order.value == "price", byPrice, 0), cmp.Compare(a.Name, b.Name))
		})
		if output.value == "json" {
			pool, _ := provider.Defaults()
			dropLabel(catalog, pool.Spec.Template.Spec.NodeClassRef.LabelKey())
			return writeJSON(cmd.OutOrStdout(), catalog)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), catalogText(catalog, provider.Labels))
		return err
	}
	return cmd
}

// readClass returns a request for the catalogue of the class that the command line means.
func readClass(cmd *cobra.Command, provider Provider, files []string, name string) (request cloudprovider.CatalogRequest, err error) {
	if len(files) == 0 {
		if name != "" {
			return request, errors.New("--class needs -f, with the manifests that hold the class")
		}
		_, request.Class = provider.Defaults()
		return request, nil
	}
	options, err := provider.reading(cmd)
	if err != nil {
		return request, err
	}
	read, err := manifest.Read(cmd.Context(), files, options)
	if err != nil {
		return request, err
	}
	warn(cmd, read.Warnings)
	classes := map[string]cloudprovider.NodeClass{}
	for _, object := range read.Objects {
		if class, ok := object.(cloudprovider.NodeClass); ok {
			classes[class.GetName()] = class
		}
	}
	names := slices.Sorted(maps.Keys(classes))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	switch {
	case len(names) == 0:
		return request, fmt.Errorf("found no node class in %s", strings.Join(files, ", "))
	case classes[name] == nil:
		return request, fmt.Errorf("--class must name one of the classes in the manifests: %s", strings.Join(names, ", "))
	}
	request = catalogRequest(read.Objects)
	request.Class = classes[name]
	return request, nil
}

// filterCatalog returns a new catalogue of the offerings that match.
func filterCatalog(whole *cloudprovider.Catalog, patterns []string, selectorText string, keys cloudprovider.Labels) (*cloudprovider.Catalog, error) {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("pattern %q: %w", pattern, err)
		}
	}
	selector, err := parseSelector(selectorText, whole, keys)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	catalog := &cloudprovider.Catalog{Source: whole.Source}
	for _, t := range whole.InstanceTypes {
		if len(patterns) > 0 && lo.NoneBy(patterns, func(pattern string) bool { matches, _ := path.Match(pattern, t.Name); return matches }) {
			continue
		}
		kept := *t
		kept.Offerings = lo.Filter(t.Offerings, func(o cloudprovider.Offering, _ int) bool {
			return selector.Empty() || selector.Matches(labels.Set(t.NodeLabels(&o)))
		})
		if len(kept.Offerings) > 0 {
			catalog.InstanceTypes = append(catalog.InstanceTypes, &kept)
		}
	}
	if len(catalog.InstanceTypes) == 0 {
		return nil, fmt.Errorf("none of the %s matches", english.Count(len(whole.InstanceTypes), "instance type"))
	}
	return catalog, nil
}

// dropLabel takes the class's name out of a filtered catalogue, since a file serves classes of any name.
func dropLabel(catalog *cloudprovider.Catalog, key string) {
	for _, t := range catalog.InstanceTypes {
		t.Labels = lo.OmitByKeys(t.Labels, []string{key})
		for i := range t.Offerings {
			t.Offerings[i].Labels = lo.OmitByKeys(t.Offerings[i].Labels, []string{key})
		}
	}
}

// parseSelector refuses a key that no node can have: with != it would match everything.
func parseSelector(text string, catalog *cloudprovider.Catalog, keys cloudprovider.Labels) (labels.Selector, error) {
	terms, err := labels.ParseToRequirements(text)
	if err != nil || len(terms) == 0 {
		return labels.Everything(), err
	}
	known := lo.Keyify(append([]string{corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, v1.LabelCapacityType}, keys.WellKnown...))
	for _, t := range catalog.InstanceTypes {
		for _, set := range []map[string]string{t.Labels, lo.FirstOrEmpty(t.Offerings).Labels} {
			maps.Copy(known, lo.Keyify(lo.Keys(set)))
		}
	}
	names := slices.Sorted(maps.Keys(known))
	selector := labels.NewSelector()
	for _, term := range terms {
		key, ok := lo.Find(names, func(key string) bool { return key == keys.Canonical(term.Key()) || render.ShortName(key) == term.Key() })
		if !ok {
			return nil, fmt.Errorf("there is no label %s; the labels are %s", term.Key(), strings.Join(lo.Map(names, func(key string, _ int) string { return render.ShortName(key) }), ", "))
		}
		whole, err := labels.NewRequirement(key, term.Operator(), term.ValuesUnsorted())
		if err != nil {
			return nil, err
		}
		selector = selector.Add(*whole)
	}
	return selector, nil
}

func cheapest(offerings []cloudprovider.Offering) cloudprovider.Offering {
	return lo.MinBy(offerings, func(a, b cloudprovider.Offering) bool { return a.Price < b.Price })
}

// supply gives the room left in the offerings' allotments, or else their lowest price.
func supply(offerings []cloudprovider.Offering) string {
	room := map[string]int64{}
	for _, o := range offerings {
		if o.Allotment != nil {
			room[o.Labels[o.Allotment.Label]] = o.Allotment.Left
		}
	}
	switch {
	case len(offerings) == 0:
		return "-"
	case len(room) > 0:
		return fmt.Sprint(lo.Sum(lo.Values(room)), " free")
	}
	return fmt.Sprintf("%.4f", cheapest(offerings).Price)
}

func catalogText(catalog *cloudprovider.Catalog, keys cloudprovider.Labels) string {
	sold := keys.Sold()
	rows := [][]string{slices.Concat(
		[]string{"TYPE", "ARCH", "CPU", "SPEED", "MEMORY", "PODS", "ZONES"},
		lo.Map(sold, func(capacityType string, _ int) string { return strings.ToUpper(capacityType) }), []string{"DEVICES"})}
	for _, t := range catalog.InstanceTypes {
		offerings := lo.GroupBy(t.Offerings, func(o cloudprovider.Offering) string { return o.CapacityType })
		zones := lo.Uniq(lo.FilterMap(t.Offerings, func(o cloudprovider.Offering, _ int) (string, bool) { return o.Zone, !model.IsRegional(keys, o.Zone) }))
		var devices []string
		for _, name := range slices.Sorted(maps.Keys(t.Allocatable)) {
			if amount := t.Allocatable[name]; strings.Contains(string(name), "/") {
				devices = append(devices, render.ShortName(string(name))+"="+amount.String())
			}
		}
		rows = append(rows, slices.Concat([]string{
			t.Name, cmp.Or(t.Labels[corev1.LabelArchStable], "-"),
			fmt.Sprintf("%.2f", t.Allocatable.Cpu().AsApproximateFloat64()), lo.Ternary(t.CPUSpeed > 0, fmt.Sprintf("%.2f", t.CPUSpeed), "-"),
			fmt.Sprintf("%.1fGi", t.Allocatable.Memory().AsApproximateFloat64()/(1<<30)),
			t.Allocatable.Pods().String(), strconv.Itoa(len(zones)),
		}, lo.Map(sold, func(capacityType string, _ int) string { return supply(offerings[capacityType]) }), []string{cmp.Or(strings.Join(devices, ","), "-")}))
	}
	render.AlignRight(rows, 2, len(rows[0])-1)
	var out strings.Builder
	render.WriteTable(&out, "", rows)
	fmt.Fprintf(&out, "\n%s. Resources are allocatable, a typical CPU has speed 1, and prices are the lowest for an hour.\n", english.Count(len(catalog.InstanceTypes), "instance type"))
	if catalog.Source != "" {
		fmt.Fprintf(&out, "Prices: %s.\n", catalog.Source)
	}
	return out.String()
}

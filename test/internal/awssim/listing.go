package awssim

import (
	"cmp"
	"encoding/xml"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

const (
	maxFilterValues = 200
	maxTags         = 50
)

// Tags are a resource's tags.
type Tags map[string]string

// MarshalXML writes EC2's tagSet.
func (t Tags) MarshalXML(encoder *xml.Encoder, start xml.StartElement) error {
	type tag struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	}
	return encoder.EncodeElement(items[tag]{lo.Map(slices.Sorted(maps.Keys(t)), func(key string, _ int) tag { return tag{key, t[key]} })}, start)
}

type items[T any] struct {
	Items []T `xml:"item"`
}

// listing says how a Describe action selects and pages one type of resource.
type listing[T any] struct {
	// set names the reply's list.
	set     string
	maxPage int
	// shortPage, if set, ends a page early, as EC2 may.
	shortPage int
	// filters gives a resource's values for each filter's name.
	filters map[string]func(T) []string
	tags    func(T) Tags
	// hidden, if set, picks out resources that are too new to be listed.
	hidden func(T) bool
	// keys are parameters, such as InstanceId, that name resources which must exist.
	keys []key[T]
}

type key[T any] struct {
	param, notFound string
	of              func(T) string
}

func one[T any](value func(T) string) func(T) []string {
	return func(item T) []string { return []string{value(item)} }
}

// describe answers with one page of the resources that the request selects.
func describe[T, Wire any](l listing[T], p params, all []T, render func(T) Wire) (reply, error) {
	selected, err := l.selector(p, all)
	if err != nil {
		return nil, err
	}
	size := l.maxPage
	if p.get("MaxResults") != "" {
		if size = p.number("MaxResults"); size < 1 || size > l.maxPage {
			return nil, fail("InvalidParameterValue", "MaxResults must be between 1 and %d", l.maxPage)
		}
	}
	// The token is a place in the unfiltered list, so a change of state between pages skips nothing.
	start := p.number("NextToken")
	if p.get("NextToken") != "" && start <= 0 {
		return nil, fail("InvalidPaginationToken", "The token '%s' is not valid", p.get("NextToken"))
	}
	var page items[Wire]
	next := ""
	for i := start; i < len(all) && next == ""; i++ {
		switch {
		case !selected(all[i]):
		case len(page.Items) == min(size, cmp.Or(l.shortPage, size)):
			next = strconv.Itoa(i)
		default:
			page.Items = append(page.Items, render(all[i]))
		}
	}
	return struct {
		Set  named
		Next string `xml:"nextToken,omitempty"`
	}{named{l.set, page}, next}, nil
}

func (l listing[T]) selector(p params, all []T) (func(T) bool, error) {
	var tests []func(T) bool
	if l.hidden != nil {
		all = lo.Reject(all, func(item T, _ int) bool { return l.hidden(item) })
		tests = append(tests, func(item T) bool { return !l.hidden(item) })
	}
	for _, key := range l.keys {
		wanted := p.strings(key.param)
		if len(wanted) == 0 {
			continue
		}
		if missing := lo.Without(wanted, lo.Map(all, func(item T, _ int) string { return key.of(item) })...); len(missing) > 0 {
			return nil, fail(key.notFound, "The %s '%s' does not exist", key.param, strings.Join(missing, ", "))
		}
		tests = append(tests, func(item T) bool { return slices.Contains(wanted, key.of(item)) })
	}
	total := 0
	for _, filter := range p.structs("Filter") {
		values := l.field(filter.get("Name"))
		if values == nil {
			return nil, fail("InvalidParameterValue", "The filter '%s' is invalid", filter.get("Name"))
		}
		patterns := lo.Map(filter.strings("Value"), func(pattern string, _ int) func(string) bool { return glob(pattern) })
		if total += len(patterns); total > maxFilterValues {
			return nil, fail("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxFilterValues)
		}
		tests = append(tests, func(item T) bool {
			return slices.ContainsFunc(patterns, func(matches func(string) bool) bool { return slices.ContainsFunc(values(item), matches) })
		})
	}
	return func(item T) bool { return lo.EveryBy(tests, func(test func(T) bool) bool { return test(item) }) }, nil
}

func (l listing[T]) field(name string) func(T) []string {
	if l.tags != nil && name == "tag-key" {
		return func(item T) []string { return lo.Keys(l.tags(item)) }
	}
	if key, ok := strings.CutPrefix(name, "tag:"); ok && l.tags != nil {
		return func(item T) []string {
			if value, ok := l.tags(item)[key]; ok {
				return []string{value}
			}
			return nil
		}
	}
	return l.filters[name]
}

// glob understands EC2's wildcards, * and ?, and a backslash before either.
func glob(pattern string) func(string) bool {
	if !strings.ContainsAny(pattern, `*?\`) {
		return func(value string) bool { return value == pattern }
	}
	wildcards := strings.NewReplacer(`\\\\`, `\\`, `\\\*`, `\*`, `\\\?`, `\?`, `\*`, ".*", `\?`, ".")
	return regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))) + "$").MatchString
}

func itself[T any](item T) T { return item }

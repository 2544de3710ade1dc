package awssim

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// params is a query-protocol request, or one structure within it.
type params struct{ values url.Values }

func (p params) get(name string) string { return p.values.Get(name) }

// number is zero for a parameter that is absent.
func (p params) number(name string) int {
	n, _ := strconv.Atoi(p.get(name))
	return n
}

// strings reads name.1, name.2 and so on.
func (p params) strings(name string) []string {
	var list []string
	for i := 1; p.values.Has(name + "." + strconv.Itoa(i)); i++ {
		list = append(list, p.get(name+"."+strconv.Itoa(i)))
	}
	return list
}

// structs reads name.1.Field, name.2.Field and so on.
func (p params) structs(name string) []params {
	byIndex := map[int]params{}
	for key, value := range p.values {
		rest, ok := strings.CutPrefix(key, name+".")
		if !ok {
			continue
		}
		digits, field, _ := strings.Cut(rest, ".")
		if i, err := strconv.Atoi(digits); err == nil {
			if byIndex[i].values == nil {
				byIndex[i] = params{url.Values{}}
			}
			byIndex[i].values[field] = value
		}
	}
	var list []params
	for _, i := range slices.Sorted(maps.Keys(byIndex)) {
		list = append(list, byIndex[i])
	}
	return list
}

// tags reads a list of keys and values.
func (p params) tags(name string) Tags {
	tags := Tags{}
	for _, tag := range p.structs(name) {
		tags[tag.get("Key")] = tag.get("Value")
	}
	return tags
}

// tagsFor reads the tags that a list of tag specifications gives to one type of resource.
func (p params) tagsFor(name, resourceType string) Tags {
	tags := Tags{}
	for _, specification := range p.structs(name) {
		if specification.get("ResourceType") == resourceType {
			maps.Copy(tags, specification.tags("Tag"))
		}
	}
	return tags
}

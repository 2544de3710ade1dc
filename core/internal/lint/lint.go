// Package lint finds the faults in manifests: those that admission refuses, and the mistakes
// that it lets through. It warns only where the input itself shows the mistake, and is silent
// where the answer lies in a cluster or an account.
//
// A service is a workload whose pods run until they are stopped. A tree of files may serve several
// clusters, so of objects that share a name, the one nearest in the tree is taken to be meant.
package lint

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/schedule"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// AnnotationIgnore, on any object, lists with commas the warnings that `dovetail validate` is not to give about it.
const AnnotationIgnore = "dovetail.sh/validate-ignore"

// Severities.
const (
	Error   = "error"
	Warning = "warning"
)

// Finding is one fault.
type Finding struct {
	Severity string `json:"severity"`
	Check    string `json:"check"`
	File     string `json:"file"`
	// Line is where the object's document starts.
	Line    int    `json:"line"`
	Kind    string `json:"kind,omitempty"`
	Name    string `json:"name,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Provider is what the checks need to know of a cloud.
type Provider struct {
	cloudprovider.Advisor
	Labels    cloudprovider.Labels
	ClassKind schema.GroupVersionKind
	// DefaultClass stands in for a class that is not in the input.
	DefaultClass cloudprovider.NodeClass
	Catalog      cloudprovider.CatalogFunc
	// OwnZones says that the catalogue's zones are the user's own, so that pools can be held to them.
	OwnZones bool
}

type linter struct {
	Provider
	classes  []*manifest.Entry
	catalogs map[cloudprovider.NodeClass]*cloudprovider.Catalog
	pools    []*pool
	services []*service
	pdbs     []*manifest.Entry
	overlays []*manifest.Entry
	// covered has the services of each PDB, and namesakes those of each kind and name.
	covered   map[*manifest.Entry][]*service
	namesakes map[string][]*service
	// hostsOf caches hosts, and kinds kindsOf.
	hostsOf  map[hostsKey]map[*pool][]node
	kinds    map[*cloudprovider.Catalog]kinds
	findings map[*manifest.Entry][]Finding
	scalers  map[string][]autoscaler
}

// Check returns the findings in the order of the input.
func Check(entries []manifest.Entry, provider Provider) []Finding {
	l := &linter{
		Provider: provider, findings: map[*manifest.Entry][]Finding{}, scalers: map[string][]autoscaler{},
		catalogs: map[cloudprovider.NodeClass]*cloudprovider.Catalog{},
		covered:  map[*manifest.Entry][]*service{}, namesakes: map[string][]*service{},
		hostsOf: map[hostsKey]map[*pool][]node{}, kinds: map[*cloudprovider.Catalog]kinds{},
	}
	for i := range entries {
		l.read(&entries[i])
	}
	for _, p := range l.pools {
		l.checkTypes(p)
		l.checkKeys(p)
		l.checkBudgets(p)
		for _, err := range view.UnreadAnnotations(p.NodePool) {
			l.warn(p.entry, "unread-annotation", "metadata.annotations", "Correct it", "%s; so it is passed over", err)
		}
	}
	l.checkBurstable()
	l.checkOverlays()
	l.matchPDBs()
	for _, entry := range l.pdbs {
		l.checkPDB(entry)
	}
	findings := []Finding{}
	for i := range entries {
		findings = append(findings, lo.Uniq(l.findings[&entries[i]])...)
	}
	return findings
}

// older reports whether the kind is of an API that the served ones have replaced.
func (l *linter) older(kind schema.GroupVersionKind) bool {
	if kind.Group == v1.Group {
		return kind.Version == "v1beta1" || kind.Kind == "Provisioner" || kind.Kind == "Machine"
	}
	return kind.Group == l.ClassKind.Group && version.CompareKubeAwareVersionStrings(kind.Version, l.ClassKind.Version) < 0
}

func (l *linter) read(entry *manifest.Entry) {
	kind := entry.GroupVersionKind()
	if kind.GroupKind() == l.ClassKind.GroupKind() {
		l.classes = append(l.classes, entry)
	}
	if len(entry.Errors) > 0 && entry.Object == nil && l.older(kind) {
		l.add(entry, Error, cloudprovider.Advice{
			Check: "older-api", Field: "apiVersion", Message: entry.APIVersion + " is an older API, which Dovetail does not serve",
			Fix: lo.Ternary(l.Convert == "", "Rewrite the object for v1", "Run `"+l.Convert+"` on the file") + ". A change of apiVersion alone would change behaviour",
		})
		return
	}
	for _, err := range entry.Errors {
		l.add(entry, Error, locate(lo.Ternary(entry.Object == nil, "invalid", "unusable"), err.Error()))
	}
	for _, warning := range entry.Warnings {
		l.add(entry, Warning, locate("unread-field", warning))
	}
	if len(entry.Errors) > 0 {
		return
	}
	l.checkAnnotations(entry)
	switch object := entry.Object.(type) {
	case *v1.NodePool:
		l.pools = append(l.pools, &pool{entry: entry, NodePool: object})
	case *v1alpha1.NodeOverlay:
		l.overlays = append(l.overlays, entry)
	case *v1beta1.CapacityBuffer:
		if _, err := schedule.Replicas(object, time.Time{}); err != nil {
			l.warn(entry, "unread-annotation", "metadata.annotations", "Correct it", "%s; so it is passed over", err)
		}
	case *policyv1.PodDisruptionBudget:
		l.pdbs = append(l.pdbs, entry)
	case cloudprovider.NodeClass:
		if l.Refusal != nil {
			if err := l.Refusal(object); err != nil {
				l.add(entry, Error, locate("unusable", err.Error()))
			}
		}
		if l.Class != nil {
			for _, advice := range l.Class(object) {
				l.add(entry, Warning, advice)
			}
		}
	default:
		l.readWorkload(entry)
	}
}

var (
	leadingField = regexp.MustCompile(`(?s)^((?:spec|metadata|status)\S*): (.*)`)
	quotedField  = regexp.MustCompile(`^(unknown field|duplicate field) "([^"]+)"`)
)

// locate takes the field's path out of a message.
func locate(check, message string) cloudprovider.Advice {
	if match := leadingField.FindStringSubmatch(message); match != nil {
		return cloudprovider.Advice{Check: check, Field: match[1], Message: match[2]}
	}
	if match := quotedField.FindStringSubmatch(message); match != nil {
		return cloudprovider.Advice{Check: check, Field: match[2], Message: match[1] + message[len(match[0]):]}
	}
	return cloudprovider.Advice{Check: check, Message: message}
}

func (l *linter) add(entry *manifest.Entry, severity string, a cloudprovider.Advice) {
	if severity == Warning && entry.Object != nil {
		for check := range strings.SplitSeq(entry.Object.GetAnnotations()[AnnotationIgnore], ",") {
			if strings.TrimSpace(check) == a.Check {
				return
			}
		}
	}
	l.findings[entry] = append(l.findings[entry], Finding{
		Severity: severity, Check: a.Check, File: entry.File, Line: entry.Line, Kind: entry.Kind, Name: entry.Name,
		Field: a.Field, Message: a.Message, Fix: a.Fix,
	})
}

func (l *linter) warn(entry *manifest.Entry, check, field, fix, format string, args ...any) {
	l.add(entry, Warning, cloudprovider.Advice{Check: check, Field: field, Message: fmt.Sprintf(format, args...), Fix: fix})
}

// nearest keeps, of objects that share a name, the one closest to the file. A tree that serves
// several clusters has the same names once for each.
func nearest[T any](file string, all []T, entryOf func(T) *manifest.Entry) []T {
	steps := strings.Split(file, string(filepath.Separator))
	known := map[string]int{}
	closeness := func(item T) int {
		path := entryOf(item).File
		if n, ok := known[path]; ok {
			return n
		}
		other, n := strings.Split(path, string(filepath.Separator)), 0
		for n < min(len(steps), len(other)) && steps[n] == other[n] {
			n++
		}
		known[path] = n
		return n
	}
	sorted := slices.Clone(all)
	slices.SortStableFunc(sorted, func(a, b T) int { return cmp.Compare(closeness(b), closeness(a)) })
	return lo.UniqBy(sorted, func(item T) [2]string { return [2]string{entryOf(item).Kind, entryOf(item).Name} })
}

func itself(entry *manifest.Entry) *manifest.Entry { return entry }

func some(names []string) string {
	const maxNames = 3
	return english.List(names, maxNames)
}

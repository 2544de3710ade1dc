package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/metrics"
)

func read(path string) []byte {
	GinkgoHelper()
	text, err := os.ReadFile(filepath.Join(root, path))
	Expect(err).NotTo(HaveOccurred())
	return text
}

func captured(pattern *regexp.Regexp, text string) []string {
	return lo.Map(pattern.FindAllStringSubmatch(text, -1), func(match []string, _ int) string { return match[1] })
}

var _ = Describe("The reference pages", func() {
	It("are what `make generate` writes", func() {
		Expect(string(read("docs/reference/metrics.md"))).To(Equal(metricsPage().String()), "run `make generate`")
		Expect(string(read("docs/reference/events.md"))).To(HaveSuffix(events), "run `make generate`")
	})

	It("list the events that the code publishes, and no other", func() {
		var source strings.Builder
		for _, folder := range []string{"core/internal", "providers/aws/internal"} {
			Expect(fs.WalkDir(os.DirFS(root), folder, func(path string, _ fs.DirEntry, err error) error {
				if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
					source.Write(read(path))
				}
				return err
			})).To(Succeed())
		}
		published := captured(regexp.MustCompile(`(?:\bEvent\{\s*Reason: |\bevent: |EventType\w+, )"(\w+)"`), source.String())
		Expect(published).To(ContainElements("Nominated", "TerminatingOnInterruption"))
		listed := captured(regexp.MustCompile("(?m)^\\| `(\\w+)` \\|"), events)
		for _, reason := range listed {
			Expect(strings.Contains(source.String(), `"`+reason+`"`)).To(BeTrue(), "nothing publishes %s", reason)
		}
		Expect(lo.Without(published, listed...)).To(BeEmpty(), "add these to events.md")
	})
})

// labelsBySeries returns the labels of each name that a query can select.
func labelsBySeries() map[string][]string {
	all := map[string][]string{}
	for _, f := range metrics.Declared() {
		// Prometheus adds the first three.
		labels := append([]string{"job", "instance", "pod"}, f.Labels...)
		if slices.Contains(labels, "<well-known>") {
			labels = append(labels, "nodepool", "capacity_type", "instance_type", "zone")
		}
		for _, kind := range []string{"node", "nodeclaim", "nodepool", "ec2nodeclass"} {
			name := strings.Replace(f.Name, "<kind>", kind, 1)
			if f.Type == "histogram" {
				all[name+"_bucket"] = append(slices.Clone(labels), "le")
			} else {
				all[name] = labels
			}
			if f.Type == "histogram" || f.Type == "summary" {
				all[name+"_sum"], all[name+"_count"] = labels, labels
			}
		}
	}
	return all
}

var (
	selector = regexp.MustCompile(`\b((?:karpenter|dovetail|operator|client_go|aws)_\w+)(\{[^}]*\})?`)
	matcher  = regexp.MustCompile(`(\w+)(?:=~|!~|!=|=)"`)
	grouping = regexp.MustCompile(`(?:\b(?:by|without|on|ignoring) \(|^label_values\(.*, )([\w, ]*)\)`)
	shown    = regexp.MustCompile(`\{\{(?: \$labels\.)?(\w+) ?\}\}`)
)

// unknown returns what the query, or the text that shows its labels, names and the controller does not export.
func unknown(query, text string) (names []string) {
	series, selected := labelsBySeries(), selector.FindAllStringSubmatch(query, -1)
	if len(selected) == 0 {
		return []string{"no metric"}
	}
	var offered []string
	for _, match := range selected {
		labels, exists := series[match[1]]
		if !exists {
			names = append(names, match[1])
		}
		names, offered = append(names, lo.Without(captured(matcher, match[2]), labels...)...), append(offered, labels...)
	}
	grouped := strings.Fields(strings.ReplaceAll(strings.Join(captured(grouping, query), " "), ",", " "))
	return append(names, lo.Without(append(grouped, captured(shown, text)...), offered...)...)
}

var _ = Describe("Each metric and label exists", func() {
	It("by a check that finds each kind of mistake", func() {
		Expect(unknown(`sum by (cause) (dovetail_moves_total{result="x"}) / dovetail_move_evictions`, "{{pool}} {{ $labels.node }} {{reason}}")).
			To(ConsistOf("cause", "result", "dovetail_move_evictions", "pool", "node"))
	})

	It("that the dashboard uses", func() {
		var dashboard struct {
			Templating struct {
				List []struct{ Type, Query string }
			}
			Panels []struct {
				Type, Title string
				Targets     []struct{ Expr, LegendFormat string }
			}
		}
		Expect(json.Unmarshal(read("charts/dovetail/files/dashboard.json"), &dashboard)).To(Succeed())
		Expect(dashboard.Panels).NotTo(BeEmpty())
		for _, variable := range dashboard.Templating.List {
			if variable.Type == "query" {
				Expect(unknown(variable.Query, "")).To(BeEmpty(), variable.Query)
			}
		}
		for _, panel := range dashboard.Panels {
			if panel.Type != "row" {
				Expect(panel.Targets).NotTo(BeEmpty(), panel.Title)
			}
			for _, target := range panel.Targets {
				Expect(unknown(target.Expr, target.LegendFormat)).To(BeEmpty(), panel.Title)
			}
		}
	})

	It("that the alerts use, and the manual names each alert", func() {
		var alerts struct {
			Groups []struct {
				Rules []struct {
					Alert, Expr string
					Annotations struct{ Summary, Description string }
				}
			}
		}
		Expect(yaml.Unmarshal(read("charts/dovetail/files/alerts.yaml"), &alerts)).To(Succeed())
		Expect(alerts.Groups).To(HaveEach(HaveField("Rules", Not(BeEmpty()))))
		for _, group := range alerts.Groups {
			for _, rule := range group.Rules {
				Expect(unknown(rule.Expr, rule.Annotations.Summary+rule.Annotations.Description)).To(BeEmpty(), rule.Alert)
				Expect(string(read("docs/reference/alerts.md"))).To(ContainSubstring("`" + rule.Alert + "`"))
			}
		}
	})
})

var _ = It("Each alert fires for its fault, and none for a healthy cluster", func() {
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		Skip("needs Prometheus's promtool on PATH")
	}
	printed, err := exec.Command(promtool, "test", "rules", "testdata/alerts.yaml").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", printed)
})

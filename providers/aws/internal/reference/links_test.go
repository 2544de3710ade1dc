package main

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

const root = "../../../.."

var (
	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func pages(patterns ...string) []string {
	return lo.FlatMap(patterns, func(pattern string, _ int) []string { return lo.Must(filepath.Glob(filepath.Join(root, pattern))) })
}

func matches(pattern *regexp.Regexp, file string) []string {
	text := fenced.ReplaceAllString(string(lo.Must(os.ReadFile(file))), "")
	return lo.Map(pattern.FindAllStringSubmatch(text, -1), func(match []string, _ int) string { return match[1] })
}

// anchors are those that GitHub gives a page's headings.
func anchors(file string) []string {
	return lo.Map(matches(heading, file), func(title string, _ int) string {
		return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
	})
}

var _ = Describe("The manual", func() {
	It("links only to files and headings that exist", func() {
		var broken []string
		files := pages("*.md", "docs/*.md", "docs/*/*.md", "designs/*.md", "examples/*.md", "charts/*/*.md", "providers/*/*.md")
		Expect(files).NotTo(BeEmpty())
		for _, file := range files {
			for _, target := range matches(link, file) {
				parsed := lo.Must(url.Parse(target))
				if parsed.IsAbs() {
					continue
				}
				path := lo.Ternary(parsed.Path == "", file, filepath.Join(filepath.Dir(file), parsed.Path))
				if _, err := os.Stat(path); err != nil || parsed.Fragment != "" && !slices.Contains(anchors(path), parsed.Fragment) {
					broken = append(broken, file+": "+target)
				}
			}
		}
		Expect(broken).To(BeEmpty())
	})

	It("has at most 25,000 words outside the reference", func() {
		files := pages("README.md", "SECURITY.md", "docs/*.md", "docs/guides/*.md", "examples/*.md")
		Expect(lo.SumBy(files, func(file string) int { return len(strings.Fields(string(lo.Must(os.ReadFile(file))))) })).To(BeNumerically("<=", 25_000))
	})

	DescribeTable("gives a reason for each of the controller's permissions",
		func(file, pattern string) {
			lists := captured(regexp.MustCompile(pattern), string(read(file)))
			Expect(lists).NotTo(BeEmpty())
			reasons := string(read("SECURITY.md"))
			for _, name := range regexp.MustCompile(`[\w:/-]+`).FindAllString(strings.Join(lists, " "), -1) {
				name = lo.Ternary(strings.HasPrefix(name, "ec2:Describe"), "ec2:Describe*", strings.TrimSuffix(name, "/status"))
				Expect(strings.Contains(reasons, "`"+name+"`")).To(BeTrue(), "SECURITY.md does not name %s", name)
			}
		},
		Entry("in the cluster", "charts/dovetail/templates/clusterrole.yaml", `resources: \[([^{\]]+)\]`),
		Entry("in its namespaces", "charts/dovetail/templates/roles.yaml", `resources: \[([^\]]+)\]`),
		Entry("in AWS", "providers/aws/cloudformation.yaml", `"Action": \[([^\]]+)\]`),
	)

	It("lists every page in its index", func() {
		docs := filepath.Join(root, "docs")
		listed := lo.Map(matches(link, filepath.Join(docs, "README.md")), func(target string, _ int) string { return filepath.Join(docs, target) })
		Expect(lo.Without(pages("docs/*.md", "docs/*/*.md"), listed...)).To(ConsistOf(filepath.Join(docs, "README.md")))
	})
})

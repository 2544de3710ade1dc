package manifest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
)

var _ = Describe("a large List", func() {
	const pods = 5
	// The note has all that could be taken for the end of an item, and is long enough for lists to be streamed.
	note := "}]\" \\\n- {[\nkind: List\n---\n    indented\n" + strings.Repeat("x", 1<<20) + "\\"
	compact := func(prefix string) string {
		items := lo.Times(pods, func(i int) string {
			return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"%s%d","annotations":{"note":%s}},"spec":{"containers":[{"name":"main"}]}}`,
				prefix, i, lo.Must(json.Marshal(note)))
		})
		return `{"apiVersion":"v1","items":[` + strings.Join(items, ",") + `],"kind":"List","metadata":{"resourceVersion":""}}`
	}
	indented := func(prefix string) string {
		var out bytes.Buffer
		lo.Must0(json.Indent(&out, []byte(compact(prefix)), "", "    "))
		return out.String() + "\n"
	}
	asYAML := func(prefix string) string { return string(lo.Must(yaml.JSONToYAML([]byte(compact(prefix))))) }
	windows := func(form func(string) string) func(string) string {
		return func(prefix string) string { return strings.ReplaceAll(form(prefix), "\n", "\r\n") }
	}
	stream := func(ctx SpecContext, text string) (*manifest.Result, error) {
		return manifest.Read(ctx, []string{"-"}, manifest.Options{Stdin: strings.NewReader(text)})
	}

	DescribeTable("is read whole, with what follows it,",
		func(ctx SpecContext, form func(string) string, between string) {
			read, err := stream(ctx, "\ufeff"+form("a")+between+form("b")+"\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: last}}\n")
			Expect(err).NotTo(HaveOccurred())
			Expect(read.Warnings).To(BeEmpty())
			Expect(lo.Map(read.Objects, func(o manifest.Object, _ int) string { return o.GetName() })).To(
				Equal(strings.Fields("a0 a1 a2 a3 a4 b0 b1 b2 b3 b4 last")))
			Expect(lo.CountBy(read.Objects, func(o manifest.Object) bool { return o.GetAnnotations()["note"] == note })).To(Equal(2 * pods))
			Expect(read.Objects[0]).To(BeAssignableToTypeOf(&corev1.Pod{}))
		},
		Entry("as kubectl's JSON", indented, ""),
		Entry("as JSON on one line", compact, ""),
		Entry("as kubectl's YAML", asYAML, "---\n"),
		Entry("as YAML with Windows' line ends", windows(asYAML), "---\r\n"),
	)

	It("is refused if it is cut short", func(ctx SpecContext) {
		text := indented("a")
		Expect(stream(ctx, text[:len(text)-100])).Error().To(MatchError(ContainSubstring("the list is cut short")))
		Expect(stream(ctx, strings.Split(asYAML("a"), "\nkind: List")[0])).Error().To(MatchError(ContainSubstring("the list is cut short")))
	})

	It("names the line and the object of a fault", func(ctx SpecContext) {
		text := strings.Replace(indented("a"), `"name": "a1"`, `"name": "A1"`, 1)
		Expect(stream(ctx, text)).Error().To(MatchError(ContainSubstring("standard input:21: Pod default/A1: metadata.name")))
		text = strings.Replace(indented("a"), `"name": "a1"`, `"name" "a1"`, 1)
		Expect(stream(ctx, text)).Error().To(MatchError(ContainSubstring("standard input:21: the item that starts here is not valid JSON")))
	})
})

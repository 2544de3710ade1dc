package manifest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"
)

var _ = ginkgo.Describe("an item in kubectl's layout", func() {
	texts := []string{
		"web", "100m", "1", "007", "1e3", "0x1F", "0b-1", "1_000", "1.5", "1.2.3", "-1", "12345678901234567890", "yes", "No", "null", "~", "true", "",
		"2026-01-06", "2026-01-06T10:00:00Z", "a: b", "a:", "a #b", "#", "http://a/b", "/tmp", `"`, `a\b`, "it's", "- a", "-", "{}", "[a]", "*a", "&a b", "!a b", "|",
		" a", "é", "a\tb", "one\ntwo: 2\n\n- three\n", "\n  a", strings.Repeat("folded words ", 12),
	}
	agrees := func(text string) (converted bool) {
		ginkgo.GinkgoHelper()
		got, ok := blockToJSON([]byte(text), nil)
		if ok {
			want, err := yaml.YAMLToJSON([]byte(text))
			Expect(err).NotTo(HaveOccurred(), text)
			Expect(string(got)).To(MatchJSON(want), text)
		}
		return ok
	}

	ginkgo.It("means what the YAML parser says, wherever a text stands", func() {
		for _, text := range texts {
			Expect(agrees(string(lo.Must(yaml.Marshal(map[string][]map[string]string{"a": {{"b": text, "c": text}}}))))).To(BeTrue(), text)
			for _, layout := range []string{"a: %s\n", "a:\n- %s\n", "%s: a\n", "a:\n  - b: %s\n    c: d\n", "a:\n  %s\n", "a: b\n  %s\n"} {
				agrees(fmt.Sprintf(layout, text))
			}
		}
	})

	ginkgo.It("means what the parser says, or is left to it, when lines are shifted and dropped", func() {
		random, converted := rand.New(rand.NewPCG(1, 2)), 0
		for range 2000 {
			pick := func() string { return texts[random.IntN(len(texts))] }
			item := fmt.Sprintf(`{"a":[{"b":%s,"c":["x"]},{"d":{"e":%s}}],"f":{"g":1,"h":[]}}`, lo.Must(json.Marshal(pick())), lo.Must(json.Marshal(pick())))
			lines := strings.SplitAfter(string(lo.Must(yaml.JSONToYAML([]byte(item)))), "\n")
			i := random.IntN(len(lines))
			lines[i] = []string{"", " " + lines[i], "  " + lines[i], strings.TrimPrefix(lines[i], "  "), "\n" + lines[i], "# a\n" + lines[i]}[random.IntN(6)]
			if agrees(strings.Join(lines, "")) {
				converted++
			}
		}
		Expect(converted).To(BeNumerically(">", 200))
	})

	ginkgo.It("loses its unread fields, and none of the same name elsewhere", func() {
		const pod = `{"kind":"Pod","metadata":{"labels":{"env":"a"}},"spec":{"containers":[{"env":[{"name":"b"}],"name":"c"},{"env":[]}],"env":"d"}}`
		cut := newUnread([]string{"Pod.spec.containers.env", "Node.metadata"})
		for _, doc := range []document{{text: []byte(pod), isJSON: true}, {text: lo.Must(yaml.JSONToYAML([]byte(pod)))}} {
			Expect(string(cut.skim(doc).text)).To(MatchJSON(`{"kind":"Pod","metadata":{"labels":{"env":"a"}},"spec":{"containers":[{"name":"c"},{}],"env":"d"}}`))
		}
	})
})

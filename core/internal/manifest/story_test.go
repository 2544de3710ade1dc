package manifest_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/story"
)

func readStory(ctx context.Context, text string) (*story.Story, []string, error) {
	scheme := runtime.NewScheme()
	lo.Must0(apis.AddToScheme(scheme))
	return manifest.ReadStory(ctx, "-", manifest.Options{CRDs: apis.CRDs(apis.Options{}), Scheme: scheme, Stdin: strings.NewReader(text)})
}

// storyWith lasts a minute, and starts with the pool and web.
func storyWith(events ...string) string {
	return fmt.Sprintf("seconds: 60\ninitial: [%s, %s]\nevents: [%s]\n", asJSON(pool), asJSON(web), strings.Join(events, ", "))
}

func creating(object string) string { return "{at: 1, op: create, objects: [" + asJSON(object) + "]}" }

var _ = Describe("A story", func() {
	It("is read with its objects defaulted, and its events in order of time and then of the file", func(ctx context.Context) {
		tale, warnings, err := readStory(ctx, "name: day\ntailSeconds: 1.5\nbootSpreadSeconds: 10\n"+storyWith(
			"{at: 9, op: roll, deployment: web, revision: 2}", "{at: 9, op: roll, deployment: web, revision: v3}",
			"{at: 2.5, op: scale, deployment: shop/api, replicas: 0}", creating(list(asJSON(edit(web, "name: web", "name: api, namespace: shop")))),
		))
		Expect(warnings, err).To(BeEmpty())
		Expect(tale.Name).To(Equal("day"))
		Expect([]time.Duration{tale.Length, tale.Tail, tale.BootSpread}).To(Equal([]time.Duration{time.Minute, 1500 * time.Millisecond, 10 * time.Second}))
		Expect(tale.Initial).To(HaveExactElements(BeAssignableToTypeOf(&v1.NodePool{}), HaveField("Namespace", "default")))
		Expect(tale.Events).To(HaveExactElements(
			And(HaveField("Op", story.Create), HaveField("Objects", ConsistOf(HaveField("Name", "api")))),
			And(HaveField("At", 2500*time.Millisecond), HaveField("Deployment.String()", "shop/api"), HaveField("Replicas", BeZero())),
			And(HaveField("Revision", "2"), HaveField("Deployment.String()", "default/web")),
			HaveField("Revision", "v3"),
		))
	})

	DescribeTable("warns", func(ctx context.Context, object, want string) {
		_, warnings, err := readStory(ctx, storyWith(creating(object)))
		Expect(warnings, err).To(ConsistOf(MatchRegexp(`^standard input: events\[0\].objects\[0\]: ` + want)))
	},
		Entry("of a field that an object does not have", edit(edit(web, "replicas", "replica"), "web", "api"), `Deployment default/api: .*spec.replica`),
		Entry("that an HPA does nothing", "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}}", "HorizontalPodAutoscaler web: it is not simulated"),
	)

	DescribeTable("is refused, with the file and the place,", func(ctx context.Context, text, want string) {
		Expect(readStory(ctx, text)).Error().To(MatchError(MatchRegexp(`^standard input: ` + want + `[^\n]*$`)))
	},
		Entry("if it is empty", "# soon\n", "the file must hold one document, with `seconds`"),
		Entry("if it is two", "seconds: 1\n---\nseconds: 2\n", "the file must hold one document"),
		Entry("if it is a manifest", web, "this is a Deployment; the file must hold a document with `seconds`"),
		Entry("for bad YAML", "seconds: 1\nevents: [\n", "yaml: line 2"),
		Entry("for a bad separator", "seconds: 1\n--- x\n", "invalid Yaml document separator"),
		Entry("for a repeated field", "seconds: 1\nseconds: 2\n", ".*seconds"),
		Entry("for a misspelt field", "seconds: 1\nevnts: []\n", `unknown field "evnts"; did you mean "events"`),
		Entry("without a length", "initial: []\n", "seconds: Required"),
		Entry("for too short a length", "seconds: 1e-12\n", "seconds: .*at least 1"),
		Entry("for too long a length", "seconds: 1e30\n", "seconds: .*must be from 0 to 2678400"),
		Entry("for a length with a unit", "seconds: 10m\n", `seconds: .*"10m": must be a number`),
		Entry("for a negative tail", "seconds: 1\ntailSeconds: -1\n", "tailSeconds: Invalid value: -1"),
		Entry("for too slow a boot", "seconds: 1\nbootSpreadSeconds: 601\n", "bootSpreadSeconds: .*must be from 0 to 600"),
		Entry("for an event without a time", storyWith("{op: scale, deployment: web, replicas: 1}"), `events\[0\].at: Required`),
		Entry("for an unknown op", storyWith("{at: 1, op: delete, deployment: web}"), `events\[0\].op: .*"delete".*"create", "scale", "roll"`),
		Entry("for a create without objects", storyWith("{at: 1, op: create}"), `events\[0\].objects: Required`),
		Entry("for a scale without a Deployment", storyWith("{at: 1, op: scale, replicas: 1}"), `events\[0\].deployment: Required`),
		Entry("for a scale without replicas", storyWith("{at: 1, op: scale, deployment: web}"), `events\[0\].replicas: Required`),
		Entry("for negative replicas", storyWith("{at: 1, op: scale, deployment: web, replicas: -1}"), `events\[0\].replicas: Invalid value: -1`),
		Entry("for a fraction of a replica", storyWith("{at: 1, op: scale, deployment: web, replicas: 1.5}"), `events\[0\].replicas: Invalid value: 1.5`),
		Entry("for a roll without a revision", storyWith("{at: 1, op: roll, deployment: web}"), `events\[0\].revision: Required`),
		Entry("for a field that the op would ignore", storyWith("{at: 1, op: roll, deployment: web, revision: 1, replicas: 5}"), `events\[0\].replicas: .*op roll does not take it`),
		Entry("for an unknown Deployment, by its place in the file",
			storyWith("{at: 9, op: scale, deployment: web, replicas: 1}", "{at: 1, op: scale, deployment: api, replicas: 1}"), `events\[1\].deployment: .*default/api`),
		Entry("for a fault in an initial object", edit(storyWith(), "500m", "lots"), `initial\[1\]: Deployment default/web: spec.template.spec.containers\[0\].resources.requests.*lots`),
		Entry("for a fault in an event's object", storyWith(creating(edit(pool, "requirements: []", "requirements: 1"))), `events\[0\].objects\[0\]: NodePool general: spec.template.spec.requirements`),
		Entry("for an object that is created twice", storyWith(creating(web)), `events\[0\].objects: Duplicate.*Deployment default/web`),
		Entry("for a kind that is not simulated", storyWith(creating(edit(web, "Deployment", "StatefulSet"))), `events\[0\].objects: .*StatefulSet default/web: only Deployments`),
	)

	It("has its first 20 faults listed, and the rest counted", func(ctx context.Context) {
		_, _, err := readStory(ctx, storyWith(slices.Repeat([]string{"{at: 1, op: create}"}, 25)...))
		Expect(strings.Split(err.Error(), "\n")).To(And(HaveLen(21), HaveEach(HavePrefix("standard input: ")), ContainElement(HaveSuffix("and 5 more faults"))))
	})

	DescribeTable("needs one file", func(ctx context.Context, name, want string) {
		path := filepath.Join(GinkgoT().TempDir(), name)
		Expect(manifest.ReadStory(ctx, path, manifest.Options{})).Error().To(MatchError(HavePrefix(path + ": " + want)))
	}, Entry("and not a directory", "", "this is a directory"), Entry("that exists", "absent.yaml", "no such file"))
})

package scenarios

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func TestScenarios(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Scenarios")
}

// now is a Wednesday, in office hours.
var now = time.Date(2027, time.January, 6, 12, 0, 0, 0, time.UTC)

// clock is a snapshot with no objects, which sets a command's time to now.
var clock []byte

var _ = BeforeSuite(func(ctx SpecContext) {
	if runtime.GOARCH != "amd64" {
		Skip("the files hold amd64's results: elsewhere Go fuses multiplications with additions, and prices differ in their last digits")
	}
	Expect(binary).To(BeARegularFile(), "run `make build` first")
	version, err := exec.CommandContext(ctx, binary, "--version").Output()
	Expect(err).NotTo(HaveOccurred())
	clock = fmt.Appendf(nil, `{"apiVersion": "dovetail.sh/v1", "kind": "Snapshot", "version": 1, "program": %q, "time": %q}`,
		strings.TrimSpace(strings.TrimPrefix(string(version), "dovetail ")), now.Format(time.RFC3339))
})

func read(path string) []byte { return lo.Must(os.ReadFile(path)) }

// planned is the part of a plan that says what else to ask about.
type planned struct {
	Nodes    []struct{ Pods map[string]int }
	Unplaced []struct{ Workload string }
}

// workloads returns some that have no place, and one that gets a new node.
func (p planned) workloads() (names []string) {
	for _, unplaced := range lo.Slice(p.Unplaced, 0, 2) {
		names = append(names, unplaced.Workload)
	}
	if len(p.Nodes) > 0 {
		names = append(names, lo.Slice(slices.Sorted(maps.Keys(p.Nodes[0].Pods)), 0, 1)...)
	}
	// A buffer's placeholders cannot be explained.
	return lo.Reject(lo.Uniq(names), func(name string, _ int) bool { return strings.HasSuffix(name, " (buffer)") })
}

// previewed is the same for a preview of disruption.
type previewed struct {
	Moves []struct{ Remove []struct{ Name string } }
	Stays []struct{ Node, Code string }
}

// nodes returns one that goes and one that stays.
func (p previewed) nodes(seed int) (names []string) {
	if len(p.Moves) > 0 {
		names = append(names, p.Moves[0].Remove[0].Name)
	}
	if len(p.Stays) > 0 {
		names = append(names, p.Stays[seed%len(p.Stays)].Node)
	}
	return names
}

func decode[T any](text string) (value T) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(text), &value)).To(Succeed())
	return value
}

var _ = Describe("the output for a field case", func() {
	for _, path := range lo.Must(filepath.Glob("../bench/testdata/field-cases/*.yaml")) {
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		It("is unchanged: "+name, func(ctx SpecContext) {
			t := newTranscript("field-"+name, map[string][]byte{"case.yaml": read(path)})
			t.run(ctx, "plan -f case.yaml")
			for _, workload := range decode[planned](t.run(ctx, "plan -f case.yaml -o json")).workloads() {
				t.run(ctx, "explain pod %s -f case.yaml", workload)
			}
			t.run(ctx, "validate -f case.yaml")
			t.check()
		})
	}
})

var _ = DescribeTable("the output for a benchmark is unchanged",
	func(ctx SpecContext, name string) {
		packed := lo.Must(gzip.NewReader(bytes.NewReader(read("../bench/scenarios/" + name + ".json.gz"))))
		t := newTranscript("bench-"+name, map[string][]byte{"scenario.json": lo.Must(io.ReadAll(packed))})
		t.run(ctx, "plan -f scenario.json")
		t.run(ctx, "plan -f scenario.json -o json")
		t.check()
	},
	EntryDescription("%s"),
	Entry(nil, "team-80"),
	Entry(nil, "services-1k"),
	Entry(nil, "services-5k"),
	Entry(nil, "capped-5k"),
	Entry(nil, "two-arch-5k"),
	Entry(nil, "uniform-10k"),
	Entry(nil, Label("long"), "services-50k"),
)

var _ = It("the output for a story is unchanged", func(ctx SpecContext) {
	t := newTranscript("story", map[string][]byte{"story.yaml": read("testdata/story.yaml"), "catalog.json": read("testdata/catalog.json")})
	t.run(ctx, "replay -f story.yaml --catalog catalog.json")
	t.run(ctx, "replay -f story.yaml --catalog catalog.json --seat-pods=false --seed 2 -o json")
	t.check()
})

var _ = DescribeTable("the output for a running cluster is unchanged",
	func(ctx SpecContext, name string, r recipe) {
		files := map[string][]byte{
			"cluster.yaml": r.generate(), "clock.json": clock,
			"catalog.json": read("testdata/catalog.json"), "commitments.yaml": read("testdata/commitments.yaml"),
		}
		t := newTranscript("cluster-"+name, files)
		input := "-f cluster.yaml -f clock.json --catalog catalog.json " + r.flags
		settings := input + " " + r.disruptionFlags
		// The two formats of an explanation take turns, which halves the time.
		format := func(i int) string { return []string{"text", "json"}[(r.seed+i)%2] }

		t.run(ctx, "plan %s", input)
		for i, workload := range decode[planned](t.run(ctx, "plan %s -o json", input)).workloads() {
			t.run(ctx, "explain pod %s %s -o %s", workload, input, format(i))
		}
		t.run(ctx, "plan --disrupt %s -o wide", settings)
		for i, node := range decode[previewed](t.run(ctx, "plan --disrupt %s -o json", settings)).nodes(r.seed) {
			t.run(ctx, "explain node %s %s -o %s", node, settings, format(i))
		}
		t.run(ctx, "validate -f cluster.yaml --catalog catalog.json -o %s", []string{"table", "json"}[r.seed%2])
		t.check()

		// The report simulates consolidation to its end, so it changes for more reasons, and has its own file.
		if r.report != "" {
			t = newTranscript("report-"+name, files)
			t.run(ctx, "report %s --method %s", settings, r.report)
			t.run(ctx, "report %s --method %s -o json", settings, r.report)
			t.check()
		}
	},
	EntryDescription("%[1]s"),
	Entry(nil, "plain", recipe{seed: 1, nodes: 8, with: backlog, report: "simulated"}),
	Entry(nil, "topology", recipe{seed: 2, nodes: 12, with: topology, report: "estimated"}),
	Entry(nil, "volumes", recipe{seed: 3, nodes: 9, with: volumes | topology | backlog}),
	Entry(nil, "protected", recipe{seed: 4, nodes: 14, with: protections, report: "simulated"}),
	Entry(nil, "ageing", recipe{seed: 5, nodes: 14, with: ageing}),
	Entry(nil, "in-flight", recipe{seed: 6, nodes: 14, with: inFlight | protections | backlog}),
	Entry(nil, "spot", recipe{seed: 7, nodes: 10, with: spot, disruptionFlags: "--spot-to-spot"}),
	Entry(nil, "pool-limits", recipe{seed: 8, nodes: 10, with: limits | pools | ageing | backlog}),
	Entry(nil, "cluster-limits", recipe{seed: 9, nodes: 8, with: pools | backlog, flags: "--cluster-limits nodes=10,cpu=90 --cost-limit 4.5"}),
	Entry(nil, "commitments", recipe{seed: 10, nodes: 10, with: spot | overlays | backlog, flags: "--commitments commitments.yaml", report: "estimated"}),
	Entry(nil, "spare-capacity", recipe{seed: 11, nodes: 12, with: buffers | static | ageing}),
	Entry(nil, "unmanaged", recipe{seed: 12, nodes: 10, with: unmanaged | topology | pools | backlog, flags: "--preference-policy Ignore", report: "estimated"}),
	Entry(nil, "everything", recipe{seed: 13, nodes: 30, with: everything}),
	Entry(nil, Label("long"), "large", recipe{seed: 14, nodes: 150, with: everything &^ limits, report: "estimated"}),
	Entry(nil, Label("long"), "large-topology", recipe{seed: 15, nodes: 40, with: topology | volumes | spot, report: "simulated"}),
)

var _ = DescribeTable("the plans for clusters with random features are unchanged",
	func(ctx SpecContext, first, last int) {
		files := map[string][]byte{"clock.json": clock, "catalog.json": read("testdata/catalog.json")}
		for seed := first; seed <= last; seed++ {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			r := recipe{seed: seed, nodes: 5 + random.IntN(12), with: feature(random.Uint()) & everything}
			files[fmt.Sprintf("seed-%d.yaml", seed)] = r.generate()
		}
		t := newTranscript(fmt.Sprintf("seeds-%d-%d", first, last), files)
		for seed := first; seed <= last; seed++ {
			t.run(ctx, "plan -f seed-%d.yaml -f clock.json --catalog catalog.json -o wide", seed)
			t.run(ctx, "plan -f seed-%d.yaml -f clock.json --catalog catalog.json -o wide --disrupt", seed)
		}
		t.check()
	},
	EntryDescription("seeds %d to %d"),
	Entry(nil, 100, 119),
	Entry(nil, Label("long"), 120, 199),
)

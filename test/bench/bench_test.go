package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

const (
	root   = "../.."
	binary = root + "/bin/dovetail"
)

func TestOfflinePlans(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Offline plans")
}

var _ = BeforeSuite(func() {
	Expect(binary).To(BeARegularFile(), "run `make build` first")
})

func plan(args ...string) *outcome {
	GinkgoHelper()
	o, err := runPlan(GinkgoT().Context(), binary, args...)
	Expect(err).NotTo(HaveOccurred())
	return o
}

// sharedDir, relative to the repository's root, may hold a checker, traces and a catalogue that are not ours to ship.
const sharedDir = "../shared/bench"

func shared(name string) string {
	path := filepath.Join(root, sharedDir, name)
	if _, err := os.Stat(path); err != nil {
		Skip(sharedDir + " is absent")
	}
	return path
}

var _ = DescribeTable("an independent checker accepts the plan, and prices it near the known bound",
	func(ctx SpecContext, name string, maxGap float64, services bool) {
		scenario := shared("scenarios/" + name + ".json")
		if _, err := exec.LookPath("python3"); err != nil {
			Skip("python3 is absent")
		}
		var baselines map[string]struct{ Bound float64 }
		Expect(json.Unmarshal(lo.Must(os.ReadFile(shared("baselines.json"))), &baselines)).To(Succeed())

		o := plan("-f", scenario, "--catalog", shared("catalog.json"))
		Expect(o.status).To(BeZero())
		check := exec.CommandContext(ctx, "python3", shared("check.py"), scenario, "-")
		check.Stdin = bytes.NewReader(o.output)
		verdict, err := check.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", verdict)

		script := exec.CommandContext(ctx, "python3", shared("resilience.py"), scenario, "-")
		script.Stdin = bytes.NewReader(o.output)
		var want struct{ Replicated, Stacked, InOneZone, FullestNode int }
		Expect(json.Unmarshal(lo.Must(script.Output()), &want)).To(Succeed())
		r := resilienceOf(o.Nodes, lo.Must(readWorkloads(bytes.NewReader(lo.Must(os.ReadFile(scenario))))))
		Expect([]int{r.replicated, r.stacked, r.inOneZone, r.fullestNode}).To(Equal([]int{want.Replicated, want.Stacked, want.InOneZone, want.FullestNode}))
		if services {
			Expect(r.stacked).To(BeZero(), "stacked workloads")
			Expect(r.inOneZone).To(BeZero(), "workloads in one zone")
			Expect(r.fullestNode).To(BeNumerically("<=", 110), "pods on the fullest node")
			Expect(r.coreMark).To(BeNumerically(">=", 19_500), "CoreMark")
		}

		cost := lo.Must(strconv.ParseFloat(string(regexp.MustCompile(`\$([0-9.]+)/h`).FindSubmatch(verdict)[1]), 64))
		Expect(o.Cost).To(BeNumerically("~", cost, 0.001))
		Expect(o.Bound).To(BeNumerically("<=", o.Cost))
		Expect(cost/baselines[name].Bound - 1).To(BeNumerically("<=", maxGap))
	},
	func(name string, _ float64, _ bool) string { return name },
	Entry(nil, "team-80", 0.045, true),
	Entry(nil, "services-1k", 0.02, true),
	Entry(nil, "services-5k", 0.02, true),
	Entry(nil, "services-50k", 0.02, true),
	Entry(nil, "capped-5k", 0.02, true),
	Entry(nil, "two-arch-5k", 0.02, true),
	Entry(nil, "uniform-10k", 0.02, true),
	Entry(nil, "training-trace", 0.03, false),
	Entry(nil, "serving-trace", 0.14, false),
)

var _ = Describe("the benchmark", func() {
	It("measures a packed scenario with the built-in catalogue", func(ctx SpecContext) {
		var out strings.Builder
		Expect(run(ctx, options{binary: binary, dir: "scenarios", only: "^team-80$", runs: 1}, &out)).To(Succeed())
		Expect(out.String()).To(MatchRegexp(`\nteam-80 +\d+ +[0-9.]+ +[0-9.]+ +[0-9.]+% +\d+ .* CPUs\) +[1-9]\d*( +\d+){2} +[1-9]\d* +\d+ +[0-9.]+s +[1-9]\d* MiB\n$`))
	})

	It("generates the same 5,000 different pods each time, and all get a place near the bound", func() {
		Expect(bytes.Equal(distinctPods(5000, 1), distinctPods(5000, 1))).To(BeTrue())
		scenarios, err := prepare(GinkgoT().TempDir(), GinkgoT().TempDir())
		Expect(err).NotTo(HaveOccurred())
		o := plan("-f", scenarios[0].path)
		Expect(o.placed()).To(Equal(5000))
		Expect(o.gap()).To(BeNumerically("<=", 0.08))
	})
})

package manifest_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// planFor plans with a pool that is always there, and requires a plan whose figures are finite.
func planFor(t *testing.T, in engine.Input) {
	size := corev1.ResourceList{"cpu": resource.MustParse("8"), "memory": resource.MustParse("32Gi"), "pods": resource.MustParse("100")}
	always := &v1.NodePool{}
	always.Name, in.Objects = "general", append(in.Objects, always)
	in.Catalogs = map[string]*cloudprovider.Catalog{always.Name: {InstanceTypes: []*cloudprovider.InstanceType{{
		Name: "large", Capacity: size, Allocatable: size, Offerings: []cloudprovider.Offering{{Zone: "north", CapacityType: v1.CapacityTypeOnDemand, Price: 1}},
	}}}}
	// A large plan is cut short here, and one that ignores that is caught as a hang.
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	g := NewWithT(t)
	plan, err := engine.Provision(ctx, in)
	if err != nil {
		g.Expect(err).To(Or(MatchError(context.DeadlineExceeded), MatchError(ContainSubstring("the most that one plan takes"))))
		return
	}
	g.Expect(json.Marshal(plan)).Error().NotTo(HaveOccurred())
	g.Expect(plan.Covered).To(And(BeNumerically(">=", 0), BeNumerically("<=", plan.Cost*(1+1e-6))))
}

func FuzzManifests(f *testing.F) {
	for _, seed := range []string{
		web, both, asJSON(web), list(asJSON(web), "null", list()), "[" + asJSON(web) + "]", "\ufeff# note\n---\n" + web + "...\n---\n",
		edit(web, "{cpu: 500m}", "&a {cpu: 1e3, memory: 8Ti}, limits: *a"), edit(web, "500m", `"0e999999999"`), edit(web, "3", "2147483647"),
		edit(web, "Deployment", "StatefulSet") + "  volumeClaimTemplates: [{metadata: {name: data}}]\n",
		webWith("topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]"),
		"{apiVersion: v1, kind: PodList, items: [{metadata: {name: a, uid: b}, spec: {nodeName: c, overhead: {cpu: -1}}}]}",
		"{apiVersion: v1, kind: Node, metadata: {name: c}, status: {capacity: {cpu: 4, pods: 9}}}\n---\n" + edit(web, "Deployment", "DaemonSet"),
		"{apiVersion: batch/v1, kind: Job, metadata: {generateName: a-}, spec: {completions: 5, parallelism: 2, template: {spec: {containers: [{}]}}}}",
	} {
		f.Add(seed)
	}
	options := manifest.Options{CRDs: apis.CRDs(apis.Options{}), Scheme: runtime.NewScheme()}
	lo.Must0(apis.AddToScheme(options.Scheme))
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		read := func(text string) (objects []manifest.Object, asJSON string, err error) {
			options.Stdin = strings.NewReader(text)
			result, err := manifest.Read(t.Context(), []string{"-"}, options)
			objects = lo.FromPtr(result).Objects
			return objects, string(lo.Must(json.Marshal(objects))), err
		}
		objects, written, err := read(text)
		if err != nil {
			g.Expect(err).To(MatchError(MatchRegexp(`^(standard input(:\d+)?: |the workloads ask for)`)))
			return
		}
		if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\ufeff") {
			_, fromWindows, err := read("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))
			g.Expect(fromWindows, err).To(Equal(written), "as Windows saves it")
		}
		_, again, err := read(written)
		g.Expect(again, err).To(Equal(written), "written out and read again")
		planFor(t, engine.Input{Objects: lo.Map(objects, func(o manifest.Object, _ int) runtime.Object { return o })})
	})
}

func FuzzCommitments(f *testing.F) {
	for _, fields := range []string{
		"discount: 30%", "cpu: 64, expires: 2028-03-01T00:00:00Z", "nodes: 2, requirements: [{key: a, operator: Gt, values: ['4']}]",
		"discount: NaN%", "discount: 99.99999999999999%", "cpu: .inf", "cpu: 1e308", "nodes: 9223372036854775807",
	} {
		f.Add("version: 1\ncommitments:\n- {name: a, hourlyCost: 1.5, " + fields + "}\n")
	}
	f.Add(`{"version":1,"commitments":[{"name":"a","hourlyCost":1e-9,"nodes":1},{"name":"b","hourlyCost":100000,"cpu":0.001}]}`)
	path := filepath.Join(f.TempDir(), "commitments.yaml")
	pod := &corev1.Pod{Spec: corev1.PodSpec{Overhead: corev1.ResourceList{"cpu": resource.MustParse("5")}}}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		read := func(text string) ([]cloudprovider.Commitment, error) {
			g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
			return manifest.ReadCommitments(path)
		}
		commitments, err := read(text)
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix(path + ": ")))
			return
		}
		written := lo.Must(json.Marshal(commitments))
		again, err := read(`{"version":1,"commitments":` + string(written) + "}")
		g.Expect(lo.Must(json.Marshal(again)), err).To(MatchJSON(written))
		planFor(t, engine.Input{Commitments: commitments, Objects: []runtime.Object{pod}})
	})
}

func FuzzStory(f *testing.F) {
	for _, seed := range []string{
		storyWith("{at: 5, op: scale, deployment: web, replicas: 1}", "{at: 2, op: roll, deployment: default/web, revision: a}"),
		storyWith("{at: 0.1, op: create, objects: [" + asJSON(edit(web, "Deployment", "DaemonSet")) + "]}"),
		storyWith("{at: 1, op: create, objects: [{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {selector: {}, minAvailable: 50%}}]}"),
		storyWith("{at: 1, op: scale, deployment: web, replicas: 2147483647}"), storyWith("null"), asJSON(storyWith()), web,
		edit(storyWith(), `"replicas":3`, `"strategy":{"rollingUpdate":{"maxSurge":"x","maxUnavailable":-1}}`),
		"{seconds: 1e-9, tailSeconds: 1e300, bootSpreadSeconds: -1}", "seconds: 1\ninitial: [&a " + asJSON(web) + ", *a, null, " + list() + "]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		tale, _, err := readStory(t.Context(), text)
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix("standard input: ")))
			return
		}
		if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\ufeff") {
			fromWindows, _, err := readStory(t.Context(), "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
			g.Expect(fromWindows, err).To(Equal(tale), "as Windows saves it")
		}
		// A long story is cut short here, and one that ignores that is caught as a hang.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		result, err := sim.Replay(ctx, tale, view.Input{
			Settings: view.Defaults(), Now: time.Unix(0, 0), Catalogs: map[string]*cloudprovider.Catalog{"general": plantest.Catalog()},
		}, sim.Options{})
		if err != nil {
			g.Expect(err).To(MatchError(context.DeadlineExceeded))
			return
		}
		g.Expect(json.Marshal(result)).Error().NotTo(HaveOccurred())
	})
}

package soak_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
	"github.com/dovetail-autoscaler/dovetail/test/internal/observer"
)

// edit changes a source file for one build, since the release must have no switch for a sabotage.
type edit struct{ file, old, new string }

// sabotage is a fault put into the controller, to show that the observer can fail.
type sabotage struct {
	effect string
	rule   observer.Rule
	// faults are those that it takes to show.
	faults []fault
	edits  []edit
}

var sabotages = map[string]*sabotage{
	"budgets": {"ignores budgets", observer.WithinBudget, nil, []edit{
		{"core/internal/disruption/budget.go", "-r.usage[pool].Disrupted, 0)", "-r.usage[pool].Disrupted, 5)"},
	}},
	"limits": {"ignores limits", observer.WithinLimit, nil, []edit{
		{"core/internal/quota/quota.go", "limit-u.Used[name], 0)", "limit-u.Used[name]/4, 0)"},
	}},
	"protection": {"ignores do-not-disrupt", observer.NoProtected, nil, []edit{
		{"core/internal/model/predicates.go", "v1.AnnotationDoNotDisrupt", `"example.com/other"`},
	}},
	"ownership": {"takes any cluster's instance for its own", observer.NoForeign, nil, []edit{
		{"providers/aws/internal/tags/tags.go", "return name == cluster", `return name != ""`},
		{"providers/aws/internal/instance/instances.go", `sdk.Filter("tag:"+tags.ClusterName, s.Cluster), `, ""},
	}},
	"records": {"forgets a launch that was cut short", observer.NoDuplicate, []fault{killInLaunch}, []edit{
		{"providers/aws/internal/launch/launcher.go", "if request.Recorded != nil {", "if false {"},
	}},
	"seats": {"ignores anti-affinity", observer.NoBadSeat, nil, []edit{
		{"core/internal/trim/trim.go", "Affinity: s.Affinity, ", ""},
	}},
	"drains": {"ends instances without a drain", observer.NoForce, []fault{retireNodes}, []edit{
		{"core/internal/controllers/termination/node.go", "c.drain(ctx, node, claim, deadline);", "time.Duration(0), error(nil);"},
	}},
	"outages": {"evicts every replica at once", observer.NoOutage, nil, []edit{
		{"core/internal/lifecycle/replicas.go", "case remaining >= needed:", "case remaining >= min(needed, 0):"},
	}},
	"work": {"evicts bare pods and fails Jobs", observer.NoLostWork, []fault{driftUnderWork}, []edit{
		{"core/internal/lifecycle/work.go", `[AnnotationProtectWork] != "false"`, `[AnnotationProtectWork] == "true"`},
	}},
	"cordons": {"never lifts its cordons", observer.NoLeftover, nil, []edit{
		{"core/internal/cordon/cordon.go", "node.Spec.Unschedulable = false", "node.Spec.Unschedulable = true"},
	}},
}

// edited returns the text of each file that the edits change, by its path.
func edited(edits []edit) map[string]string {
	GinkgoHelper()
	texts := map[string]string{}
	for _, e := range edits {
		path := filepath.Join(lo.Must(local.Root()), e.file)
		if texts[path] == "" {
			texts[path] = string(lo.Must(os.ReadFile(path)))
		}
		Expect(strings.Contains(texts[path], e.old)).To(BeTrue(), "%s no longer has %q", e.file, e.old)
		texts[path] = strings.ReplaceAll(texts[path], e.old, e.new)
	}
	return texts
}

// build returns the path of a controller with the sabotage, if one is named. It has the race detector if DOVETAIL_RACE is true.
func build(ctx context.Context, sabotageName string) string {
	GinkgoHelper()
	dir, overlay := GinkgoT().TempDir(), map[string]string{}
	for path, text := range edited(lo.FromPtr(sabotages[sabotageName]).edits) {
		overlay[path] = filepath.Join(dir, fmt.Sprint(len(overlay), ".go"))
		Expect(os.WriteFile(overlay[path], []byte(text), 0o600)).To(Succeed())
	}
	list, root := filepath.Join(dir, "overlay.json"), lo.Must(local.Root())
	Expect(os.WriteFile(list, lo.Must(json.Marshal(struct{ Replace map[string]string }{overlay})), 0o600)).To(Succeed())
	binary := filepath.Join(root, "bin", strings.TrimSuffix(filepath.Base(tested.program)+"-soak-"+sabotageName, "-"))
	cmd := exec.CommandContext(ctx, "go", "build", "-race="+lo.CoalesceOrEmpty(os.Getenv("DOVETAIL_RACE"), "false"),
		"-overlay="+list, "-ldflags=-w", "-o", binary, tested.program)
	cmd.Dir = root
	printed, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(printed))
	return binary
}

var _ = Describe("The source still has the text that is edited", func() {
	for name, broken := range sabotages {
		It("for the sabotage "+name, func() { Expect(edited(broken.edits)).NotTo(BeEmpty()) })
	}
})

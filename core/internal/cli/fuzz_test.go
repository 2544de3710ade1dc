package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
)

// answer runs a command on standard input. A pod without a place is no error here.
func answer(t *testing.T, provider Provider, command func(Provider) *cobra.Command, stdin string, args ...string) (string, error) {
	cmd, out := command(provider), &strings.Builder{}
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(out)
	cmd.SetErr(&strings.Builder{})
	cmd.SetArgs(append(args, "-f", "-"))
	err := cmd.ExecuteContext(t.Context())
	return out.String(), lo.Ternary(errors.Is(err, ErrUnplaced), nil, err)
}

func quickToy() Provider {
	quick := toy
	quick.CRDs = sync.OnceValue(toy.CRDs)
	return quick
}

func FuzzCatalog(f *testing.F) {
	f.Add(toyCatalog)
	for _, change := range [][2]string{
		{`"price": 1}`, `"price": 0, "rankPrice": 1000000, "labels": {"a": "b"}}`}, {`"price": 1}`, `"price": 1e-320}`}, {`"price": 1}`, `"price": NaN}`},
		{`"price": 5}`, `"price": 5, "allotment": {"label": "a", "left": 9223372036854775807}}`},
		{`"2"`, `"1Pi"`}, {`"2"`, `"0e999999999"`}, {`"10"`, `"0"`}, {`"small",`, `"small", "diskPrice": 0.5, "volumeLimits": {"a": -1},`},
	} {
		f.Add(strings.Replace(toyCatalog, change[0], change[1], 1))
	}
	path, provider := filepath.Join(f.TempDir(), "catalog.json"), quickToy()
	f.Fuzz(func(t *testing.T, text string) {
		g, sold := NewWithT(t), cloudprovider.Labels{}.Sold()
		g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		catalog, err := manifest.ReadCatalog(path, sold)
		if err != nil {
			g.Expect(err).To(MatchError(ContainSubstring(path)))
			return
		}
		written := lo.Must(json.Marshal(catalog))
		again, err := manifest.DecodeCatalog(strings.NewReader(string(written)), sold)
		g.Expect(lo.Must(json.Marshal(again)), err).To(MatchJSON(written))
		g.Expect(answer(t, provider, Plan, deployment("web", 5, 1), "-o", "json", "--catalog", path)).To(ContainSubstring(`"cost"`))
	})
}

func FuzzSnapshot(f *testing.F) {
	saved := string(lo.Must(os.ReadFile("testdata/snapshot/version-1.json")))
	f.Add(saved)
	// Without custom resources, whose rules are slow to compile.
	lines := lo.Reject(strings.Split(saved, "\n"), func(line string, _ int) bool { return strings.Contains(line, `"apiVersion":"karpenter.sh/`) })
	short := strings.Replace(strings.Join(lines, "\n"), `"pools":{"general"`, `"pools":{"default"`, 1)
	f.Add(short)
	f.Add(lines[0] + lines[1] + "]}")
	for _, change := range [][2]string{{`"0.002"`, `"NaN"`}, {`"nodes":"9"`, `"nodes":"-1e30"`}, {`"linux":1`, `"linux":2`}, {`"program":""`, `"costLimit":1e308`}} {
		f.Add(strings.Replace(short, change[0], change[1], 1))
	}
	provider := quickToy()
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		plan, err := answer(t, provider, Plan, text, "-o", "json")
		if err != nil {
			g.Expect(err).To(MatchError(MatchRegexp("standard input|^found no NodePools|the snapshot's|the most that one plan takes|the workloads ask for")))
			return
		}
		_, _ = answer(t, provider, Plan, text, "--disrupt")
		again, err := answer(t, provider, Snapshot, text)
		g.Expect(err).NotTo(HaveOccurred())
		replayed, err := answer(t, provider, Plan, again, "-o", "json")
		g.Expect(err).NotTo(HaveOccurred())
		type bill struct{ Cost, Covered float64 }
		g.Expect(parse[bill](replayed)).To(Equal(parse[bill](plan)))
	})
}

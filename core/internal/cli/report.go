package cli

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report/webpage"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// Savings returns the report command, which says what Dovetail would save.
func Savings(provider Provider) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show what the nodes cost, what Dovetail would settle at, and where the waste is",
		Long: `Show what the nodes cost, what Dovetail would settle at under the same constraints, where
the waste is, what pins it, and what each of a few changes would save. It works whoever
scales the cluster, and needs no NodePools.

Without -f, the cluster of your kubeconfig is read. With -f, it reads a snapshot or the
output of kubectl get, of which nodes and pods are enough. Nothing is ever changed.`,
		Example: `  dovetail report --html report.html
  kubectl get nodes,pods,daemonsets,pdb,pvc,pv -A -o json | dovetail report -f - -o json`,
		Args: filesOnly,
	}
	source := newSource(cmd, provider)
	source.addDisruptionFlags(cmd)
	source.cluster.judgesEvictions, source.cluster.trim = true, true
	output := addChoice(cmd, "output", "o", "format (wide lists every row)", "table", "wide", "json", "html")
	htmlFile := cmd.Flags().String("html", "", "also write the HTML page to this `file`")
	method := addChoice(cmd, "method", "", "how the settled fleet is found (auto simulates up to 100 nodes)", "auto", string(report.Simulated), string(report.Estimated))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		steps := startProgress(cmd, "Reading the input")
		defer steps.stop()
		q, err := source.load(cmd)
		if err != nil {
			return err
		}
		in, err := source.reportInput(q, q.Input)
		if err != nil {
			return err
		}
		in.Progress = steps.begin
		if method.value != "auto" {
			in.Method = report.Method(method.value)
		}
		r, err := report.Make(cmd.Context(), in)
		if err != nil {
			return err
		}
		steps.stop()
		r.Warnings = slices.Concat(q.warningsWithoutDefaults(), r.Warnings)
		warn(cmd, r.Warnings)
		if *htmlFile != "" {
			if err := source.save(*htmlFile, func(out io.Writer) error { return webpage.Write(out, r) }); err != nil {
				return fmt.Errorf("--html: %w", err)
			}
		}
		switch output.value {
		case "json":
			return writeJSON(cmd.OutOrStdout(), r)
		case "html":
			return webpage.Write(cmd.OutOrStdout(), r)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), render.Savings(r, output.value == "wide", *htmlFile))
		return err
	}
	return cmd
}

// warningsWithoutDefaults is for a command that does not use the default pool.
func (q *question) warningsWithoutDefaults() []string {
	if q.defaultPool == nil {
		return q.warnings
	}
	return lo.Without(q.warnings, noPoolWarning(q.defaultPool))
}

// reportInput completes the question's input for a report, which infers pools where there are none.
func (s *source) reportInput(q *question, in view.Input) (report.Input, error) {
	if q.defaultPool != nil {
		in.Objects, in.Catalogs = lo.Without(in.Objects, runtime.Object(q.defaultPool)), nil
	}
	catalogs, err := s.nodeCatalogs(q)
	return report.Input{Input: in, Survey: s.provider.Survey, NodeCatalogs: catalogs}, err
}

// progress names the step under way on standard error, once the work has proved to be long.
type progress struct {
	mu   sync.Mutex
	step string
	// detail says how far the step has come, and is no cause to tell of it again.
	detail string
	ended  bool
}

func startProgress(cmd *cobra.Command, first string) *progress {
	const look, repeat = time.Second, 5 * time.Second
	p, began := &progress{step: first}, time.Now()
	var told string
	var toldAt time.Time
	tell := func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.ended && (p.step != told || time.Since(toldAt) >= repeat) {
			cmd.PrintErrf("%4.0fs  %s\n", time.Since(began).Seconds(), p.step+p.detail)
			told, toldAt = p.step, time.Now()
		}
		return !p.ended
	}
	go func() {
		for time.Sleep(2 * look); tell(); {
			time.Sleep(look)
		}
	}()
	return p
}

func (p *progress) begin(step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step = step
}

func (p *progress) reached(detail string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.detail = detail
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/measured"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report/webpage"
	"github.com/dovetail-autoscaler/dovetail/core/internal/rightsize"
	"github.com/dovetail-autoscaler/dovetail/core/internal/rightsize/patches"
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
output of kubectl get, of which nodes and pods are enough. Nothing is ever changed.

With --prometheus, or where there are VerticalPodAutoscalers, it also suggests requests.
With --all-contexts, the exit status is 2 if some clusters could not be read.`,
		Example: `  dovetail report --html report.html
  dovetail report --prometheus http://localhost:9090 --patches requests/
  dovetail report --all-contexts --by label:team -o csv
  kubectl get nodes,pods,ds,deploy,sts,pdb,pvc,pv,hpa,limitranges -A -o json | dovetail report -f - -o json`,
		Args: filesOnly,
	}
	r, flags := &reporter{source: newSource(cmd, provider)}, cmd.Flags()
	r.source.addDisruptionFlags(cmd)
	r.source.cluster.judgesEvictions, r.source.cluster.trim, r.source.readsAutoscalers = true, true, true
	r.output = addChoice(cmd, "output", "o", "format (wide lists every row, and csv the cost of each group of --by)", "table", "wide", "json", "html", "csv")
	r.htmlFile = flags.String("html", "", "also write the HTML page to this `file`")
	r.method = addChoice(cmd, "method", "", "how the settled fleet is found (auto simulates up to 100 nodes)", "auto", string(report.Simulated), string(report.Estimated))
	flags.Var(&r.by, "by", "divide the cost by namespace, workload or label:KEY, which is the pod's label or else its namespace's")
	prometheus := addPrometheusFlags(cmd, "`URL` of a Prometheus with the containers' usage, to suggest requests from", rightsize.MinDays, 14, 90)
	r.patchDir = flags.String("patches", "", "write the suggested requests to this `directory`, for kustomize and kubectl patch")
	allContexts := flags.Bool("all-contexts", false, "sum up the clusters of all the kubeconfig's contexts")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if r.server, r.days, err = prometheus.open(cmd); err != nil {
			return err
		}
		steps := startProgress(cmd, "Reading the input")
		defer steps.stop()
		if *allContexts {
			return r.reportOnAll(cmd, steps)
		}
		return r.reportOnOne(cmd, steps)
	}
	return cmd
}

// reporter holds the report command's flags.
type reporter struct {
	source             *source
	output, method     *choice
	htmlFile, patchDir *string
	by                 report.Grouping
	// server is nil without --prometheus.
	server *measured.Server
	days   int
}

func (r *reporter) reportOnOne(cmd *cobra.Command, steps *progress) error {
	made, err := r.make(cmd, r.source, steps.begin)
	if err != nil {
		return err
	}
	steps.stop()
	warn(cmd, made.Warnings)
	if *r.patchDir != "" {
		count, err := patches.Write(*r.patchDir, made.Rightsizing.Advice(), made.Rightsizing.Namesakes)
		if err != nil {
			return fmt.Errorf("--patches: %w", err)
		}
		cmd.PrintErrf("Wrote the patches of %s to %s.\n", english.Count(count, "workload"), *r.patchDir)
	}
	return write(cmd, r, made, func(out io.Writer) error { return webpage.Write(out, made) }, render.SharesCSV([]report.Member{{Report: made}}, r.by),
		render.Savings(made, r.output.value == "wide", *r.htmlFile))
}

// make reads one cluster, and reports on it.
func (r *reporter) make(cmd *cobra.Command, s *source, progress func(step string)) (*report.Report, error) {
	q, err := s.load(cmd)
	if err != nil {
		return nil, err
	}
	in, err := s.reportInput(q, q.Input)
	if err != nil {
		return nil, err
	}
	in.Progress, in.By, in.Evidence.Autoscalers = progress, r.by, q.autoscalers
	if r.method.value != "auto" {
		in.Method = report.Method(r.method.value)
	}
	if r.server != nil {
		progress("Reading the usage from " + r.server.String())
		if in.Evidence.History, err = r.server.Usage(cmd.Context(), q.Now, r.days); err != nil {
			return nil, err
		}
	}
	if *r.patchDir != "" && in.Evidence.Empty() {
		return nil, errors.New("--patches needs to know what the containers use: give --prometheus, or VerticalPodAutoscalers in the input")
	}
	if !in.Evidence.Empty() && len(in.Evidence.HPAs) == 0 && len(s.files) > 0 {
		warn(cmd, []string{"the input has no HorizontalPodAutoscalers; if the cluster has any, add them, or lower requests may make them add replicas"})
	}
	made, err := report.Make(cmd.Context(), in)
	if err == nil {
		made.Warnings = slices.Concat(q.warningsWithoutDefaults(), made.Warnings)
	}
	return made, err
}

// write gives the answer in the forms that were asked for.
func write[T *report.Report | *report.Clusters](cmd *cobra.Command, r *reporter, answer T, page func(io.Writer) error, csv, table string) error {
	if *r.htmlFile != "" {
		if err := r.source.save(*r.htmlFile, page); err != nil {
			return fmt.Errorf("--html: %w", err)
		}
	}
	switch r.output.value {
	case "json":
		return writeJSON(cmd.OutOrStdout(), answer)
	case "html":
		return page(cmd.OutOrStdout())
	}
	_, err := io.WriteString(cmd.OutOrStdout(), lo.Ternary(r.output.value == "csv", csv, table))
	return err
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

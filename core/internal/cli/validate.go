package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lint"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view/cmdline"
)

// ErrFindings is returned after the faults that a command looked for have been printed.
var ErrFindings = errors.New("faults were found")

// verdict is the JSON form of validate's answer.
type verdict struct {
	// Objects counts what was checked, and Skipped the objects of other kinds.
	Objects  int            `json:"objects"`
	Skipped  int            `json:"skipped"`
	Errors   int            `json:"errors"`
	Warnings int            `json:"warnings"`
	Findings []lint.Finding `json:"findings"`
}

// Validate returns the command that checks manifests.
func Validate(provider Provider) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f PATH",
		Short: "Check manifests offline, and warn of mistakes that admission lets through",
		Long: `Check manifests by the CRDs' own schemas and rules, and warn of mistakes that admission
lets through. No cluster is contacted. Give workloads and PDBs too, since some mistakes
show only between objects.

The exit status is 2 if there are errors, or with --strict warnings; 1 if the check could
not be made; and 0 otherwise.`,
		Example: `  dovetail validate -f manifests/
  helm template my-app ./chart | dovetail validate --strict -f pools.yaml -f -`,
		Args: filesOnly,
	}
	files := cmd.Flags().StringArrayP("filename", "f", nil, "manifests to read: a `file`, a directory, or - for standard input; can be repeated")
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	ignored := cmd.Flags().StringSlice("ignore", nil, "`names` of warnings not to give, such as few-spot-types")
	origin := newCatalogOrigin(cmd, provider)
	var given cmdline.Flags
	given.AddCommitments(cmd.Flags())
	output := addChoice(cmd, "output", "o", "format", "table", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(*files) == 0 && given.CommitmentsFile == "" {
			return errors.New("give the manifests to check with -f")
		}
		var report *verdict
		var err error
		// A read of standard input does not end with the context.
		select {
		case done := <-lo.Async2(func() (*verdict, error) { return verdictOn(cmd, *files, provider, origin) }):
			if report, err = done.Unpack(); err != nil {
				return err
			}
		case <-cmd.Context().Done():
			return context.Cause(cmd.Context())
		}
		report.checkCommitments(given)
		report.Findings = slices.DeleteFunc(report.Findings, func(f lint.Finding) bool { return f.Severity == lint.Warning && slices.Contains(*ignored, f.Check) })
		report.Errors = lo.CountBy(report.Findings, func(f lint.Finding) bool { return f.Severity == lint.Error })
		report.Warnings = len(report.Findings) - report.Errors
		if output.value == "json" {
			err = writeJSON(cmd.OutOrStdout(), report)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), report.text())
		}
		if err == nil && (report.Errors > 0 || *strict && report.Warnings > 0) {
			return ErrFindings
		}
		return err
	}
	return cmd
}

// filesOnly refuses arguments, which are usually the files that a shell's pattern put after -f.
func filesOnly(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; give each file or directory its own -f", args[0])
	}
	return nil
}

func verdictOn(cmd *cobra.Command, files []string, provider Provider, origin *catalogOrigin) (*verdict, error) {
	if len(files) == 0 {
		return &verdict{Findings: []lint.Finding{}}, nil
	}
	options, err := provider.reading(cmd)
	if err != nil {
		return nil, err
	}
	kinds, _, err := options.Scheme.ObjectKinds(provider.NodeClass)
	if err != nil {
		return nil, err
	}
	catalogOf, err := origin.open(cmd)
	if err != nil {
		return nil, err
	}
	_, defaultClass := provider.Defaults()
	if origin.file != "" {
		if _, err := catalogOf(cloudprovider.CatalogRequest{Class: defaultClass}); err != nil {
			return nil, err
		}
	}
	entries, err := manifest.Inspect(cmd.Context(), files, options)
	if err != nil {
		return nil, err
	}
	// An empty pipe usually means that the command before it failed.
	if !slices.ContainsFunc(entries, func(e manifest.Entry) bool { return e.Kind != "" || len(e.Errors) > 0 }) {
		return nil, fmt.Errorf("found no Kubernetes objects in %s", strings.Join(files, ", "))
	}
	report := &verdict{Findings: lint.Check(entries, lint.Provider{
		Advisor: provider.Advisor, Labels: provider.Labels, ClassKind: kinds[0], DefaultClass: defaultClass,
		Catalog: catalogOf, OwnZones: origin.account || origin.file != "",
	})}
	for _, entry := range entries {
		if entry.Object != nil || len(entry.Errors) > 0 {
			report.Objects++
		} else if entry.JSON != nil {
			report.Skipped++
		}
	}
	return report, nil
}

func (v *verdict) checkCommitments(given cmdline.Flags) {
	commitments, err := given.ReadCommitments()
	v.Objects += len(commitments)
	if err == nil {
		return
	}
	faults := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		faults = joined.Unwrap()
	}
	for _, fault := range faults {
		message := strings.TrimPrefix(fault.Error(), given.CommitmentsFile+": ")
		v.Findings = append(v.Findings, lint.Finding{Severity: lint.Error, Check: "invalid", File: given.CommitmentsFile, Line: 1, Message: message})
	}
}

func (v *verdict) text() string {
	var out strings.Builder
	subject := func(f lint.Finding) string {
		return strings.TrimSuffix(strings.TrimSpace(fmt.Sprintf("%s:%d: %s %s", f.File, f.Line, f.Kind, f.Name)), ":")
	}
	for _, findings := range lo.PartitionBy(v.Findings, subject) {
		fmt.Fprintln(&out, subject(findings[0]))
		var rows [][]string
		for _, f := range findings {
			rows = append(rows, []string{f.Severity, f.Check, strings.TrimPrefix(f.Field+": "+strings.Join(strings.Fields(f.Message), " "), ": ")})
			if f.Fix != "" {
				rows = append(rows, []string{"", "", "Fix: " + f.Fix})
			}
		}
		render.WriteTable(&out, "  ", rows)
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "%s checked: %s, %s.", english.Count(v.Objects, "object"), english.Count(v.Errors, "error"), english.Count(v.Warnings, "warning"))
	if v.Skipped > 0 {
		fmt.Fprintf(&out, " %d of other kinds passed over.", v.Skipped)
	}
	return out.String() + "\n"
}

package scan

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/klog/v2"

	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/core/kubeconfig"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/cmdio"
)

type options struct {
	paths                 *[]string
	separate, all, strict bool
	source                kubeconfig.Source
	release, output       string
	contexts, ignored     []string
	timeout               time.Duration
	parallel              int
}

var formats = map[string]func(io.Writer, fleet) error{"table": writeTable, "json": cmdio.WriteJSON[fleet], "html": writeHTML}

// Command returns `migrate scan`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "Report what stands between each cluster and Dovetail",
		Long: `Report for each cluster its autoscaler and release, the API versions in use and stored, what
is invalid for that release, what blocks a switch, and the steps in order.

With -f alone, no cluster is contacted. Otherwise it reads the current context, or those
named. It only gets and lists; a check that is not allowed is reported as not made.

The exit status is 1 if a cluster was unreachable, or on an error; otherwise 2 if one is
blocked, or with --strict has warnings or checks not made; and 0 otherwise.`,
		Example: `  dovetail migrate scan --all-contexts -o html > fleet.html
  dovetail migrate scan --context prod --context staging
  dovetail migrate scan -f gitops/ --release 0.36.2`,
		Args: cmdio.NoArguments,
	}
	o := options{paths: cmdio.Flag(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&o.separate, "separate", false, "take each -f as a cluster of its own")
	flags.StringVar(&o.source.Path, "kubeconfig", "", "kubeconfig `file` of the clusters")
	flags.StringSliceVar(&o.contexts, "context", nil, "`names` of the contexts to scan; can be repeated")
	flags.BoolVar(&o.all, "all-contexts", false, "scan every context of the kubeconfig")
	flags.DurationVar(&o.timeout, "timeout", time.Minute, "how long each cluster may take")
	flags.IntVar(&o.parallel, "parallel", 8, "how many clusters to scan at once")
	flags.StringVar(&o.release, "release", "", "Karpenter `release` to judge by, instead of the one found")
	flags.StringSliceVar(&o.ignored, "ignore", nil, "`names` of findings to leave out, such as iam-policy")
	flags.BoolVar(&o.strict, "strict", false, "fail on warnings, and on checks that were not made")
	flags.StringVarP(&o.output, "output", "o", "table", "format: table, json, html")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		f, err := o.scan(cmd)
		if err != nil {
			return err
		}
		if err := formats[o.output](cmd.OutOrStdout(), f); err != nil {
			return err
		}
		if n := lo.CountBy(f.Clusters, func(c *cluster) bool { return c.Status == unreachable }); n > 0 {
			return fmt.Errorf("%d of %d clusters could not be reached", n, len(f.Clusters))
		}
		if slices.ContainsFunc(f.Clusters, func(c *cluster) bool { return c.Status == blocked || o.strict && len(c.Findings)+len(c.NotChecked) > 0 }) {
			return app.ErrFindings
		}
		return nil
	}
	return cmd
}

func (o *options) scan(cmd *cobra.Command) (f fleet, err error) {
	var release *version.Version
	switch {
	case formats[o.output] == nil:
		return f, errors.New("--output must be table, json or html")
	case o.timeout <= 0 || o.parallel <= 0:
		return f, errors.New("--timeout and --parallel must be above zero")
	case o.all && len(o.contexts) > 0:
		return f, errors.New("--all-contexts and --context cannot be combined")
	case o.release != "":
		if release, err = version.ParseGeneric(o.release); err != nil {
			return f, fmt.Errorf("--release: %q is not a release, such as 0.37.1", o.release)
		}
	}
	for _, paths := range lo.Chunk(*o.paths, lo.Ternary(o.separate, 1, max(1, len(*o.paths)))) {
		s, err := surveyFiles(cmd.Context(), paths, cmd.InOrStdin())
		if err != nil {
			return f, err
		}
		f.Clusters = append(f.Clusters, s.finish(release, o.ignored))
	}
	if len(*o.paths) > 0 && !o.all && len(o.contexts) == 0 && o.source.Path == "" {
		return f, nil
	}
	live, err := o.scanContexts(cmd, release)
	f.Clusters = append(f.Clusters, live...)
	return f, err
}

func (o *options) scanContexts(cmd *cobra.Command, release *version.Version) ([]*cluster, error) {
	config, err := o.source.Config().RawConfig()
	if err != nil {
		return nil, err
	}
	names := lo.Uniq(o.contexts)
	if o.all {
		names = slices.Sorted(maps.Keys(config.Contexts))
	} else if len(names) == 0 {
		names = lo.Compact([]string{config.CurrentContext})
	}
	if len(names) == 0 {
		return nil, errors.New("there is no context to scan: give manifests with -f, or clusters with --kubeconfig and --context")
	}
	// Each failure is in the report, so client-go need not log it too.
	klog.SetLogger(logr.Discard())
	clusters := make([]*cluster, len(names))
	var group errgroup.Group
	group.SetLimit(o.parallel)
	for i, name := range names {
		group.Go(func() error {
			if s, err := surveyContext(cmd.Context(), &config, name, o.timeout); err != nil {
				clusters[i] = newCluster(name, true)
				clusters[i].Status, clusters[i].Error = unreachable, err.Error()
			} else {
				clusters[i] = s.finish(release, o.ignored)
			}
			return cmd.Context().Err()
		})
	}
	return clusters, group.Wait()
}

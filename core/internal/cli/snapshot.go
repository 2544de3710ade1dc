package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/report"
	"github.com/dovetail-autoscaler/dovetail/core/internal/rightsize"
	"github.com/dovetail-autoscaler/dovetail/core/internal/snapshot"
	"github.com/dovetail-autoscaler/dovetail/core/internal/validate"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// Snapshot returns the command that saves the engine's input.
func Snapshot(provider Provider) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save what the engine needs, to reproduce its answers offline",
		Long: `Save what the engine needs: the objects, the catalogue, the time and these settings.
plan, explain and report read the file with -f, and answer as they would have here.
Without FILE, it goes to standard output.

Only fields that decide where pods go are saved. Names and labels are among them; images,
commands, environment values, secrets, node classes and others' annotations are not.

Without -f, the cluster of your kubeconfig is read. Nothing is ever changed. The
settings and prices are the controller's, unless flags give others.`,
		Example: `  dovetail snapshot cluster.json
  dovetail explain node general-x7k2p -f cluster.json`,
		Args: cobra.MaximumNArgs(1),
	}
	source := newSource(cmd, provider)
	source.cluster.judgesEvictions, source.cluster.trim, source.readsAutoscalers = true, true, true
	source.addDisruptionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := source.load(cmd)
		if err != nil {
			return err
		}
		header, err := source.header(cmd, q)
		if err != nil {
			return err
		}
		objects := lo.Filter(q.Objects, func(object runtime.Object, _ int) bool {
			pool, isPool := object.(*v1.NodePool)
			return !isPool || pool != q.defaultPool && validate.Pool(pool, provider.Labels.CapacityTypes) == nil
		})
		warn(cmd, q.warningsWithoutDefaults())
		if len(args) == 0 || args[0] == "-" {
			_, err := snapshot.Write(cmd.OutOrStdout(), header, objects)
			return err
		}
		saved := 0
		if err := source.save(args[0], func(out io.Writer) (err error) {
			saved, err = snapshot.Write(out, header, objects)
			return err
		}); err != nil {
			return err
		}
		cmd.PrintErrf("Saved %s to %s. It has their names and labels, so look before you share it.\n", english.Count(saved, "object"), args[0])
		return nil
	}
	return cmd
}

// save writes a file that only its owner can read, unless it is one of the input's.
func (s *source) save(path string, write func(io.Writer) error, otherInputs ...string) error {
	target, _ := os.Stat(path)
	for _, input := range slices.Concat([]string{s.origin.file, s.settings.CommitmentsFile}, s.files, otherInputs) {
		if info, err := os.Stat(input); err == nil && target != nil && os.SameFile(info, target) {
			return fmt.Errorf("%s is part of the input, and is not overwritten", path)
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func (s *source) header(cmd *cobra.Command, q *question) (snapshot.Header, error) {
	header := snapshot.Header{
		Program: cmd.Root().Version, Time: q.Now.UTC(), Saved: s.settings.Save(q.Settings), Live: q.Expand == view.ExpandNew, Unready: q.Unready,
		Autoscalers: q.autoscalers,
	}
	byNodes, err := s.nodeCatalogs(q)
	if err != nil {
		return header, err
	}
	header.SetCatalogs(q.Catalogs, byNodes)
	return header, nil
}

// nodeCatalogs returns, by operating system, the catalogues for nodes that are in no pool.
func (s *source) nodeCatalogs(q *question) (map[string]*cloudprovider.Catalog, error) {
	nodes := lo.FilterMap(q.Objects, func(object runtime.Object, _ int) (*corev1.Node, bool) {
		node, ok := object.(*corev1.Node)
		return node, ok
	})
	catalogs := map[string]*cloudprovider.Catalog{}
	for system, alike := range lo.GroupBy(nodes, report.SystemOf) {
		catalogs[system] = q.saved.nodes[system]
		if catalogs[system] != nil {
			continue
		}
		_, class := s.provider.Defaults()
		if s.provider.Survey.ClassFor != nil {
			class = s.provider.Survey.ClassFor(alike)
		}
		var err error
		if catalogs[system], err = q.catalogOf(cloudprovider.CatalogRequest{Class: class}); err != nil {
			return nil, err
		}
	}
	return catalogs, nil
}

// saved is what a snapshot among the files adds to their objects. The zero value adds nothing.
type saved struct {
	mu     sync.Mutex
	header *snapshot.Header
	file   string
	// pools are by name, and nodes by operating system.
	pools, nodes map[string]*cloudprovider.Catalog
}

// notice is shown each object of a kind that manifests do not have.
func (r *saved) notice(file string, kind metav1.TypeMeta, text []byte) error {
	if kind.Kind != snapshot.Kind.Kind || kind.GroupVersionKind().Group != snapshot.Kind.GroupVersionKind().Group {
		return nil
	}
	header, err := snapshot.Parse(text)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.header != nil {
		return errors.New("the input has more than one snapshot")
	}
	r.header, r.file = header, file
	return nil
}

// restore takes the snapshot's time, settings and catalogues, where the command line gives no others.
func (s *source) restore(cmd *cobra.Command, q *question, read *manifest.Result, live bool) error {
	header := q.saved.header
	if live {
		return errors.New("a snapshot cannot be laid over a live cluster")
	}
	q.Now = header.Time
	saved := header.Autoscalers
	q.autoscalers = rightsize.Autoscalers{
		HPAs: slices.Concat(q.autoscalers.HPAs, saved.HPAs), VPAs: slices.Concat(q.autoscalers.VPAs, saved.VPAs), HPAsHidden: saved.HPAsHidden && len(q.autoscalers.HPAs) == 0,
	}
	if header.Live {
		q.Expand = view.ExpandNew
		for i, object := range read.Objects {
			if read.Files[i] != q.saved.file {
				markChanged(object)
			}
		}
	}
	if header.Program != cmd.Root().Version {
		q.warnf("the snapshot was saved by dovetail %q, which may decide otherwise", header.Program)
	}
	var err error
	if q.Settings, err = s.settings.Restore(header.Saved, cmd.Flags().Changed); err != nil {
		return fmt.Errorf("among the snapshot's settings and the flags: %w", err)
	}
	q.Settings.StaticCapacity = true
	if s.origin.file != "" || s.origin.account {
		return nil
	}
	catalogs, err := header.ReadCatalogs(s.provider.Labels.Sold())
	if err != nil {
		return fmt.Errorf("the snapshot's %w", err)
	}
	for _, catalog := range catalogs {
		s.provider.fillSpeeds(catalog)
	}
	pick := func(i int, _ string) *cloudprovider.Catalog { return catalogs[i] }
	q.saved.pools, q.saved.nodes = lo.MapValues(header.Pools, pick), lo.MapValues(header.Nodes, pick)
	return nil
}

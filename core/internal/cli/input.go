package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cli/render"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/published"
	"github.com/dovetail-autoscaler/dovetail/core/internal/rightsize"
	"github.com/dovetail-autoscaler/dovetail/core/internal/validate"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view/cmdline"
)

// source holds the flags that say what to ask the engine about.
type source struct {
	provider   Provider
	files      []string
	origin     *catalogOrigin
	cluster    connection
	settings   cmdline.Flags
	controller controllerRecord
	// readsAutoscalers is set for a question that needs HPAs and VPAs.
	readsAutoscalers bool
}

func newSource(cmd *cobra.Command, provider Provider) *source {
	s := &source{provider: provider, settings: cmdline.NewFlags()}
	flags := cmd.Flags()
	flags.StringArrayVarP(&s.files, "filename", "f", nil, "manifests to read: a `file`, a directory, or - for standard input; can be repeated")
	s.origin = newCatalogOrigin(cmd, provider)
	s.settings.AddScheduling(flags)
	s.settings.AddLimits(flags)
	_ = cmd.RegisterFlagCompletionFunc("preference-policy", cobra.FixedCompletions(cmdline.PreferencePolicies, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("min-values-policy", cobra.FixedCompletions(cmdline.MinValuesPolicies, cobra.ShellCompDirectiveNoFileComp))
	s.cluster.addFlags(flags)
	return s
}

// question is the engine's input, and what a reader of the answer should know about it.
type question struct {
	view.Input
	namespace string
	warnings  []string
	// defaultPool is among the objects if the input has no pool.
	defaultPool *v1.NodePool
	catalogOf   cloudprovider.CatalogFunc
	saved       saved
	autoscalers rightsize.Autoscalers
	// controller is nil unless a cluster was read, and has the record.
	controller *published.Record
	// oldPools and oldClasses are those that manifests have replaced, by name.
	oldPools   map[string]*v1.NodePool
	oldClasses map[string]cloudprovider.NodeClass
}

func (q *question) warnf(format string, args ...any) {
	q.warnings = append(q.warnings, fmt.Sprintf(format, args...))
}

// resolve returns the settings that the flags give. A command has no feature gates: a static
// pool's own status tells if the controller's is off.
func (s *source) resolve() (view.Settings, error) {
	settings, err := s.settings.Resolve()
	settings.StaticCapacity = true
	return settings, err
}

// load gathers the input. It gives up as soon as the context ends, even while blocked on a read.
func (s *source) load(cmd *cobra.Command) (*question, error) {
	select {
	case loaded := <-lo.Async2(func() (*question, error) { return s.gather(cmd.Context(), cmd) }):
		return loaded.Unpack()
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}

func (s *source) gather(ctx context.Context, cmd *cobra.Command) (*question, error) {
	live, err := s.cluster.wanted(len(s.files) > 0)
	if err != nil {
		return nil, err
	}
	q := &question{Input: view.Input{Labels: s.provider.Labels, Now: time.Now()}}
	if q.namespace, err = s.cluster.namespace(live); err != nil {
		return nil, err
	}

	if q.catalogOf, err = s.origin.open(cmd); err != nil {
		return nil, err
	}

	options, err := s.provider.reading(cmd)
	if err != nil {
		return nil, err
	}
	options.Namespace, options.Trim, options.Unrelated = q.namespace, s.cluster.shorten, s.notice(q)
	read := &manifest.Result{}
	if len(s.files) > 0 {
		read, err = manifest.Read(ctx, s.files, options)
		if err != nil {
			return nil, err
		}
		// An empty pipe usually means that the command before it failed.
		if len(read.Objects) == 0 && q.saved.header == nil {
			warn(cmd, read.Warnings)
			return nil, fmt.Errorf("found no NodePools, workloads or nodes in %s", strings.Join(s.files, ", "))
		}
	}
	objects, scheme := read.Objects, options.Scheme
	q.warnings = read.Warnings
	if q.saved.header != nil {
		err = s.restore(cmd, q, read, live)
	} else {
		q.Settings, err = s.resolve()
	}
	if err != nil {
		return nil, err
	}
	if live {
		if err := s.askController(ctx, q, scheme, cmd.Flags().Changed); err != nil {
			return nil, err
		}
		if objects, err = s.cluster.readUnder(ctx, objects, q, scheme, s.provider.NodeClass); err != nil {
			return nil, err
		}
	}
	if live && s.readsAutoscalers {
		if err := s.cluster.readAutoscalers(ctx, q); err != nil {
			return nil, err
		}
	}
	q.warnings = append(q.warnings, read.Scale(objects)...)
	for _, old := range read.Replaced {
		q.noteReplaced(old)
	}
	if err := s.addObjects(q, objects, scheme, q.catalogOf); err != nil {
		return nil, err
	}
	s.applyEdits(q, objects, live)
	return q, nil
}

// addObjects puts the objects in the question, with a catalogue for each pool.
func (s *source) addObjects(q *question, objects []manifest.Object, scheme *runtime.Scheme, catalogOf cloudprovider.CatalogFunc) error {
	var pools []*v1.NodePool
	classes := map[string]cloudprovider.NodeClass{}
	for _, object := range objects {
		switch o := object.(type) {
		case *v1.NodePool:
			pools = append(pools, o)
		case cloudprovider.NodeClass:
			classes[o.GetName()] = o
			continue
		}
		q.Objects = append(q.Objects, object)
	}
	defaultPool, defaultClass := s.provider.Defaults()
	if len(pools) == 0 {
		ref := &defaultPool.Spec.Template.Spec.NodeClassRef
		if len(classes) == 1 {
			ref.Name = lo.Keys(classes)[0]
		} else if classes[ref.Name] == nil && q.saved.pools[defaultPool.Name] == nil {
			classes[ref.Name] = defaultClass
		}
		pools, q.Objects = append(pools, defaultPool), append(q.Objects, defaultPool)
		q.defaultPool, q.warnings = defaultPool, append(q.warnings, noPoolWarning(defaultPool))
	}

	kinds, _, err := scheme.ObjectKinds(s.provider.NodeClass)
	if err != nil {
		return err
	}
	q.Catalogs = map[string]*cloudprovider.Catalog{}
	byClass, request := map[cloudprovider.NodeClass]*cloudprovider.Catalog{}, catalogRequest(q.Objects)
	standIns := map[standIn]cloudprovider.NodeClass{}
	for _, pool := range pools {
		ref := pool.Spec.Template.Spec.NodeClassRef
		if ref.Group != kinds[0].Group || ref.Kind != kinds[0].Kind {
			q.warnf("NodePool %s is not used: its nodeClassRef has group %q and kind %q, not %q and %q", pool.Name, ref.Group, ref.Kind, kinds[0].Group, kinds[0].Kind)
			continue
		}
		if err := validate.Pool(pool, s.provider.Labels.CapacityTypes); err != nil {
			q.warnf("NodePool %s is not used: %v", pool.Name, err)
			continue
		}
		class := classes[ref.Name]
		if saved := q.saved.pools[pool.Name]; class == nil && saved != nil {
			q.Catalogs[pool.Name] = saved
			continue
		} else if class == nil {
			wanted := s.provider.standInFor(pool)
			if standIns[wanted] == nil {
				standIns[wanted] = s.provider.classOf(wanted)
			}
			class = standIns[wanted]
			if q.Expand != view.ExpandNew || q.saved.header != nil {
				q.warnf("NodePool %s refers to %s %s, which is not in the input, so a default class is used", pool.Name, ref.Kind, ref.Name)
			}
		}
		request.Class = class
		if byClass[class] == nil {
			if byClass[class], err = catalogOf(request); err != nil && s.origin.file != "" {
				return err
			} else if err != nil {
				return fmt.Errorf("%s %s: %w", ref.Kind, ref.Name, err)
			}
		}
		q.Catalogs[pool.Name] = byClass[class]
	}
	return nil
}

func noPoolWarning(pool *v1.NodePool) string {
	return "the input has no NodePool, so a default one is used: " + describe(pool.Spec.Template.Spec.Requirements)
}

func describe(requirements []v1.Requirement) string {
	if len(requirements) == 0 {
		return "any instance type"
	}
	return strings.Join(lo.Map(requirements, func(r v1.Requirement, _ int) string {
		return strings.TrimSpace(fmt.Sprintf("%s %s %s", render.ShortName(r.Key), r.Operator, strings.Join(r.Values, ",")))
	}), "; ")
}

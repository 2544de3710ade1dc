package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/tolerant"
	"github.com/dovetail-autoscaler/dovetail/core/internal/trim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
	"github.com/dovetail-autoscaler/dovetail/core/kubeconfig"
)

// connection holds the flags that say whether to read a cluster, and which.
type connection struct {
	kubeconfig.Source
	live bool
	// kubectlFlags are those that set overrides.
	kubectlFlags *pflag.FlagSet
	// judgesEvictions is set for questions about disruption, which need PDBs and Deployments.
	// Others go on without permission to list them.
	judgesEvictions bool
	// gatedOff are the uses whose kinds are not read.
	gatedOff []model.Use
	// forbidden holds the refusals of kinds and of single objects, which are not asked for again.
	// A watch of such a kind would never fill.
	forbidden map[string]error
	// trim is set to keep of each object only what a snapshot does, which takes far less memory.
	trim bool
	// api asks the API server at host. Lists are read from watches instead, if they are set.
	api, watches client.Reader
	host         string
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&c.live, "live", false, "read the cluster as well, and lay the manifests over it")
	flags.StringVar(&c.Path, "kubeconfig", "", "kubeconfig `file` of the cluster to read; implies --live")

	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.CurrentContext.Description = "kubeconfig context of the cluster to read; implies --live"
	names.ContextOverrideFlags.Namespace.Description = "namespace of the pod to explain, and of manifests that name none"
	c.kubectlFlags = pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&c.Overrides, c.kubectlFlags, names)
	c.kubectlFlags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != clientcmd.FlagContext && flag.Name != clientcmd.FlagNamespace
	})
	flags.AddFlagSet(c.kubectlFlags)
}

// wanted reports whether the cluster is to be read. Files alone never lead to a connection.
func (c *connection) wanted(hasFiles bool) (bool, error) {
	if !hasFiles || c.live || c.Path != "" || c.Overrides.CurrentContext != "" {
		return true, nil
	}
	var err error
	c.kubectlFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Hidden {
			err = fmt.Errorf("--%s has no effect on files alone; add --live to read the cluster", flag.Name)
		}
	})
	return false, err
}

func (c *connection) namespace(live bool) (string, error) {
	if !live {
		return cmp.Or(c.Overrides.Context.Namespace, metav1.NamespaceDefault), nil
	}
	namespace, _, err := c.Config().Namespace()
	return namespace, configError(err)
}

func configError(err error) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("there is no kubeconfig: give manifests with -f, or a cluster with --kubeconfig")
	}
	return err
}

// newClient returns a client whose requests end after the timeout, unless the config has its own.
func newClient(config *rest.Config, scheme *runtime.Scheme, timeout time.Duration) (client.Client, error) {
	config.QPS, config.Burst = 50, 100
	config.Timeout = cmp.Or(config.Timeout, timeout)
	log.SetLogger(logr.Discard())
	config.Wrap(tolerant.Transport(scheme))
	kube, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return kube, nil
}

func (c *connection) connect(scheme *runtime.Scheme) error {
	if c.api != nil {
		return nil
	}
	config, err := c.Config().ClientConfig()
	if err != nil {
		return configError(err)
	}
	c.host = config.Host
	c.api, err = newClient(config, scheme, time.Minute)
	return err
}

// read lists the cluster's objects, and tells the question that they are a whole cluster's. It
// goes on without a kind that it may not list, unless no answer could be trusted then.
func (c *connection) read(ctx context.Context, q *question, scheme *runtime.Scheme, class cloudprovider.NodeClass) ([]manifest.Object, error) {
	if err := c.connect(scheme); err != nil {
		return nil, err
	}
	reader := cmp.Or(c.watches, c.api)
	uses := []model.Use{model.Placement, model.Eviction, model.Overlays, model.Selectors, model.Admission, model.Buffers, model.Optional}
	kinds := model.KindsFor(lo.Without(uses, c.gatedOff...)...)
	lists, refusals := make([][]manifest.Object, len(kinds)+1), make([]error, len(kinds))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, kind := range kinds {
		group.Go(func() (err error) {
			if err = c.forbidden[kind.Kind]; err == nil {
				lists[i], err = list(ctx, reader, scheme, kind.New(), c.shorten)
			}
			// Without its Deployment, a single replica would be judged unable to surge.
			needed := kind.Use == model.Placement || c.judgesEvictions && (kind.Kind == "PodDisruptionBudget" || kind.Kind == "Deployment")
			if apierrors.IsForbidden(err) && !needed {
				refusals[i] = err
				return nil
			}
			return err
		})
	}
	group.Go(func() (err error) {
		lists[len(kinds)], err = list(ctx, reader, scheme, class, c.shorten)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("reading the cluster at %s: %w", c.host, err)
	}
	c.forbidden = lo.CoalesceMapOrEmpty(c.forbidden)
	for i, err := range refusals {
		if err != nil {
			c.forbidden[kinds[i].Kind] = err
		}
		// A pod that needs an optional kind says so itself.
		if err != nil && kinds[i].Use != model.Optional {
			q.warnf("the answer may differ from the controller's: %v", err)
		}
	}
	q.Expand = view.ExpandNew
	return q.withoutGated(slices.Concat(lists...), true), nil
}

func (c *connection) shorten(object manifest.Object) {
	if c.trim {
		trim.ForFile(object)
	}
}

func list(ctx context.Context, reader client.Reader, scheme *runtime.Scheme, kind runtime.Object, shorten func(manifest.Object)) ([]manifest.Object, error) {
	gvk, err := apiutil.GVKForObject(kind, scheme)
	if err != nil {
		return nil, err
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := scheme.New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		if err != nil {
			return nil, err
		}
		return page, reader.List(ctx, page.(client.ObjectList), client.Limit(options.Limit), client.Continue(options.Continue))
	})
	var objects []manifest.Object
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(manifest.Object)
		object.GetObjectKind().SetGroupVersionKind(gvk)
		object.SetManagedFields(nil)
		shorten(object)
		objects = append(objects, object)
		return nil
	})
	// A cluster that has no autoscaler yet lacks the CRDs.
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing each %s: %w", gvk.Kind, err)
	}
	return objects, nil
}

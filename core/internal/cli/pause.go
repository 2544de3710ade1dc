package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	prommodel "github.com/prometheus/common/model"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/roll"
	"github.com/dovetail-autoscaler/dovetail/core/kubeconfig"
)

// Pause returns the command that stops removals.
func Pause() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause [NODEPOOL...]",
		Short: "Stop removing nodes, in the cluster or in some NodePools",
		Long: `Stop removing nodes, in the cluster or in some NodePools, until "dovetail resume" or the end of --for.

Consolidation, drift, expiry and the removal of stuck nodes stop, and moves that have not
deleted their nodes are rolled back. Provisioning goes on. So do drains that have begun, and the
removal of nodes that you delete or that the cloud takes away.`,
		Example: `  dovetail pause --reason "incident 4711"
  dovetail pause gpu batch --for 8h`,
	}
	connect := addClusterFlags(cmd)
	reason := cmd.Flags().String("reason", "", "a note for whoever finds the pause")
	length := cmd.Flags().String("for", "", "end the pause by itself after this `duration`, such as 8h or 3d")
	cmd.RunE = func(cmd *cobra.Command, pools []string) error {
		now, until := time.Now(), time.Time{}
		if cmd.Flags().Changed("for") {
			parsed, err := prommodel.ParseDuration(*length)
			if err != nil || time.Duration(parsed) < time.Second {
				return fmt.Errorf("--for is %q; it must be a length of time, such as 90m, 8h or 3d; nothing was paused", *length)
			}
			until = now.Add(time.Duration(parsed))
		}
		kube, err := connect()
		if err != nil {
			return err
		}
		// A mistyped name must not pass for a pause that holds.
		if err := checkPools(cmd.Context(), kube, pools, "paused"); err != nil {
			return err
		}
		if err := checkNotShortened(cmd.Context(), kube, pools, until); err != nil {
			return err
		}
		note := model.PauseNote(now, until, *reason)
		pauses, err := setPauses(cmd, kube, pools, &note)
		if err != nil {
			return err
		}
		return printLines(cmd, pauses.All())
	}
	return cmd
}

// Resume returns the command that undoes Pause.
func Resume() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [NODEPOOL...]",
		Short: "Lift the pause of the cluster, or of some NodePools",
		Long: `Lift the pause of the cluster, or of some NodePools.

Each pause is lifted as it was set: resuming the cluster leaves a NodePool's own pause in place.
It says how many nodes have expired or drifted meanwhile, and at what pace they will be replaced.`,
	}
	connect := addClusterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, pools []string) error {
		kube, err := connect()
		if err != nil {
			return err
		}
		pauses, err := setPauses(cmd, kube, pools, nil)
		if err != nil {
			return err
		}
		lines := lo.CoalesceSliceOrEmpty(pauses.All(), []string{"removals are resumed; nothing is paused now"})
		outlook, err := whatFollows(cmd.Context(), kube, pauses, pools)
		if err != nil {
			outlook = []string{"what follows is not known: " + err.Error()}
		}
		return printLines(cmd, append(lines, outlook...))
	}
	return cmd
}

// checkPools returns an error unless each name is a NodePool's. undone says what was then not done.
func checkPools(ctx context.Context, kube client.Reader, names []string, undone string) error {
	for _, name := range names {
		if err := kube.Get(ctx, client.ObjectKey{Name: name}, &v1.NodePool{}); apierrors.IsNotFound(err) {
			return fmt.Errorf("there is no NodePool %q; nothing was %s", name, undone)
		} else if err != nil {
			return fmt.Errorf("looking up NodePool %q: %w", name, err)
		}
	}
	return nil
}

// checkNotShortened returns an error if a pause that ends at that time would take the place of a longer one, which may be someone else's.
func checkNotShortened(ctx context.Context, kube client.Reader, pools []string, until time.Time) error {
	if until.IsZero() {
		return nil
	}
	var namespace corev1.Namespace
	if err := kube.Get(ctx, client.ObjectKey{Name: model.PauseNamespace}, &namespace); err != nil {
		return fmt.Errorf("reading Namespace %s: %w", model.PauseNamespace, err)
	}
	longer := lo.PickBy(model.PausesOf(&namespace, time.Now()), func(scope, note string) bool {
		return lo.Contains(lo.CoalesceSliceOrEmpty(pools, []string{""}), scope) && !model.PauseEnds(note, until)
	})
	if len(longer) > 0 {
		return fmt.Errorf("%s, which lasts longer; to shorten it, resume first; nothing was changed", strings.Join(longer.All(), "; "))
	}
	return nil
}

// whatFollows says what the controller will now do in the named pools, or with none in all.
func whatFollows(ctx context.Context, kube client.Reader, pauses model.Pauses, names []string) ([]string, error) {
	var pools v1.NodePoolList
	var claims v1.NodeClaimList
	if err := errors.Join(kube.List(ctx, &pools), kube.List(ctx, &claims)); err != nil {
		return nil, err
	}
	byPool := lo.GroupBy(lo.ToSlicePtr(claims.Items), func(claim *v1.NodeClaim) string { return claim.Labels[v1.LabelNodePool] })
	var lines []string
	for _, pool := range lo.ToSlicePtr(pools.Items) {
		if !pauses.Holds(pool.Name) && (len(names) == 0 || lo.Contains(names, pool.Name)) {
			lines = append(lines, roll.Backlog(pool, byPool[pool.Name], time.Now())...)
		}
	}
	return lines, nil
}

func printLines(cmd *cobra.Command, lines []string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(lines, "\n"))
	return err
}

// setPauses lifts the pauses if note is nil, and returns those that stand.
func setPauses(cmd *cobra.Command, kube client.Client, pools []string, note *string) (model.Pauses, error) {
	// An unset shell variable must not widen the command to the whole cluster.
	if lo.Contains(pools, "") {
		return nil, errors.New("a NodePool's name is empty")
	}
	annotations := lo.SliceToMap(lo.CoalesceSliceOrEmpty(pools, []string{""}), func(pool string) (string, *string) { return model.PauseKey(pool), note })
	patch := lo.Must(json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}}))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: model.PauseNamespace}}
	if err := kube.Patch(cmd.Context(), namespace, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("dovetail-pause")); err != nil {
		return nil, fmt.Errorf("annotating Namespace %s: %w", model.PauseNamespace, err)
	}
	return model.PausesOf(namespace, time.Now()), nil
}

// addClusterFlags gives a command that always talks to a cluster kubectl's flags, and returns how to connect.
func addClusterFlags(cmd *cobra.Command) func() (client.Client, error) {
	var source kubeconfig.Source
	cmd.Flags().StringVar(&source.Path, "kubeconfig", "", "kubeconfig `file` of the cluster")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace = clientcmd.FlagInfo{}
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&source.Overrides, kubectl, names)
	kubectl.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != clientcmd.FlagContext })
	cmd.Flags().AddFlagSet(kubectl)
	return func() (client.Client, error) {
		config, err := source.Config().ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return nil, errors.New("there is no kubeconfig: set KUBECONFIG, or give --kubeconfig")
		} else if err != nil {
			return nil, err
		}
		scheme, err := newScheme()
		if err != nil {
			return nil, err
		}
		return newClient(config, scheme, 30*time.Second)
	}
}

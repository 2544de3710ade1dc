package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/english"
	"github.com/dovetail-autoscaler/dovetail/core/internal/handback"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/operator"
)

// Repack returns the command that ends the wait of inherited nodes.
func Repack() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repack (NODEPOOL... | --all)",
		Short: "Let the nodes inherited from Karpenter be consolidated",
		Long: `Let the nodes inherited from Karpenter be consolidated, in some NodePools or in all.

After a takeover they are left as they are for 24 hours. "dovetail status" shows what waits
and what repacking would save. Budgets, PodDisruptionBudgets and pauses still apply.

The annotation ` + lifecycle.AnnotationRepack + `: "true" on a NodePool does the same.`,
		Example: "  dovetail repack batch",
	}
	connect := addClusterFlags(cmd)
	all := cmd.Flags().Bool("all", false, "every NodePool")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if *all == (len(names) > 0) || slices.Contains(names, "") {
			return errors.New("expected the names of NodePools, or else --all")
		}
		ctx := cmd.Context()
		kube, err := connect()
		if err != nil {
			return err
		}
		if err := checkPools(ctx, kube, names, "changed"); err != nil {
			return err
		}
		var claims v1.NodeClaimList
		if err := kube.List(ctx, &claims); err != nil {
			return fmt.Errorf("listing NodeClaims: %w", err)
		}
		// The claims are written and not the pool, which a GitOps sync would put back.
		released, launching := 0, 0
		for _, claim := range lo.ToSlicePtr(claims.Items) {
			if !lo.HasKey(claim.Annotations, lifecycle.AnnotationInherited) || !*all && !slices.Contains(names, claim.Labels[v1.LabelNodePool]) {
				continue
			}
			if claim.Status.ProviderID == "" {
				launching++
				continue
			}
			before := claim.DeepCopy()
			delete(claim.Annotations, lifecycle.AnnotationInherited)
			if err := kube.Patch(ctx, claim, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("releasing NodeClaim %s; it is safe to run this again: %w", claim.Name, err)
			}
			released++
		}
		if launching > 0 {
			warn(cmd, []string{"still launching, and left to wait: " + english.Count(launching, "inherited node")})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), lo.Ternary(released > 0, english.Count(released, "inherited node")+" may now be repacked.", "No inherited node was waiting."))
		return err
	}
	return cmd
}

// Handback returns the command that readies a cluster for Karpenter's return.
func Handback(provider Provider) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "handback",
		Short: "Stop Dovetail and clear its marks, so that Karpenter can return",
		Long: `Stop Dovetail and clear its marks, so that Karpenter can return and roll no node.

Every Dovetail controller stops, frees its Lease, and stays idle until --cancel. Then moves that
have not begun to drain are called off, cordons are lifted, surged pods are given back, and
Dovetail's records are removed. Nothing is deleted. It is safe to run again.

The cluster has no autoscaler from then until Karpenter starts.`,
		Example: `  dovetail handback --dry-run
  dovetail handback && helm rollback karpenter REVISION -n kube-system`,
		Args: cobra.NoArgs,
	}
	connect := addClusterFlags(cmd)
	h := &handback.Handback{Tell: func(line string) { fmt.Fprintln(cmd.OutOrStdout(), line) }}
	flags := cmd.Flags()
	dryRun := flags.Bool("dry-run", false, "print what would be done, and change nothing")
	cancel := flags.Bool("cancel", false, "let Dovetail's controllers run again")
	flags.StringVar(&h.Lease, "leader-election-name", operator.NewOptions().LeaderElectionName, "name of the controller's Lease")
	flags.DurationVar(&h.Timeout, "timeout", 2*time.Minute, "how long to wait for the controller to stop")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "cancel")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if h.Timeout <= 0 || h.Lease == "" {
			return errors.New("--timeout must be positive, and --leader-election-name must not be empty")
		}
		ctx := cmd.Context()
		scheme, err := newScheme(provider.AddToScheme)
		if err != nil {
			return err
		}
		kind, err := apiutil.GVKForObject(provider.NodeClass, scheme)
		if err != nil {
			return err
		}
		h.ClassKind = kind.GroupKind()
		if h.Client, err = connect(); err != nil {
			return err
		}
		if *cancel {
			if err = h.Cancel(ctx); err == nil {
				h.Tell("Dovetail's controllers may run. One takes over once the Lease is free.")
			}
			return err
		}
		cautions, err := h.Cautions(ctx)
		if err != nil {
			return err
		}
		warn(cmd, cautions)
		if !*dryRun {
			if err = h.Run(ctx); err == nil {
				h.Tell("Handed back. Start Karpenter now: until it runs, nothing launches or removes nodes.")
			}
			return err
		}
		chores, err := h.Chores(ctx)
		if err != nil {
			return err
		}
		h.Tell(fmt.Sprintf("A handback would stop Dovetail's controllers, and then make %s.", english.Count(len(chores), "change")))
		for _, chore := range chores {
			h.Tell(chore.String())
		}
		return nil
	}
	return cmd
}

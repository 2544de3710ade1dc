// Package cmdline defines the flags of [view.Settings], once, for the controller and the commands.
//
// Take [NewFlags], add the groups of flags that the command has a use for, and call
// [Flags.Resolve] once they are parsed.
package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// The values of the two policies. The first of each is its default.
var (
	PreferencePolicies = []string{"Respect", "Ignore"}
	MinValuesPolicies  = []string{"Strict", "BestEffort"}
)

// Flags are the settings as a command line gives them.
type Flags struct {
	// Settings holds the flags that need no parsing, and is complete only as Resolve returns it.
	view.Settings

	PreferencePolicy, MinValuesPolicy string
	SchedulerConfig                   string
	SurgeSingleReplicas               bool
	CommitmentsFile                   string
	FeatureGates                      string
	limits                            string
}

// NewFlags returns the defaults.
func NewFlags() Flags {
	return Flags{Settings: view.Defaults(), PreferencePolicy: PreferencePolicies[0], MinValuesPolicy: MinValuesPolicies[0], SurgeSingleReplicas: true}
}

// AddAll adds every flag, for the controller and for what simulates it over time.
func (f *Flags) AddAll(fs *pflag.FlagSet) {
	f.AddScheduling(fs)
	f.AddLimits(fs)
	f.AddDisruption(fs)
	fs.DurationVar(&f.BatchIdleDuration, "batch-idle-duration", f.BatchIdleDuration, "close a batch of pending pods after this long without a new one")
	fs.DurationVar(&f.BatchMaxDuration, "batch-max-duration", f.BatchMaxDuration, "close a batch of pending pods after this long at most")
	fs.BoolVar(&f.SeatPods, "seat-pods", f.SeatPods, "bind pods to the nodes that were launched for them; turn off with a customised kube-scheduler")
	fs.BoolVar(&f.FadeNodes, "fade-nodes", f.FadeNodes, "in a NodePool whose load keeps changing, steer pods off the nodes that should go next, by a PreferNoSchedule taint and deletion costs")
	fs.DurationVar(&f.SurgeTimeout, "surge-timeout", f.SurgeTimeout, "how long to wait for the successor of a one-replica Deployment's pod to become ready")
	fs.DurationVar(&f.InitializationTimeout, "initialization-timeout", f.InitializationTimeout, "remove a node that has not initialized this long after it registered; 0 keeps it")
	fs.DurationVar(&f.ReplaceBeforeExpiry, "replace-before-expiry", f.ReplaceBeforeExpiry, "replace a node as drifted this long before it expires, within the last tenth of its life; 0 waits for its expiry")
	fs.DurationVar(&f.LoadBalancerWait, "load-balancer-wait", f.LoadBalancerWait, "least time between taking a node out of load balancers and ending its instance")
	fs.StringVar(&f.FeatureGates, "feature-gates", f.FeatureGates, "Name=true|false, separated by commas")
}

// AddScheduling adds the flags that say where pods go.
func (f *Flags) AddScheduling(fs *pflag.FlagSet) {
	fs.StringVar(&f.PreferencePolicy, "preference-policy", f.PreferencePolicy, "whether pods' preferences shape new nodes: Respect or Ignore")
	fs.StringVar(&f.MinValuesPolicy, "min-values-policy", f.MinValuesPolicy, "whether minValues may be lowered to place a pod: Strict or BestEffort")
	fs.BoolVar(&f.Policy.IgnoreResourceClaims, "ignore-dra-requests", f.Policy.IgnoreResourceClaims, "launch nothing for pods with resource claims")
	fs.Var(&f.ResilienceBudget, "resilience-budget", "how much of a NodePool's bill may go to keeping replicas apart, nodes small and CPUs fast; 0 buys the cheapest fleet")
	fs.StringVar(&f.SchedulerConfig, "scheduler-config", f.SchedulerConfig, "YAML or JSON `text` with kube-scheduler's podTopologySpread.defaultConstraints")
}

// AddLimits adds the flags that say what the cluster has paid for and may spend.
func (f *Flags) AddLimits(fs *pflag.FlagSet) {
	f.AddCommitments(fs)
	fs.StringVar(&f.limits, "cluster-limits", f.limits, "`limits` on the nodes of all NodePools together, such as cpu=1000,memory=4Ti,nodes=200")
	fs.Float64Var(&f.CostLimit, "cost-limit", f.CostLimit, "limit on the hourly price of the nodes of all NodePools together, before commitments; 0 is none")
}

// AddCommitments adds that flag alone.
func (f *Flags) AddCommitments(fs *pflag.FlagSet) {
	fs.StringVar(&f.CommitmentsFile, "commitments", f.CommitmentsFile, "`file` that declares usage which is paid for already, such as the cluster's share of a savings plan")
}

// AddDisruption adds the flags that say which nodes may be removed now.
func (f *Flags) AddDisruption(fs *pflag.FlagSet) {
	fs.Float64Var(&f.EvictionCost, "eviction-cost", f.EvictionCost, "what evicting one pod is taken to cost, in the currency of prices; a consolidation must earn it back")
	fs.BoolVar(&f.IgnoreAutoscalerAnnotations, "ignore-cluster-autoscaler-annotations", f.IgnoreAutoscalerAnnotations, "consolidate despite safe-to-evict=false and scale-down-disabled")
	fs.BoolVar(&f.SurgeSingleReplicas, "surge-single-replicas", f.SurgeSingleReplicas, "start the successor of a one-replica Deployment's pod before evicting it; false does so only where dovetail.sh/surge asks")
	fs.Float64Var(&f.OutageCost, "outage-cost", f.OutageCost, "the hourly saving for which a single replica that cannot surge is evicted, in the currency of prices")
	fs.DurationVar(&f.SuccessorTimeout, "successor-timeout", f.SuccessorTimeout, "how long a drain waits for room, and for a workload to gain a ready pod; 0 leaves the pace to PodDisruptionBudgets")
	fs.BoolVar(&f.ForcefulExpiry, "forceful-expiry", f.ForcefulExpiry, "delete every node as soon as it expires, outside budgets and with no replacement first")
}

// Resolve returns the settings, or every fault among the flags. It reads the file of commitments.
func (f *Flags) Resolve() (view.Settings, error) {
	s := f.Settings
	errs := []error{oneOf("preference-policy", f.PreferencePolicy, PreferencePolicies), oneOf("min-values-policy", f.MinValuesPolicy, MinValuesPolicies), s.Validate()}
	s.Policy.IgnorePreferences = f.PreferencePolicy == "Ignore"
	s.Policy.RelaxMinValues = f.MinValuesPolicy == "BestEffort"
	s.SurgeOnlyIfAsked = !f.SurgeSingleReplicas

	var err error
	if s.Policy.DefaultSpreads, err = parseSchedulerConfig(f.SchedulerConfig); err != nil {
		errs = append(errs, fmt.Errorf("--scheduler-config: %w", err))
	}
	if s.ClusterLimits, err = parseLimits(f.limits); err != nil {
		errs = append(errs, err)
	}
	if s.Commitments, err = f.ReadCommitments(); err != nil {
		errs = append(errs, fmt.Errorf("--commitments: %w", err))
	}
	gates, err := ParseGates(f.FeatureGates)
	if err != nil {
		errs = append(errs, fmt.Errorf("--feature-gates is %q; %w", f.FeatureGates, err))
	}
	// Commands have a flag of their own for the first.
	if on, set := gates[GateSpotToSpot]; set {
		s.SpotToSpot = spotGate(on)
	}
	s.StaticCapacity = gates[GateStaticCapacity]
	if err := errors.Join(errs...); err != nil {
		return view.Settings{}, err
	}
	return s, nil
}

// ReadCommitments reads the file, if one is named.
func (f *Flags) ReadCommitments() ([]cloudprovider.Commitment, error) {
	if f.CommitmentsFile == "" {
		return nil, nil
	}
	return manifest.ReadCommitments(f.CommitmentsFile)
}

func oneOf(flag, value string, allowed []string) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("--%s is %q; it must be one of %s", flag, value, strings.Join(allowed, ", "))
	}
	return nil
}

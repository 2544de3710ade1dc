package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/samber/lo"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/interruption"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launch"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/profile"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/zonalshift"
)

const (
	statusPoll   = time.Minute
	profileSweep = 30 * time.Minute
	// byInstance indexes NodeClaims by their instance's ID.
	byInstance = "instanceID"
)

var queueName = regexp.MustCompile(`^([\w-]{1,80}(\.fifo)?)?$`)

// fleetOptions are the flags about running instances.
type fleetOptions struct {
	queueName, olderQueueName string
	replaceOnRebalance        bool
	zonalShift                bool
}

func (o *fleetOptions) bind(flags *pflag.FlagSet) {
	flags.StringVar(&o.queueName, "interruption-queue", "", "name of the SQS queue that receives EC2's interruption events (default: none are heard)")
	flags.StringVar(&o.olderQueueName, "interruption-queue-name", "", "another name for --interruption-queue")
	flags.BoolVar(&o.replaceOnRebalance, "replace-on-rebalance", false, "replace a spot node when EC2 recommends it, as a drifted node is; needs --interruption-queue")
	flags.BoolVar(&o.zonalShift, "enable-zonal-shift", false, "launch nothing in a zone that the cluster has been shifted away from")
}

func (o *fleetOptions) queue() string { return cmp.Or(o.queueName, o.olderQueueName) }

func (o *fleetOptions) validate() error {
	switch {
	case o.olderQueueName != "" && o.olderQueueName != o.queue():
		return fmt.Errorf("--interruption-queue is %q but --interruption-queue-name is %q; set only one", o.queueName, o.olderQueueName)
	case !queueName.MatchString(o.queue()):
		return fmt.Errorf("--interruption-queue must be a queue's name, not its URL or ARN: got %q", o.queue())
	case o.replaceOnRebalance && o.queue() == "":
		return errors.New("--replace-on-rebalance needs --interruption-queue")
	}
	return nil
}

// watchFleet completes the launcher, and adds what looks after running instances.
func (p *provider) watchFleet(ctx context.Context, mgr manager.Manager, cfg aws.Config, flags options, profiles *profile.Profiles) error {
	launcher, recorder := p.launcher, mgr.GetEventRecorderFor("karpenter")
	launcher.Batching, launcher.ClaimOf = launch.DefaultBatching, claimOf(mgr.GetClient())
	launcher.Warn = func(claim *v1.NodeClaim, reason, message string) {
		recorder.Event(claim, corev1.EventTypeWarning, reason, message)
	}
	p.interruptions = &interruption.Handler{
		Client: mgr.GetClient(), Clock: launcher.Clock, Scale: launcher.Scale, ClaimOf: launcher.ClaimOf,
		Instances: p.instances, Unavailable: launcher.Unavailable, Reservations: launcher.Reservations, ReplaceOnRebalance: flags.fleet.replaceOnRebalance,
	}
	p.checks = &interruption.StatusChecks{API: ec2.NewFromConfig(cfg), Handler: p.interruptions}
	if name := flags.fleet.queue(); name != "" {
		p.queue = &interruption.Queue{API: sqs.NewFromConfig(cfg), Name: name, Handler: p.interruptions}
	}
	failures := []error{mgr.GetFieldIndexer().IndexField(ctx, &v1.NodeClaim{}, byInstance, instanceIDs)}
	if flags.fleet.zonalShift {
		shifts := &zonalshift.Watcher{
			API: arczonalshift.NewFromConfig(cfg), EKS: eks.NewFromConfig(cfg), Cluster: flags.clusterName, Classes: mgr.GetClient(), Unavailable: launcher.Unavailable,
		}
		failures = append(failures, mgr.Add(chore{run: shifts.Poll, every: zonalshift.Interval}))
	}
	if !flags.isolatedVPC {
		sweeper := &profile.Sweeper{Profiles: profiles, Reader: mgr.GetAPIReader(), Instances: p.instances.List, Clock: launcher.Clock}
		failures = append(failures, mgr.Add(chore{run: sweeper.Sweep, every: profileSweep}))
	}
	return errors.Join(failures...)
}

// instanceIDs leaves out the NodeClaims of other providers, such as EKS Auto Mode, whose instances are EC2's too.
func instanceIDs(object client.Object) []string {
	claim, ok := object.(*v1.NodeClaim)
	if !ok || claim.Spec.NodeClassRef.Group != awsv1.Group || claim.Spec.NodeClassRef.Kind != awsv1.Kind {
		return nil
	}
	return lo.Compact([]string{instance.IDOf(claim.Status.ProviderID)})
}

func claimOf(cache client.Reader) func(context.Context, string) (*v1.NodeClaim, error) {
	return func(ctx context.Context, instanceID string) (*v1.NodeClaim, error) {
		var claims v1.NodeClaimList
		if err := cache.List(ctx, &claims, client.MatchingFields{byInstance: instanceID}); err != nil {
			return nil, fmt.Errorf("finding the NodeClaim of instance %s: %w", instanceID, err)
		}
		return lo.FirstOrEmpty(lo.ToSlicePtr(claims.Items)), nil
	}
}

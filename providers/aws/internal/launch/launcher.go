// Package launch starts a claim's instance with CreateFleet, at most once whatever fails.
// designs/launches.md gives the reasoning.
package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/drift"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/instance"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/network"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/stock"
)

// maxOrders bounds the calls of one Launch. It lets spot fall back to on-demand, and a full
// subnet to its neighbour, without a new plan.
const maxOrders = 3

// API is the part of EC2 that launches.
type API interface {
	CreateFleet(context.Context, *ec2.CreateFleetInput, ...func(*ec2.Options)) (*ec2.CreateFleetOutput, error)
}

// Launcher is safe for concurrent use on different claims.
type Launcher struct {
	API       API
	Templates *launchtemplate.Templates
	Instances *instance.Instances
	Network   *network.Network
	Stock     *stock.Book
	Catalog   func(*awsv1.EC2NodeClass) (*cloudprovider.Catalog, error)
	CABundle  string
	Clock     clock.PassiveClock
}

// outcome is the certain result of an order: an instance, or else the reasons for none.
type outcome struct {
	order    *order
	instance *instance.Instance
	refusals []refusal
}

// Launch implements cloudprovider.Provider's method of that name.
func (l *Launcher) Launch(ctx context.Context, class *awsv1.EC2NodeClass, request cloudprovider.LaunchRequest) (*cloudprovider.Instance, error) {
	if request.Recorded != nil {
		result, err := l.resume(ctx, request.Recorded)
		if err != nil {
			return nil, retriable(err)
		}
		if result.instance != nil {
			return l.describe(class, request.Choices, result)
		}
		if err := request.Record(ctx, nil); err != nil {
			return nil, fmt.Errorf("clearing the record of a failed launch: %w", err)
		}
	}
	if err := usable(class); err != nil {
		return nil, err
	}

	var shortages []refusal
	var fault error
	for range maxOrders {
		o, err := l.compose(ctx, class, request.Claim, request.Choices)
		if err != nil {
			return nil, retriable(err)
		}
		if o == nil {
			break
		}
		result, err := l.attempt(ctx, request, o)
		if err != nil {
			return nil, retriable(err)
		}
		if result.instance != nil {
			return l.describe(class, request.Choices, result)
		}

		short, other := lo.FilterReject(result.refusals, func(r refusal, _ int) bool { return r.isShortage() })
		shortages, fault = append(shortages, short...), nil
		if len(other) > 0 || len(short) == 0 {
			first := lo.FirstOrEmpty(other)
			fault = &cloudprovider.LaunchError{Reason: first.reason(), Err: summarize(result.refusals)}
			// A template that was deleted behind our back is made again by the next order.
			if !launchtemplate.IsNotFound(first.code) {
				break
			}
		}
	}
	switch {
	case fault != nil:
		return nil, fault
	case len(shortages) > 0:
		return nil, &cloudprovider.InsufficientCapacityError{Err: summarize(shortages)}
	}
	return nil, &cloudprovider.InsufficientCapacityError{Err: errors.New("none of the claim's offerings is in stock")}
}

// usable returns an error unless the class's status can be launched from.
func usable(class *awsv1.EC2NodeClass) error {
	ready := lo.FromPtr(meta.FindStatusCondition(class.Status.Conditions, v1.ConditionReady))
	switch {
	case !class.DeletionTimestamp.IsZero():
		return &cloudprovider.ClassNotReadyError{Err: fmt.Errorf("EC2NodeClass %s is being deleted", class.Name)}
	case class.Spec.PlacementGroupSelector != nil || len(class.Spec.CapacityReservationSelectorTerms) > 0:
		// Just after a takeover, the Ready condition is still Karpenter's.
		return &cloudprovider.ClassNotReadyError{Err: fmt.Errorf("EC2NodeClass %s: placement groups and capacity reservations are not supported yet", class.Name)}
	case ready.ObservedGeneration != class.Generation || ready.Status != metav1.ConditionTrue && ready.Status != metav1.ConditionFalse:
		// A node built from the new spec and the old status could carry the new hash and the old role.
		return &cloudprovider.LaunchError{Reason: "NodeClassReadinessUnknown", Err: fmt.Errorf("EC2NodeClass %s has not been resolved since it changed", class.Name)}
	case ready.Status == metav1.ConditionFalse:
		return &cloudprovider.ClassNotReadyError{Err: fmt.Errorf("EC2NodeClass %s: %s", class.Name, ready.Message)}
	}
	return nil
}

// attempt records a new order and places it. The record stays unless it is certain that nothing was started.
func (l *Launcher) attempt(ctx context.Context, request cloudprovider.LaunchRequest, o *order) (outcome, error) {
	record := &cloudprovider.LaunchRecord{
		ID: string(uuid.NewUUID()), Time: l.Clock.Now(), Claims: []string{request.Claim.Name}, Parameters: lo.Must(json.Marshal(o)),
	}
	if err := request.Record(ctx, record); err != nil {
		return outcome{}, fmt.Errorf("recording the launch: %w", err)
	}
	result, err := l.place(ctx, record, o)
	if err != nil && !isRejection(err) {
		return outcome{}, err
	}
	if result.instance == nil {
		if err := request.Record(ctx, nil); err != nil {
			return outcome{}, fmt.Errorf("clearing the record of a failed launch: %w", err)
		}
	}
	return result, nil
}

// resume finds out what became of a recorded order.
func (l *Launcher) resume(ctx context.Context, record *cloudprovider.LaunchRecord) (outcome, error) {
	started, err := l.Instances.OfLaunch(ctx, record.ID)
	if err != nil {
		return outcome{}, err
	}
	o, unreadable := readOrder(record)
	if len(started) > 0 {
		alive := lo.Reject(started, func(i *instance.Instance, _ int) bool { return i.Ending() })
		return outcome{order: cmp.Or(o, &order{}), instance: lo.MinBy(alive, func(a, b *instance.Instance) bool { return a.ID < b.ID })}, nil
	}
	// By now EC2 would list an instance from the first call.
	overdue := l.Clock.Since(record.Time) > instance.VisibilityLag
	if unreadable != nil {
		return outcome{}, lo.Ternary(overdue, nil, unreadable)
	}
	result, err := l.place(ctx, record, o)
	// EC2 may reject a repeat before it looks at the token, which says nothing of the first call.
	if err != nil && (!isRejection(err) || !overdue) {
		return outcome{}, err
	}
	return result, nil
}

// place makes the call and learns from the answer. A shortage is an outcome, even if EC2 gives
// it as a failure of the call. Any other failure is returned as an error as well.
func (l *Launcher) place(ctx context.Context, record *cloudprovider.LaunchRecord, o *order) (outcome, error) {
	result := outcome{order: o}
	reply, err := l.API.CreateFleet(ctx, o.input(record))
	if err != nil {
		r := asRefusal(err)
		r.places = o.places()
		result.refusals = []refusal{r}
		l.learn(ctx, result)
		if r.isShortage() {
			return result, nil
		}
		return result, fmt.Errorf("creating a fleet: %w", err)
	}
	for _, e := range reply.Errors {
		result.refusals = append(result.refusals, refusal{aws.ToString(e.ErrorCode), aws.ToString(e.ErrorMessage), o.named(e.LaunchTemplateAndOverrides)})
	}
	l.learn(ctx, result)

	launched, ok := lo.Find(reply.Instances, func(i types.CreateFleetInstance) bool { return len(i.InstanceIds) > 0 })
	if !ok {
		if r, unsure := lo.Find(result.refusals, func(r refusal) bool { return r.code == "InternalError" }); unsure &&
			l.Clock.Since(record.Time) <= instance.VisibilityLag {
			return result, fmt.Errorf("creating a fleet: %w", r)
		}
		return result, nil
	}
	places := lo.Filter(o.named(launched.LaunchTemplateAndOverrides), func(p place, _ int) bool {
		return launched.InstanceType == "" || p.instanceType == string(launched.InstanceType)
	})
	if len(places) != 1 {
		// The record stays, so the next try adopts the instance as EC2 describes it.
		return result, fmt.Errorf("EC2 did not say where it launched instance %s", launched.InstanceIds[0])
	}
	result.instance = &instance.Instance{
		ID: launched.InstanceIds[0], Type: places[0].instanceType, Zone: places[0].Zone, SubnetID: places[0].ID,
		CapacityType: o.CapacityType, ImageID: o.imageOf(places[0].instanceType),
		State: types.InstanceStateNamePending, LaunchTime: l.Clock.Now(), Tags: o.instanceTags(record),
	}
	l.Instances.Remember(result.instance)
	return result, nil
}

// learn acts on refusals, which can come with a launch that succeeded elsewhere.
func (l *Launcher) learn(ctx context.Context, result outcome) {
	shortages := map[stock.Scope]time.Duration{}
	var codes []string
	for _, r := range result.refusals {
		if launchtemplate.IsNotFound(r.code) {
			for _, template := range result.order.Templates {
				l.Templates.Forget(template.Name)
			}
		}
		for _, p := range r.places {
			if scope, ttl := r.shortage(p, result.order); ttl > 0 {
				shortages[scope], codes = ttl, append(codes, r.code)
			}
		}
	}
	if len(shortages) > 0 {
		log.FromContext(ctx).Info("Avoiding offerings that EC2 could not supply", "count", len(shortages), "capacityType", result.order.CapacityType, "codes", lo.Uniq(codes))
		l.Stock.Add(shortages)
	}
}

// describe adds what the catalogue and the order know to what EC2 said of the instance.
func (l *Launcher) describe(class *awsv1.EC2NodeClass, choices []cloudprovider.Choice, result outcome) (*cloudprovider.Instance, error) {
	launched, described := result.instance, result.instance.Neutral()
	if result.order.ClassHash != "" {
		described.Annotations = drift.Stamp(result.order.ClassHash)
		described.Annotations[awsv1.AnnotationInstanceProfile] = result.order.Profile
	}
	isLaunched := func(c cloudprovider.Choice) bool {
		return c.Type.Name == launched.Type && c.Offering.Zone == launched.Zone && c.Offering.CapacityType == launched.CapacityType
	}
	if !slices.ContainsFunc(choices, isLaunched) {
		// An adopted instance's offering may since have run out.
		catalog, err := l.Catalog(class)
		if err != nil {
			return nil, err
		}
		t, _ := lo.Find(catalog.InstanceTypes, func(t *cloudprovider.InstanceType) bool { return t.Name == launched.Type })
		if t == nil {
			return described, nil
		}
		described.Labels = lo.Assign(t.Labels, described.Labels)
		described.Capacity, described.Allocatable = t.Capacity.DeepCopy(), t.Allocatable.DeepCopy()
		choices = lo.Map(t.Offerings, func(o cloudprovider.Offering, _ int) cloudprovider.Choice {
			return cloudprovider.Choice{Type: t, Offering: o}
		})
	}
	if c, ok := lo.Find(choices, isLaunched); ok {
		described.Labels = lo.Assign(described.Labels, c.Type.NodeLabels(&c.Offering))
		described.Capacity, described.Allocatable = c.Type.Capacity.DeepCopy(), c.Type.Allocatable.DeepCopy()
	}
	l.Network.Spend(launched.SubnetID, described.Capacity.Pods().Value())
	return described, nil
}

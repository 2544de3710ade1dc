package nodeclass

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/image"
)

const (
	// identityRefresh is how often the parts without a flag of their own are resolved.
	identityRefresh = time.Minute
	// maxMessageLength keeps a condition within what the API server takes.
	maxMessageLength = 2000
)

// verdict is why a condition is False. Any other error from a step means that it could not tell.
type verdict struct{ reason, message string }

func (v *verdict) Error() string { return v.message }

// step works out one condition and its part of the status.
type step struct {
	condition string
	// every is zero for a step that runs whenever another does.
	every time.Duration
	run   func(context.Context, *awsv1.EC2NodeClass) error
}

func (r *Reconciler) steps() []step {
	return []step{
		{awsv1.ConditionSubnetsReady, r.SubnetRefresh, r.subnets},
		{awsv1.ConditionSecurityGroupsReady, identityRefresh, r.securityGroups},
		{awsv1.ConditionAMIsReady, r.ImageRefresh, r.images},
		{awsv1.ConditionInstanceProfileReady, identityRefresh, r.instanceProfile},
		{awsv1.ConditionPlacementGroupReady, identityRefresh, r.placementGroup},
		{awsv1.ConditionCapacityReservationsReady, identityRefresh, r.reservations},
		{awsv1.ConditionValidationSucceeded, 0, r.validate},
	}
}

// Inspect resolves the class in memory, and changes nothing in AWS or the cluster. It returns
// each condition's fault or nil, leaving out the instance profile and the dry runs.
func (r *Reconciler) Inspect(ctx context.Context, class *awsv1.EC2NodeClass) map[string]error {
	faults := map[string]error{}
	for _, s := range r.steps() {
		switch s.condition {
		case awsv1.ConditionInstanceProfileReady:
		case awsv1.ConditionValidationSucceeded:
			faults[s.condition] = r.validateSpec(ctx, class)
		default:
			faults[s.condition] = s.run(ctx, class)
		}
	}
	return faults
}

// IsVerdict reports whether a fault is in the class, and not in the attempt to resolve it.
func IsVerdict(err error) bool {
	_, isVerdict := errors.AsType[*verdict](err)
	_, isWaiting := errors.AsType[*waiting](err)
	return isVerdict || isWaiting
}

// resolve updates the class's status, and returns how long it holds good.
func (r *Reconciler) resolve(ctx context.Context, class *awsv1.EC2NodeClass) (time.Duration, error) {
	if r.resolved[class.Name] == nil {
		r.resolved = lo.Assign(r.resolved, map[string]map[string]time.Time{class.Name: {}})
	}
	resolved, wait := r.resolved[class.Name], identityRefresh
	var failures []error
	var unmet []metav1.Condition
	for _, s := range r.steps() {
		condition := lo.FromPtr(meta.FindStatusCondition(class.Status.Conditions, s.condition))
		holds := condition.Status == metav1.ConditionTrue && condition.ObservedGeneration == class.Generation
		if !holds || r.Clock.Since(resolved[s.condition]) >= s.every {
			err := s.run(ctx, class)
			decided := IsVerdict(err)
			if err != nil && !decided {
				failures = append(failures, err)
			}
			// An outage of one of AWS's APIs must not stop launches from a status that was good.
			if err == nil || decided || !holds {
				condition = set(class, conditionOf(s.condition, err))
			}
			resolved[s.condition] = r.Clock.Now()
		}
		if s.every > 0 {
			wait = min(wait, s.every-r.Clock.Since(resolved[s.condition]))
		}
		if condition.Status != metav1.ConditionTrue && condition.Reason != reasonDependenciesNotReady {
			unmet = append(unmet, condition)
		}
	}
	set(class, readiness(unmet))
	return max(wait, time.Second), errors.Join(failures...)
}

func conditionOf(conditionType string, err error) metav1.Condition {
	if err == nil {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: conditionType}
	}
	if v, ok := errors.AsType[*verdict](err); ok {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: v.reason, Message: v.message}
	}
	if w, ok := errors.AsType[*waiting](err); ok {
		return metav1.Condition{Type: conditionType, Status: w.status, Reason: reasonDependenciesNotReady, Message: w.Error()}
	}
	reason := lo.Ternary(conditionType == awsv1.ConditionPlacementGroupReady, "PlacementGroupResolutionFailed", "ResolutionFailed")
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reason, Message: err.Error()}
}

func readiness(unmet []metav1.Condition) metav1.Condition {
	if len(unmet) == 0 {
		return conditionOf(v1.ConditionReady, nil)
	}
	ready := metav1.Condition{
		Type: v1.ConditionReady, Status: metav1.ConditionUnknown, Reason: "ReconcilingDependents",
		Message: strings.Join(lo.Map(unmet, func(c metav1.Condition, _ int) string { return c.Type + ": " + c.Message }), "; "),
	}
	if lo.SomeBy(unmet, func(c metav1.Condition) bool { return c.Status == metav1.ConditionFalse }) {
		ready.Status, ready.Reason = metav1.ConditionFalse, "UnhealthyDependents"
	}
	return ready
}

func set(class *awsv1.EC2NodeClass, condition metav1.Condition) metav1.Condition {
	condition.ObservedGeneration, condition.Message = class.Generation, lo.Ellipsis(condition.Message, maxMessageLength)
	meta.SetStatusCondition(&class.Status.Conditions, condition)
	return condition
}

func (r *Reconciler) subnets(ctx context.Context, class *awsv1.EC2NodeClass) error {
	subnets, err := r.Network.Subnets(ctx, class.Spec.SubnetSelectorTerms)
	if err != nil {
		return err
	}
	class.Status.Subnets = subnets
	if len(subnets) == 0 {
		return &verdict{"SubnetsNotFound", "no subnet matches spec.subnetSelectorTerms"}
	}
	return nil
}

func (r *Reconciler) securityGroups(ctx context.Context, class *awsv1.EC2NodeClass) error {
	groups, err := r.Network.SecurityGroups(ctx, class.Spec.SecurityGroupSelectorTerms)
	if err != nil {
		return err
	}
	class.Status.SecurityGroups = groups
	if len(groups) == 0 {
		return &verdict{"SecurityGroupsNotFound", "no security group matches spec.securityGroupSelectorTerms"}
	}
	return nil
}

func (r *Reconciler) images(ctx context.Context, class *awsv1.EC2NodeClass) error {
	images, err := r.Images.Resolve(ctx, class)
	if errors.Is(err, image.ErrUnsupportedAlias) {
		return &verdict{"UnsupportedAlias", err.Error()}
	}
	if err != nil {
		return err
	}
	class.Status.AMIs = images
	if len(images) == 0 {
		return &verdict{"AMINotFound", "no available image matches spec.amiSelectorTerms"}
	}
	return nil
}

func (r *Reconciler) instanceProfile(ctx context.Context, class *awsv1.EC2NodeClass) error {
	name, err := r.Profiles.Ensure(ctx, class)
	if err != nil {
		return err
	}
	class.Status.InstanceProfile = name
	return nil
}

func (r *Reconciler) placementGroup(ctx context.Context, class *awsv1.EC2NodeClass) error {
	if class.Spec.PlacementGroupSelector == nil {
		return nil
	}
	group, err := r.Groups.Resolve(ctx, *class.Spec.PlacementGroupSelector)
	if err == nil && group.ID == "" {
		return &verdict{"PlacementGroupNotFound", "no available placement group matches spec.placementGroupSelector"}
	}
	return err
}

// reservations may find none: the class's other capacity types remain.
func (r *Reconciler) reservations(ctx context.Context, class *awsv1.EC2NodeClass) error {
	if r.Reservations == nil {
		class.Status.CapacityReservations = nil
		return nil
	}
	found, err := r.Reservations.Resolve(ctx, class.Spec.CapacityReservationSelectorTerms)
	if err == nil {
		class.Status.CapacityReservations = found
	}
	return err
}

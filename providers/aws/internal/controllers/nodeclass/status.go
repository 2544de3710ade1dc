package nodeclass

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/image"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/launchtemplate"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/tags"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/userdata"
)

const (
	reasonNotSupported = "NotSupported"
	// identityRefresh is how often security groups and the instance profile are resolved.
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
	// every is zero for a step that costs nothing, and runs whenever another does.
	every time.Duration
	run   func(context.Context, *awsv1.EC2NodeClass) error
}

// resolve updates the class's status, and returns how long it holds good.
func (r *Reconciler) resolve(ctx context.Context, class *awsv1.EC2NodeClass) (time.Duration, error) {
	if r.resolved[class.Name] == nil {
		r.resolved = lo.Assign(r.resolved, map[string]map[string]time.Time{class.Name: {}})
	}
	resolved, wait := r.resolved[class.Name], identityRefresh
	var failures []error
	var unmet []metav1.Condition
	for _, s := range []step{
		{awsv1.ConditionSubnetsReady, r.SubnetRefresh, r.subnets},
		{awsv1.ConditionSecurityGroupsReady, identityRefresh, r.securityGroups},
		{awsv1.ConditionAMIsReady, r.ImageRefresh, r.images},
		{awsv1.ConditionInstanceProfileReady, identityRefresh, r.instanceProfile},
		{awsv1.ConditionPlacementGroupReady, 0, placementGroup},
		{awsv1.ConditionCapacityReservationsReady, 0, reservations},
		{awsv1.ConditionValidationSucceeded, 0, r.validate},
	} {
		condition := lo.FromPtr(meta.FindStatusCondition(class.Status.Conditions, s.condition))
		holds := condition.Status == metav1.ConditionTrue && condition.ObservedGeneration == class.Generation
		if !holds || r.Clock.Since(resolved[s.condition]) >= s.every {
			err := s.run(ctx, class)
			_, decided := errors.AsType[*verdict](err)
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
		if condition.Status != metav1.ConditionTrue {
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
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: "ResolutionFailed", Message: err.Error()}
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
	if class.Status.Subnets = subnets; len(subnets) == 0 {
		return &verdict{"SubnetsNotFound", "no subnet matches spec.subnetSelectorTerms"}
	}
	return nil
}

func (r *Reconciler) securityGroups(ctx context.Context, class *awsv1.EC2NodeClass) error {
	groups, err := r.Network.SecurityGroups(ctx, class.Spec.SecurityGroupSelectorTerms)
	if err != nil {
		return err
	}
	if class.Status.SecurityGroups = groups; len(groups) == 0 {
		return &verdict{"SecurityGroupsNotFound", "no security group matches spec.securityGroupSelectorTerms"}
	}
	return nil
}

func (r *Reconciler) images(ctx context.Context, class *awsv1.EC2NodeClass) error {
	if name, _ := family.Alias(&class.Spec); name != "" && !image.SupportsAlias(name) {
		return &verdict{"UnsupportedAlias", fmt.Sprintf("spec.amiSelectorTerms: the alias family %s is not supported yet; al2023 is", name)}
	}
	images, err := r.Images.Resolve(ctx, &class.Spec)
	if err != nil {
		return err
	}
	if class.Status.AMIs = images; len(images) == 0 {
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

func placementGroup(_ context.Context, class *awsv1.EC2NodeClass) error {
	if class.Spec.PlacementGroupSelector != nil {
		return &verdict{reasonNotSupported, "spec.placementGroupSelector is not supported yet"}
	}
	return nil
}

func reservations(_ context.Context, class *awsv1.EC2NodeClass) error {
	if len(class.Spec.CapacityReservationSelectorTerms) > 0 {
		return &verdict{reasonNotSupported, "spec.capacityReservationSelectorTerms is not supported yet"}
	}
	class.Status.CapacityReservations = nil
	return nil
}

// validate finds what would fail every launch.
func (r *Reconciler) validate(ctx context.Context, class *awsv1.EC2NodeClass) error {
	if err := tags.Validate(class.Spec.Tags); err != nil {
		return &verdict{"TagValidationFailed", err.Error()}
	}
	if name := family.Of(&class.Spec).Name; !userdata.Supports(name) {
		return &verdict{reasonNotSupported, fmt.Sprintf("the image family %s is not supported yet; AL2023 and Custom are", name)}
	}
	_, err := r.Templates.UserData(ctx, class, &v1.NodeClaim{}, launchtemplate.Variant{CapacityType: v1.CapacityTypeOnDemand})
	switch {
	case errors.Is(err, userdata.ErrTooLarge):
		return &verdict{"UserDataSizeLimitExceeded", err.Error()}
	case errors.Is(err, userdata.ErrMalformed):
		return &verdict{"UserDataInvalid", err.Error()}
	}
	return err
}

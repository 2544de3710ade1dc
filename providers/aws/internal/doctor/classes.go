package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/controllers/nodeclass"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

// fewAddresses is about what one large node takes.
const fewAddresses = 256

func (d *Doctor) checkClasses(ctx context.Context) {
	const classChecks = "subnets, images, the node role and launching"
	var classes awsv1.EC2NodeClassList
	if err := d.Kubernetes.List(ctx, &classes); err != nil || len(classes.Items) == 0 {
		d.section("EC2NodeClasses")
		d.skip(classChecks, cmp.Or(err, errors.New("the cluster has no EC2NodeClass")))
	}
	for i := range classes.Items {
		class := &classes.Items[i]
		d.section("EC2NodeClass " + class.Name)
		// What is left of it would resolve to other things.
		if !d.readable(awsv1.Kind, class) {
			d.skip(classChecks, errors.New("the class cannot be read"))
			continue
		}
		resolved := d.checkSelectors(ctx, class)
		d.checkNodeRole(ctx, class)
		d.checkLaunching(ctx, class, resolved)
	}
}

// checkSelectors resolves the class afresh, since no controller may have yet, and reports whether all is well.
func (d *Doctor) checkSelectors(ctx context.Context, class *awsv1.EC2NodeClass) bool {
	faults, spec, status := d.Inspect(ctx, class), &class.Spec, &class.Status
	for _, part := range []struct {
		condition, subject, fix string
		used                    bool
		found                   string
	}{
		{awsv1.ConditionSubnetsReady, "subnets", "tag the subnets, or correct spec.subnetSelectorTerms", true, strconv.Itoa(len(status.Subnets))},
		{awsv1.ConditionSecurityGroupsReady, "security groups", "tag the groups, or correct spec.securityGroupSelectorTerms", true, strconv.Itoa(len(status.SecurityGroups))},
		{awsv1.ConditionAMIsReady, "images", "set spec.amiSelectorTerms to a release that exists for this Kubernetes version, such as al2023@latest", true, strconv.Itoa(len(status.AMIs))},
		{awsv1.ConditionPlacementGroupReady, "placement group", "create the group, or correct spec.placementGroupSelector", spec.PlacementGroupSelector != nil, "found"},
		{awsv1.ConditionCapacityReservationsReady, "active capacity reservations", "", len(spec.CapacityReservationSelectorTerms) > 0, strconv.Itoa(len(status.CapacityReservations))},
		{awsv1.ConditionValidationSucceeded, "tags and user data", "correct that field of the class", true, "valid"},
	} {
		switch err := faults[part.condition]; {
		case !part.used:
		case err == nil:
			d.pass("%s: %s", part.subject, part.found)
		case nodeclass.IsVerdict(err):
			d.report(problem, err.Error(), part.fix)
		case sdk.IsDenial(err):
			d.report(problem, part.subject+" cannot be resolved: "+brief(err), grantFix+". An ssmParameter of your own needs ssm:GetParameter on it as well")
		default:
			d.skip(part.subject, err)
		}
	}
	if faults[awsv1.ConditionSubnetsReady] == nil {
		d.checkAddresses(class)
	}
	return len(lo.Compact(lo.Values(faults))) == 0
}

func (d *Doctor) checkAddresses(class *awsv1.EC2NodeClass) {
	zones := lo.GroupBy(class.Status.Subnets, func(s awsv1.Subnet) string { return s.Zone })
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		// A node takes all of its addresses from one subnet.
		roomiest := zones[zone][0].ID
		free := d.FreeAddresses(roomiest)
		finding := fmt.Sprintf("%s: %d free IPv4 addresses in %s, the zone's roomiest subnet", zone, free, roomiest)
		if free >= fewAddresses {
			d.pass("%s", finding)
		} else {
			d.report(lo.Ternary(free == 0, problem, warning), finding, "add a subnet in "+zone+" that the class selects")
		}
	}
}

func (d *Doctor) checkLaunching(ctx context.Context, class *awsv1.EC2NodeClass, resolved bool) {
	class.Status.InstanceProfile = cmp.Or(class.Spec.InstanceProfile, class.Status.InstanceProfile)
	switch {
	case !resolved || !d.typesKnown:
		d.skip("launching", errors.New("the class or the instance types could not be resolved"))
		return
	case class.Status.InstanceProfile == "":
		d.skip("launching", errors.New("the controller has not made the class's instance profile yet"))
		return
	}
	for _, answer := range d.DryRun(ctx, class) {
		if action := "ec2:" + answer.Action; sdk.IsDenial(answer.Err) {
			d.report(problem, "a dry run of "+action+" was denied: "+brief(answer.Err), oldTagsFix)
		} else {
			d.permitted(action, "", answer.Err)
		}
	}
}

package image

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/digest"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

// ParameterAPI is the part of SSM that names images.
type ParameterAPI interface {
	GetParameter(context.Context, *ssm.GetParameterInput, ...func(*ssm.Options)) (*ssm.GetParameterOutput, error)
}

// Resolver finds images.
type Resolver struct {
	EC2   ec2.DescribeImagesAPIClient
	SSM   ParameterAPI
	Clock clock.PassiveClock
	// KubernetesVersion returns the control plane's minor version, such as 1.33.
	KubernetesVersion func(context.Context) (string, error)
	// MinimumAge holds back the releases of an alias that follows latest, and Stagger adds to it.
	MinimumAge, Stagger time.Duration
	// Running, if set, returns the IDs of the images that the nodes of the named class run.
	Running func(ctx context.Context, class string) ([]string, error)
}

// found is an image, its owner, and the time it was made in ISO 8601.
type found struct {
	awsv1.AMI
	owner, created string
}

// Resolve returns the best image for each set of requirements, in order of preference.
// Finding none is no error.
func (r *Resolver) Resolve(ctx context.Context, class *awsv1.EC2NodeClass) ([]awsv1.AMI, error) {
	queries, awaited, err := r.queries(ctx, class)
	if err != nil {
		return nil, err
	}
	_, release := family.Alias(&class.Spec)
	var images []found
	for _, q := range queries {
		some, err := r.describe(ctx, q)
		if err == nil && len(some) == 1 && release == latest && r.MinimumAge > 0 {
			some[0], err = r.seasoned(ctx, some[0], q, class)
		}
		if err != nil {
			return nil, fmt.Errorf("describing images: %w", err)
		}
		images, awaited = append(images, some...), awaited || q.named && len(some) == 0
	}
	if awaited {
		kept, err := r.standIns(ctx, class, images)
		if err != nil {
			return nil, fmt.Errorf("describing images: %w", err)
		}
		images = append(images, kept...)
	}
	slices.SortStableFunc(images, byPreference)
	images = lo.UniqBy(images, func(f found) string { return digest.Of(f.Requirements) })
	return lo.Map(images, func(f found, _ int) awsv1.AMI { return f.AMI }), nil
}

// standIns returns the class's present images for the hardware that has no other. A parameter
// can name an image before it is available, and without one those nodes would all be drifted.
func (r *Resolver) standIns(ctx context.Context, class *awsv1.EC2NodeClass, others []found) ([]found, error) {
	if !imagesAreCurrent(class) {
		return nil, nil
	}
	var kept []found
	for _, present := range class.Status.AMIs {
		if slices.ContainsFunc(others, func(f found) bool { return digest.Of(f.Requirements) == digest.Of(present.Requirements) }) {
			continue
		}
		some, err := r.describe(ctx, query{filters: []types.Filter{sdk.Filter("image-id", present.ID)}})
		if err != nil {
			return nil, err
		}
		for _, f := range some {
			f.Requirements = present.Requirements
			kept = append(kept, f)
		}
	}
	return kept, nil
}

// imagesAreCurrent is false after an edit, when the present images may not suit the class.
func imagesAreCurrent(class *awsv1.EC2NodeClass) bool {
	last := lo.FromPtr(meta.FindStatusCondition(class.Status.Conditions, awsv1.ConditionAMIsReady))
	return last.Status == metav1.ConditionTrue && last.ObservedGeneration == class.Generation
}

func byPreference(a, b found) int {
	if a.Deprecated != b.Deprecated {
		return lo.Ternary(a.Deprecated, 1, -1)
	}
	return newestFirst(a, b)
}

func newestFirst(a, b found) int {
	return cmp.Or(cmp.Compare(b.created, a.created), cmp.Compare(b.Name, a.Name), cmp.Compare(a.ID, b.ID))
}

var architectures = map[types.ArchitectureValues]string{types.ArchitectureValuesX8664: "amd64", types.ArchitectureValuesArm64: "arm64"}

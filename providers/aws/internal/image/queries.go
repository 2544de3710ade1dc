package image

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/family"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

// query is one search, with what its images require besides their architecture.
type query struct {
	owners  []string
	filters []types.Filter
	needs   []corev1.NodeSelectorRequirement
	// named is set if a parameter gave the image's ID.
	named bool
	// parameter is the name of an alias's parameter, and announced is when that last changed.
	parameter string
	announced time.Time
}

// queries sets incomplete if some of an alias's parameters could not be read.
func (r *Resolver) queries(ctx context.Context, class *awsv1.EC2NodeClass) (queries []query, incomplete bool, err error) {
	spec := &class.Spec
	if name, _ := family.Alias(spec); name != "" {
		return r.aliasQueries(ctx, class)
	}
	for _, term := range spec.AMISelectorTerms {
		q := query{filters: sdk.Selector(term.Tags, map[string]string{"image-id": term.ID, "name": term.Name})}
		if term.SSMParameter != "" {
			value, err := r.parameter(ctx, term.SSMParameter)
			if err != nil {
				return nil, false, err
			}
			if value.imageID == "" {
				continue
			}
			q.filters, q.named = append(q.filters, sdk.Filter("image-id", value.imageID)), true
		}
		if term.Owner != "" {
			q.owners = []string{term.Owner}
		} else if term.Name != "" {
			// Anyone can publish an image under any name.
			q.owners = []string{"self", "amazon"}
		}
		if len(q.filters) > 0 {
			queries = append(queries, q)
		}
	}
	return queries, false, nil
}

// aliasQueries goes on without a variant whose parameter cannot be read, so that a policy which
// denies the images for GPUs stops no other node.
func (r *Resolver) aliasQueries(ctx context.Context, class *awsv1.EC2NodeClass) (queries []query, incomplete bool, err error) {
	version, err := r.KubernetesVersion(ctx)
	if err != nil {
		return nil, false, err
	}
	name, release := family.Alias(&class.Spec)
	variants, err := variantsOf(name, release, version)
	if err != nil {
		return nil, false, err
	}
	var failures []error
	for _, v := range variants {
		parameter := "/aws/service/" + v.path + "/image_id"
		switch value, err := r.parameter(ctx, parameter); {
		case err != nil:
			failures = append(failures, err)
		case value.imageID != "":
			queries = append(queries, query{
				filters: []types.Filter{sdk.Filter("image-id", value.imageID)}, needs: v.needs, named: true, parameter: parameter, announced: value.announced,
			})
		}
	}
	if len(failures) == 0 {
		return queries, false, nil
	}
	// With no present image to stand in, a passing fault would leave running nodes with none, and drift them.
	wouldDrift := len(class.Status.AMIs) > 0 && !imagesAreCurrent(class) && !lo.EveryBy(failures, sdk.IsDenial)
	if len(queries) == 0 || wouldDrift {
		return nil, false, failures[0]
	}
	log.FromContext(ctx).Error(failures[0], "Going on without some of the alias's images", "unread", len(failures))
	return queries, true, nil
}

// announcement is the image that a parameter names, and since when.
type announcement struct {
	imageID   string
	announced time.Time
}

// parameter returns the zero value for a parameter that does not exist: not every release has every variant.
func (r *Resolver) parameter(ctx context.Context, name string) (announcement, error) {
	if name == "" {
		return announcement{}, nil
	}
	out, err := r.SSM.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if sdk.Code(err) == "ParameterNotFound" {
		return announcement{}, nil
	}
	if err != nil {
		return announcement{}, fmt.Errorf("reading SSM parameter %s: %w", name, err)
	}
	parameter := lo.FromPtr(out.Parameter)
	return announcement{aws.ToString(parameter.Value), aws.ToTime(parameter.LastModifiedDate)}, nil
}

func (r *Resolver) describe(ctx context.Context, q query) ([]found, error) {
	var images []found
	pages := ec2.NewDescribeImagesPaginator(r.EC2, &ec2.DescribeImagesInput{
		Owners:            q.owners,
		Filters:           append(q.filters, sdk.Filter("state", "available")),
		IncludeDeprecated: aws.Bool(true),
		MaxResults:        aws.Int32(1000),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, image := range page.Images {
			architecture, ok := architectures[image.Architecture]
			if !ok {
				continue
			}
			deprecation, err := time.Parse(time.RFC3339, aws.ToString(image.DeprecationTime))
			images = append(images, found{owner: aws.ToString(image.OwnerId), created: aws.ToString(image.CreationDate), AMI: awsv1.AMI{
				ID:           aws.ToString(image.ImageId),
				Name:         aws.ToString(image.Name),
				Deprecated:   err == nil && !deprecation.After(r.Clock.Now()),
				Requirements: withArchitecture(architecture, q.needs),
			}})
		}
	}
	return images, nil
}

package image

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

// releaseSuffix is what differs between the names of an image's releases: -v20240625,
// -v1.20.0-fcf71a47 or -2024.06.17.
var releaseSuffix = regexp.MustCompile(`-(v[0-9][0-9.]*(-[0-9a-f]+)?|[0-9]{4}\.[0-9]{2}\.[0-9]{2})$`)

// seasoned returns the newest release, up to the recommended one, that is old enough or is
// already in use. If there is none, as for a new Kubernetes version, it returns the oldest.
// Merely waiting for the recommended one to age would wait for ever when releases are frequent.
func (r *Resolver) seasoned(ctx context.Context, recommended found, q query, inUse []awsv1.AMI) (found, error) {
	acceptable := func(f found) bool {
		created, err := time.Parse(time.RFC3339, f.created)
		return err == nil && r.Clock.Since(created) >= r.MinimumAge || slices.ContainsFunc(inUse, func(a awsv1.AMI) bool { return a.ID == f.ID })
	}
	if acceptable(recommended) {
		return recommended, nil
	}
	series := releaseSuffix.ReplaceAllString(recommended.Name, "")
	releases, err := r.describe(ctx, query{owners: []string{recommended.owner}, filters: []types.Filter{sdk.Filter("name", series+"-*")}, needs: q.needs})
	if err != nil {
		return found{}, err
	}
	releases = lo.Filter(releases, func(f found, _ int) bool {
		return f.owner == recommended.owner && !f.Deprecated && f.created <= recommended.created && releaseSuffix.ReplaceAllString(f.Name, "") == series
	})
	slices.SortFunc(releases, byPreference)
	return lo.FindOrElse(releases, lo.LastOr(releases, recommended), acceptable), nil
}

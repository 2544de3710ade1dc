package image

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

const (
	// DefaultMinimumAge gives AWS a day to withdraw a bad release.
	DefaultMinimumAge = 24 * time.Hour
	// maxStagger leaves hours between the first cluster's roll and the last, in which to pin a release.
	maxStagger = 6 * time.Hour
)

// Stagger is how much longer than the minimum age a cluster waits for a release, so that a
// company's clusters do not roll together. It is the same for one cluster at every start, and
// is spread evenly over clusters, from 0 to a quarter of the age or 6 hours, whichever is less.
func Stagger(minimumAge time.Duration, cluster string) time.Duration {
	span := min(minimumAge/4, maxStagger)
	if span <= 0 {
		return 0
	}
	sum := sha256.Sum256([]byte(cluster))
	return time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(span))
}

// releaseSuffix is what differs between the names of an image's releases: -v20240625,
// -v1.20.0-fcf71a47 or -2024.06.17.
var releaseSuffix = regexp.MustCompile(`-(v[0-9][0-9.]*(-[0-9a-f]+)?|[0-9]{4}\.[0-9]{2}\.[0-9]{2})$`)

// seasoned returns the newest release, up to the recommended one, that is old enough or is
// already in use. If there is none, as for a new Kubernetes version, it returns the oldest.
// Merely waiting for the recommended one to age would wait for ever when releases are frequent.
//
// AWS builds an image days before it announces it in a parameter, so both must be old enough.
func (r *Resolver) seasoned(ctx context.Context, recommended found, q query, class *awsv1.EC2NodeClass) (found, error) {
	if r.builtLongAgo(recommended) && r.longAgo(q.announced) || slices.Contains(statusImages(class), recommended.ID) {
		return recommended, nil
	}
	ids, err := r.imagesInUse(ctx, class)
	if err != nil {
		return found{}, err
	}
	inUse := func(f found) bool { return slices.Contains(ids, f.ID) }
	releases, err := r.releasesOf(ctx, recommended, q)
	if err != nil {
		return found{}, err
	}
	older, newer := lo.FilterReject(releases, func(f found, _ int) bool { return f.created <= recommended.created })
	// AWS has withdrawn a release that the class uses if it now recommends an older one.
	if inUse(recommended) || slices.ContainsFunc(newer, inUse) {
		return recommended, nil
	}
	for _, f := range older {
		if inUse(f) {
			return f, nil
		}
		if f.ID == recommended.ID || f.Deprecated || !r.builtLongAgo(f) {
			continue
		}
		own, err := r.parameter(ctx, pinnedParameter(q.parameter, f.Name))
		if err != nil {
			return f, err
		}
		// A release that came of age before the recommended one was announced would be in use by now,
		// had AWS not withdrawn it.
		built, _ := time.Parse(time.RFC3339, f.created)
		passedOver := lo.Latest(built, own.announced).Add(r.MinimumAge + r.Stagger).Before(q.announced)
		if r.longAgo(own.announced) && (!passedOver || !slices.ContainsFunc(older, inUse)) {
			return f, nil
		}
	}
	return lo.LastOr(lo.Reject(older, func(f found, _ int) bool { return f.Deprecated }), recommended), nil
}

func (r *Resolver) longAgo(t time.Time) bool {
	return r.Clock.Since(t)-r.Stagger >= r.MinimumAge
}

func (r *Resolver) builtLongAgo(f found) bool {
	created, err := time.Parse(time.RFC3339, f.created)
	return err == nil && r.longAgo(created)
}

func statusImages(class *awsv1.EC2NodeClass) []string {
	return lo.Map(class.Status.AMIs, func(a awsv1.AMI, _ int) string { return a.ID })
}

// imagesInUse asks the class's nodes too, since a class that is restored or made anew has no status.
func (r *Resolver) imagesInUse(ctx context.Context, class *awsv1.EC2NodeClass) ([]string, error) {
	if r.Running == nil {
		return statusImages(class), nil
	}
	running, err := r.Running(ctx, class.Name)
	if err != nil {
		return nil, fmt.Errorf("finding the images that the class's nodes run: %w", err)
	}
	return append(statusImages(class), running...), nil
}

// releasesOf returns every release of the image, newest first.
func (r *Resolver) releasesOf(ctx context.Context, image found, q query) ([]found, error) {
	series := releaseSuffix.ReplaceAllString(image.Name, "")
	releases, err := r.describe(ctx, query{owners: []string{image.owner}, filters: []types.Filter{sdk.Filter("name", series+"-*")}, needs: q.needs})
	releases = lo.Filter(releases, func(f found, _ int) bool {
		return f.owner == image.owner && releaseSuffix.ReplaceAllString(f.Name, "") == series
	})
	slices.SortFunc(releases, newestFirst)
	return releases, err
}

// pinnedParameter returns the parameter of one release, given the one that names the recommended
// release. It is "" for Windows, which has none.
func pinnedParameter(recommending, imageName string) string {
	if folder, ok := strings.CutSuffix(recommending, "/recommended/image_id"); ok {
		return folder + "/" + imageName + "/image_id"
	}
	if folder, ok := strings.CutSuffix(recommending, "/latest/image_id"); ok {
		version, _, _ := strings.Cut(strings.TrimPrefix(releaseSuffix.FindString(imageName), "-v"), "-")
		return folder + "/" + version + "/image_id"
	}
	return ""
}

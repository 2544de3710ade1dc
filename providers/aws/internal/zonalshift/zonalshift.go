// Package zonalshift keeps launches out of a zone from which Application Recovery Controller
// has shifted the cluster away.
package zonalshift

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift"
	"github.com/aws/aws-sdk-go-v2/service/arczonalshift/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/unavailable"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

const (
	// Interval is how often Poll should be called.
	Interval = 30 * time.Second
	// avoidFor bridges two failed polls.
	avoidFor = 3*Interval + 10*time.Second
)

// API is the part of Application Recovery Controller that reports shifts.
type API interface {
	GetManagedResource(context.Context, *arczonalshift.GetManagedResourceInput, ...func(*arczonalshift.Options)) (*arczonalshift.GetManagedResourceOutput, error)
}

// Watcher is for one goroutine.
type Watcher struct {
	API     API
	EKS     eks.DescribeClusterAPIClient
	Cluster string
	// Classes tell the names of zones, which a shift gives by ID.
	Classes     client.Reader
	Unavailable *unavailable.Cache

	arn     *string
	shifted []string
}

// Poll marks every offering in a shifted zone as unavailable for a little while.
func (w *Watcher) Poll(ctx context.Context) error {
	if w.arn == nil {
		described, err := w.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &w.Cluster})
		if err != nil {
			return fmt.Errorf("describing cluster %s: %w", w.Cluster, err)
		}
		w.arn = lo.FromPtr(described.Cluster).Arn
	}
	resource, err := w.API.GetManagedResource(ctx, &arczonalshift.GetManagedResourceInput{ResourceIdentifier: w.arn})
	if err != nil {
		return fmt.Errorf("reading the zonal shifts of cluster %s (is zonal shift enabled on it?): %w", w.Cluster, err)
	}
	var away []string
	for _, shift := range resource.ZonalShifts {
		if shift.AppliedStatus == types.AppliedStatusApplied {
			away = append(away, aws.ToString(shift.AwayFrom))
		}
	}
	for _, shift := range resource.Autoshifts {
		if shift.AppliedStatus == types.AutoshiftAppliedStatusApplied {
			away = append(away, aws.ToString(shift.AwayFrom))
		}
	}
	if !lo.ElementsMatch(away, w.shifted) {
		log.FromContext(ctx).Info("The cluster's zonal shifts have changed", "awayFrom", away)
		w.shifted = away
	}
	var classes awsv1.EC2NodeClassList
	if err := w.Classes.List(ctx, &classes); err != nil {
		return fmt.Errorf("listing EC2NodeClasses: %w", err)
	}
	zones := map[unavailable.Scope]time.Duration{}
	for _, class := range classes.Items {
		for _, subnet := range class.Status.Subnets {
			if subnet.ZoneID != "" && lo.Contains(away, subnet.ZoneID) {
				zones[unavailable.Scope{Zone: subnet.Zone}] = avoidFor
			}
		}
	}
	w.Unavailable.Add(zones)
	return nil
}

// Package placementgroup resolves a class's placement group. A class's status has no field
// for it, so it is kept in memory.
package placementgroup

import (
	"context"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

// API is the part of EC2 that describes placement groups.
type API interface {
	DescribePlacementGroups(context.Context, *ec2.DescribePlacementGroupsInput, ...func(*ec2.Options)) (*ec2.DescribePlacementGroupsOutput, error)
}

// Group is a placement group. The zero value stands for none.
type Group struct {
	ID, Strategy string
	// Partitions is 0 unless the strategy is partition.
	Partitions int32
}

// Groups is safe for concurrent use.
type Groups struct {
	API API

	mu    sync.Mutex
	known map[awsv1.PlacementGroupSelector]Group
}

// Resolve reads the selector's group. It returns the zero Group if none is available.
func (g *Groups) Resolve(ctx context.Context, selector awsv1.PlacementGroupSelector) (Group, error) {
	out, err := g.API.DescribePlacementGroups(ctx, &ec2.DescribePlacementGroupsInput{
		GroupIds: lo.Compact([]string{selector.ID}), Filters: sdk.Selector(nil, map[string]string{"group-name": selector.Name}),
	})
	if code := sdk.Code(err); err != nil && code != "InvalidPlacementGroup.Unknown" && code != "InvalidPlacementGroupId.Malformed" {
		return Group{}, fmt.Errorf("describing placement groups: %w", err)
	}
	// A filter takes wildcards, and a name must not.
	found, _ := lo.Find(lo.FromPtr(out).PlacementGroups, func(p types.PlacementGroup) bool {
		return p.State == types.PlacementGroupStateAvailable && (selector.Name == "" || aws.ToString(p.GroupName) == selector.Name)
	})
	group := Group{ID: aws.ToString(found.GroupId), Strategy: string(found.Strategy)}
	if found.Strategy == types.PlacementStrategyPartition {
		group.Partitions = aws.ToInt32(found.PartitionCount)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.known = lo.Assign(g.known, map[awsv1.PlacementGroupSelector]Group{selector: group})
	return group, nil
}

// Of returns the class's group as last read: the zero Group if it has none, or none is known.
func (g *Groups) Of(class *awsv1.EC2NodeClass) Group {
	if g == nil || class.Spec.PlacementGroupSelector == nil {
		return Group{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.known[*class.Spec.PlacementGroupSelector]
}

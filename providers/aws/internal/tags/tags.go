// Package tags names the tags that mark what Dovetail makes. The standard IAM policy demands them.
package tags

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// Tag keys.
const (
	ClusterName = "eks:eks-cluster-name"
	NodePool    = v1.LabelNodePool
	NodeClass   = awsv1.LabelNodeClass
	NodeClaim   = v1.Group + "/nodeclaim"
	LaunchID    = "dovetail.sh/launch-id"
	Name        = "Name"
)

const (
	ownerPrefix = "kubernetes.io/cluster/"
	owned       = "owned"

	// EC2 allows 50 tags, and an instance is launched with five of ours.
	maxUserTags    = 45
	maxKeyLength   = 128
	maxValueLength = 256
)

// ForClass returns, in a new map, the tags of everything made for a class.
func ForClass(cluster string, class *awsv1.EC2NodeClass) map[string]string {
	return lo.Assign(class.Spec.Tags, map[string]string{ownerPrefix + cluster: owned, ClusterName: cluster, NodeClass: class.Name})
}

// Owned reports whether the tags mark a resource as a node class's in this cluster.
func Owned(cluster string, tags map[string]string) bool {
	if !lo.HasKey(tags, NodeClass) {
		return false
	}
	if name, named := tags[ClusterName]; named {
		return name == cluster
	}
	// Early releases of Karpenter did not set the cluster's name.
	return tags[ownerPrefix+cluster] == owned
}

// Validate reports a class's tags that EC2 would refuse.
func Validate(tags map[string]string) error {
	if len(tags) > maxUserTags {
		return fmt.Errorf("spec.tags has %d tags, and EC2 leaves room for %d", len(tags), maxUserTags)
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		switch {
		case strings.HasPrefix(strings.ToLower(key), "aws:"), key == LaunchID:
			return fmt.Errorf("spec.tags: the key %q is reserved", key)
		case utf8.RuneCountInString(key) > maxKeyLength, utf8.RuneCountInString(tags[key]) > maxValueLength:
			return fmt.Errorf("spec.tags[%q]: a key can have %d characters and a value %d", key, maxKeyLength, maxValueLength)
		}
	}
	return nil
}

// ToEC2 lists the tags by key, so that equal tags make equal requests.
func ToEC2(tags map[string]string) []types.Tag {
	return lo.Map(slices.Sorted(maps.Keys(tags)), func(key string, _ int) types.Tag {
		return types.Tag{Key: aws.String(key), Value: aws.String(tags[key])}
	})
}

// FromEC2 is the inverse of ToEC2.
func FromEC2(tags []types.Tag) map[string]string {
	return lo.SliceToMap(tags, func(t types.Tag) (string, string) { return aws.ToString(t.Key), aws.ToString(t.Value) })
}

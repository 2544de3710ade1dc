package model

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Suppose returns the snapshot as it would be if the named nodes were being deleted, and the
// claims had been made.
func (s *Snapshot) Suppose(deleting []string, claims []*v1.NodeClaim) *Snapshot {
	next := *s
	next.Nodes = lo.Map(s.Nodes, func(node *Node, _ int) *Node {
		if !slices.Contains(deleting, node.Name) {
			return node
		}
		leaving := *node
		leaving.Deleting, leaving.Departing = true, true
		return &leaving
	})
	for _, claim := range claims {
		next.Nodes = append(next.Nodes, newNode(nil, claim, nil, s.Labels))
	}
	slices.SortStableFunc(next.Nodes, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	return &next
}

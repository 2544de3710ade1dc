package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// WithAll returns a copy of the node that holds these pods as well. Their objects still name the
// nodes that they came from.
func (n *Node) WithAll(pods ...*Pod) *Node {
	more := *n
	more.Pods, more.Requested = slices.Concat(n.Pods, pods), maps.Clone(n.Requested)
	more.Classes, more.Repelling = slices.Clip(n.Classes), slices.Clone(n.Repelling)
	for _, pod := range pods {
		more.Requested.Add(pod.Class.Requests, pod.Count)
		more.Classes = append(more.Classes, pod.Class)
		if pod.Class.Affinity.PodAntiAffinity != nil {
			more.Repelling = append(more.Repelling, pod.Class)
		}
	}
	slices.SortFunc(more.Repelling, compareClasses)
	return &more
}

// With is WithAll for count pods like the given one.
func (n *Node) With(pod *Pod, count int) *Node {
	return n.WithAll(lo.Times(count, func(int) *Pod {
		one := *pod
		one.Count = 1
		return &one
	})...)
}

func compareClasses(a, b *Class) int { return strings.Compare(a.Key, b.Key) }

package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

var _ = DescribeTable("The node that vouches for a roll",
	func(added, hosts []string, want string) {
		nodes := lo.MapToSlice(map[string]string{"new": "own", "old": "own", "foreign": "other"}, func(name, pool string) *model.Node {
			return &model.Node{Name: name, Pool: pool, Claim: &v1.NodeClaim{}, Pods: lo.Ternary(lo.Contains(hosts, name), []*model.Pod{{}}, nil)}
		})
		replacements := lo.Filter(nodes, func(node *model.Node, _ int) bool { return lo.Contains(added, node.Name) })
		Expect(lo.FromPtr(lifecycle.Proof("own", nodes, replacements, func(*model.Pod) bool { return true })).Name).To(Equal(want))
	},
	Entry("is the replacement that took its pods", []string{"new"}, []string{"new", "foreign"}, "new"),
	Entry("is none if they all went to another pool", []string{"new"}, []string{"foreign"}, ""),
	Entry("may be another up-to-date node of the pool", []string{"new"}, []string{"old"}, "old"),
	Entry("may be a replacement in another pool", []string{"foreign"}, []string{"foreign"}, "foreign"),
	Entry("is of the pool if it can be", []string{"foreign", "new"}, []string{"foreign", "new"}, "new"),
	Entry("is the replacement if no pod came back to tell", []string{"new"}, nil, "new"),
)

var _ = DescribeTable("A replacement that worked an hour ago still vouches for its pool",
	func(proof, other *v1.NodeClaim, want bool) {
		Expect(lifecycle.Proves(proof, "own", []*model.Node{{Pool: "own", Claim: other}})).To(Equal(want))
	},
	Entry("for drift that came before it", aged(time.Hour, "", ""), drifted(claimWith(), "ImageDrift", "", 2*time.Hour), true),
	Entry("for nodes that have only aged since", aged(time.Hour, "", ""), drifted(claimWith(), lifecycle.ReasonExpiring, "", 0), true),
	Entry("not for a later change, though it is not marked yet", aged(time.Hour, "", ""), drifted(claimWith(), "ImageDrift", "", 0), false),
	Entry("not once it has drifted itself", drifted(aged(time.Hour, "", ""), "ImageDrift", "", 0), claimWith(), false),
	Entry("not once it has gone", nil, claimWith(), false),
)

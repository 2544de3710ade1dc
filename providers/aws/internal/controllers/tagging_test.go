package controllers_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/controllers/tagging"
)

var _ = It("tags an instance once, after its node has registered", func() {
	var added []map[string]string
	r := &tagging.Reconciler{Client: api, Cluster: "demo", AddTags: func(_ context.Context, _ string, tags map[string]string) error {
		added = append(added, tags)
		return nil
	}}
	early, registered := newClaim("any", "", ""), newClaim("any", "", "", v1.ConditionRegistered)
	for _, claim := range []*v1.NodeClaim{early, registered, registered} {
		Expect(r.Reconcile(ctx, requestFor(claim))).To(BeZero())
	}
	Expect(added).To(ConsistOf(map[string]string{"Name": "node", "karpenter.sh/nodeclaim": registered.Name, "eks:eks-cluster-name": "demo"}))
})

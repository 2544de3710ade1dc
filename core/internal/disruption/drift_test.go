package disruption_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
)

func fullPool() *v1.NodePool {
	return &v1.NodePool{Spec: v1.NodePoolSpec{Template: v1.NodeClaimTemplate{
		Metadata: v1.TemplateMetadata{Labels: map[string]string{"team": "a", "tier": "b"}, Annotations: map[string]string{"note": "c"}},
		Spec: v1.NodeClaimTemplateSpec{
			NodeClassRef: v1.NodeClassReference{Group: "example.com", Kind: "Class", Name: "default"},
			Taints:       []corev1.Taint{{Key: "one", Effect: "NoSchedule"}, {Key: "two", Value: "v", Effect: "NoExecute"}},
			ExpireAfter:  "720h", TerminationGracePeriod: "90m",
		},
	}}}
}

func stamp(hash, version string) map[string]string {
	return map[string]string{v1.AnnotationNodePoolHash: hash, v1.AnnotationNodePoolHashVersion: version}
}

var _ = It("keeps the hash of a pool from one release to the next, or else changes its version", func() {
	Expect(disruption.Stamp(fullPool())).To(Equal(stamp("693803480453525940", "dovetail-1")))
})

var _ = DescribeTable("The hash of a pool",
	func(changes bool, edit func(*v1.NodeClaimTemplate)) {
		pool := fullPool()
		edit(&pool.Spec.Template)
		changed := disruption.Hash(pool) != disruption.Hash(fullPool())
		Expect(changed).To(Equal(changes))
	},
	Entry("ignores the order of taints", false, func(t *v1.NodeClaimTemplate) { slices.Reverse(t.Spec.Taints) }),
	Entry("ignores how a duration is spelt", false, func(t *v1.NodeClaimTemplate) { t.Spec.TerminationGracePeriod = "1h30m0s" }),
	Entry("ignores an empty list", false, func(t *v1.NodeClaimTemplate) { t.Spec.StartupTaints = []corev1.Taint{} }),
	Entry("ignores requirements", false, func(t *v1.NodeClaimTemplate) { t.Spec.Requirements = []v1.Requirement{{Key: "a", Operator: "Exists"}} }),
	Entry("follows labels", true, func(t *v1.NodeClaimTemplate) { t.Metadata.Labels["team"] = "b" }),
	Entry("follows annotations", true, func(t *v1.NodeClaimTemplate) { t.Metadata.Annotations = nil }),
	Entry("tells taints from startup taints", true, func(t *v1.NodeClaimTemplate) { t.Spec.Taints, t.Spec.StartupTaints = nil, t.Spec.Taints }),
	Entry("follows the class", true, func(t *v1.NodeClaimTemplate) { t.Spec.NodeClassRef.Name = "other" }),
	Entry("follows expiry", true, func(t *v1.NodeClaimTemplate) { t.Spec.ExpireAfter = v1.Never }),
	Entry("follows the grace period", true, func(t *v1.NodeClaimTemplate) { t.Spec.TerminationGracePeriod = "" }),
)

var _ = DescribeTable("A claim of another hash version, in a pool stamped 111 at v3",
	func(annotations map[string]string, claim *v1.NodeClaim, want string) {
		pool := fullPool()
		pool.Annotations, claim.Annotations = stamp("111", "v3"), annotations
		Expect(disruption.PoolDrift(claim, pool, cloudprovider.Labels{})).To(BeEmpty(), "another scheme's hash is never compared with ours")
		claim.Annotations = disruption.Restamp(claim, pool)
		Expect(claim.Annotations).To(HaveKeyWithValue(v1.AnnotationNodePoolHashVersion, disruption.HashVersion))
		Expect(disruption.PoolDrift(claim, pool, cloudprovider.Labels{})).To(Equal(want))
	},
	Entry("does not drift if it matched", stamp("111", "v3"), claimWith(), ""),
	Entry("does not drift if its version was older still", stamp("222", "v2"), claimWith(), ""),
	Entry("does not drift if it had no hash", nil, claimWith(), ""),
	Entry("drifts if it differed, though nobody had noticed", stamp("222", "v3"), claimWith(), disruption.ReasonNodePoolDrifted),
	Entry("is not bound to drift that its template did not cause", stamp("111", "v3"), claimWith(v1.ConditionDrifted), ""),
	Entry("stays drifted if it was", stamp("222", "v2"), claimWith(v1.ConditionDrifted), disruption.ReasonNodePoolDrifted),
)

var _ = DescribeTable("A claim in zone a drifts from its pool's requirements",
	func(requirement v1.Requirement, want string) {
		pool, claim := fullPool(), claimWith()
		pool.Spec.Template.Spec.Requirements, claim.Labels = []v1.Requirement{requirement}, map[string]string{corev1.LabelTopologyZone: "a"}
		Expect(disruption.PoolDrift(claim, pool, cloudprovider.Labels{})).To(Equal(want))
	},
	Entry("when they leave its zone out", v1.Requirement{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{"b"}}, disruption.ReasonRequirementsDrifted),
	Entry("when they ask for a label that it lacks", v1.Requirement{Key: "team", Operator: "Exists"}, disruption.ReasonRequirementsDrifted),
	Entry("not when they name its zone by an alias", v1.Requirement{Key: corev1.LabelFailureDomainBetaZone, Operator: "In", Values: []string{"a", "b"}}, ""),
	Entry("not when they exclude values of a label that it lacks", v1.Requirement{Key: "team", Operator: "NotIn", Values: []string{"x"}}, ""),
)

var _ = DescribeTable("A spot claim of type m in zone a has left the catalogue",
	func(age time.Duration, want bool, offerings ...cloudprovider.Offering) {
		claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-age)), Labels: map[string]string{
			corev1.LabelInstanceTypeStable: "m", corev1.LabelTopologyZone: "a", v1.LabelCapacityType: "spot",
		}}}
		catalog := &cloudprovider.Catalog{}
		if len(offerings) > 0 {
			catalog.InstanceTypes = []*cloudprovider.InstanceType{{Name: "m", Offerings: offerings}}
		}
		Expect(disruption.LeftCatalog(claim, catalog, now)).To(Equal(want))
	},
	Entry("when it is sold only elsewhere", 2*time.Hour, true, cloudprovider.Offering{Zone: "b", CapacityType: "spot"}),
	Entry("not in its first hour", time.Minute, false, cloudprovider.Offering{Zone: "b", CapacityType: "spot"}),
	Entry("not when it is out of stock", 2*time.Hour, false, cloudprovider.Offering{Zone: "a", CapacityType: "spot", Unavailable: true}),
	Entry("not when the catalogue is empty", 2*time.Hour, false),
)

var _ = DescribeTable("A reserved claim whose reservation has gone has left the catalogue",
	func(sold string, want bool) {
		claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{
			corev1.LabelInstanceTypeStable: "m", corev1.LabelTopologyZone: "a", v1.LabelCapacityType: "reserved",
		}}}
		catalog := &cloudprovider.Catalog{InstanceTypes: []*cloudprovider.InstanceType{{Name: "m", Offerings: []cloudprovider.Offering{{Zone: "a", CapacityType: sold}}}}}
		Expect(disruption.LeftCatalog(claim, catalog, now)).To(Equal(want))
	},
	Entry("when its type is sold only as spot", "spot", true),
	Entry("not when it is sold on demand", "on-demand", false),
	Entry("not when the provider has another name for that", "leased", false),
)

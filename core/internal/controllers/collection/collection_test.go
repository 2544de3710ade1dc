package collection

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func TestCollection(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Collection")
}

var launched = time.Unix(1_000_000, 0)

func claim(age time.Duration, providerID, record string) *v1.NodeClaim {
	claim := &v1.NodeClaim{Status: v1.NodeClaimStatus{ProviderID: providerID}}
	claim.CreationTimestamp = metav1.NewTime(launched.Add(-age))
	if record != "" {
		claim.Annotations = map[string]string{model.AnnotationLaunch: record}
	}
	return claim
}

var _ = DescribeTable("An old instance",
	func(launchID string, claim *v1.NodeClaim, orphaned bool) {
		instances := []*cloudprovider.Instance{{ProviderID: "i", LaunchID: launchID, LaunchTime: launched}}
		Expect(orphans(instances, []*v1.NodeClaim{claim}, launched.Add(time.Hour))).To(HaveLen(lo.Ternary(orphaned, 1, 0)))
	},
	Entry("stays when a claim names it", "l", claim(0, "i", ""), false),
	Entry("stays while its launch is unresolved", "l", claim(0, "", `{"version":1,"id":"l"}`), false),
	Entry("stays while a later release's record may name it", "l", claim(0, "", `{"version":2,"launch":"l"}`), false),
	Entry("stays when Karpenter may have launched it for a waiting claim", "", claim(time.Second, "", ""), false),
	Entry("goes when the waiting claim is much younger", "", claim(-time.Hour, "", ""), true),
	Entry("goes when its launch gave the claim another instance", "l", claim(0, "other", `{"version":1,"id":"l"}`), true),
	Entry("goes when its launch was replaced by another", "l", claim(0, "", `{"version":1,"id":"m"}`), true),
)

package manifest_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const commitments = `version: 1
commitments:
  - name: plan
    requirements: [{key: family, operator: In, values: [m5]}]
    hourlyCost: 3
    discount: 25%
    expires: 2030-01-01T00:00:00Z
`

func readCommitments(text string) ([]cloudprovider.Commitment, error) {
	path := filepath.Join(GinkgoT().TempDir(), "paid.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return manifest.ReadCommitments(path)
}

var _ = DescribeTable("A file of commitments is read",
	func(text string) {
		read, err := readCommitments(text)
		Expect(err).NotTo(HaveOccurred())
		Expect(read).To(ConsistOf(And(WithTransform(func(c cloudprovider.Commitment) float64 { return model.Coverage(&c) }, Equal(4.0)), HaveField("Expires.Year()", 2030), HaveField("Requirements", HaveLen(1)))))
	},
	Entry("as it is", commitments),
	Entry("as Windows saves it", "\ufeff"+strings.ReplaceAll(commitments, "\n", "\r\n")),
	Entry("among comments and empty documents", "# ours\n---\n"+commitments+"---\n# end\n"),
	Entry("as JSON", `{"version": 1, "commitments": [{"name": "plan", "hourlyCost": 3, "discount": "25%", "expires": "2030-01-01T00:00:00Z",
		"requirements": [{"key": "family", "operator": "Exists"}]}]}`),
)

var _ = DescribeTable("A file of commitments is refused, by file and field",
	func(text, message string) {
		Expect(readCommitments(text)).Error().To(MatchError(And(ContainSubstring("paid.yaml: "), ContainSubstring(message))))
	},
	Entry("when empty", "", "must hold one document"),
	Entry("with two documents", commitments+"---\n"+commitments, "must hold one document"),
	Entry("without a list", "version: 1", "commitments: Required"),
	Entry("of a later version", "version: 2\ncommitments: {}", "version: must be 1"),
	Entry("for a misspelt field", edit(commitments, "hourlyCost", "hourlycost"), `"commitments[0].hourlycost"; did you mean "hourlyCost"`),
	Entry("for a repeated field", commitments+"    hourlyCost: 4\n", `"hourlyCost" is given twice`),
	Entry("for a price with its currency", edit(commitments, "Cost: 3", "Cost: $3"), `commitments[0].hourlyCost: Invalid value: "$3": must be a number`),
	Entry("for a negative price", edit(commitments, "Cost: 3", "Cost: -3"), "commitments[0].hourlyCost: Invalid value"),
	Entry("for a discount that may be a fraction", edit(commitments, "25%", `"0.25"`), "commitments[0].discount"),
	Entry("for a discount of everything", edit(commitments, "25%", "100%"), "commitments[0].discount"),
	Entry("for two amounts", commitments+"    cpu: 4\n", "exactly one of discount, cpu and nodes"),
	Entry("for an unknown operator", edit(commitments, "In,", "Is,"), "commitments[0].requirements[0].operator"),
	Entry("for a day without a time", edit(commitments, "2030-01-01T00:00:00Z", `"2030-01-01"`), `commitments[0].expires: Invalid value: "2030-01-01": must be a time`),
	Entry("for a repeated name", commitments+"  - {name: plan, hourlyCost: 1, nodes: 1}\n", "commitments[1].name: Duplicate"),
	Entry("for too many", commitments+strings.Repeat("  - {name: a}\n", 64), "at most 64"),
	Entry("when too large", commitments+strings.Repeat("#", 1<<20), "limit of 1 MiB"),
)

var _ = DescribeTable("A NodeOverlay is admitted by its CRD's rules",
	func(spec, message string) {
		_, err := read("{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: deal}, spec: {" + spec + "}}")
		if message == "" {
			Expect(err).NotTo(HaveOccurred())
		} else {
			Expect(err).To(MatchError(And(ContainSubstring("NodeOverlay deal"), ContainSubstring(message))))
		}
	},
	Entry("with all off", `requirements: [], priceAdjustment: "-100%"`, ""),
	Entry("with a pool's name and a large rise", `requirements: [{key: karpenter.sh/nodepool, operator: Exists}], priceAdjustment: "+250.5%"`, ""),
	Entry("but not without requirements", `price: "1"`, "spec.requirements"),
	Entry("but not with more than all off", `requirements: [], priceAdjustment: "-100.5%"`, "spec.priceAdjustment"),
	Entry("but not with an adjustment that has no sign", `requirements: [], priceAdjustment: "10%"`, "spec.priceAdjustment"),
	Entry("but not with a signed price", `requirements: [], price: "-1"`, "spec.price"),
	Entry("but not with both", `requirements: [], price: "1", priceAdjustment: "+1"`, "cannot both be set"),
	Entry("but not with more memory", `requirements: [], capacity: {memory: 1Gi}`, "cannot be changed"),
	Entry("but not with a negative resource", `requirements: [], capacity: {x.test/a: -1}`, "spec.capacity[x.test/a]"),
	Entry("but not with an empty NotIn", `requirements: [{key: a, operator: NotIn}]`, "at least one value"),
	Entry("but not with minValues", `requirements: [{key: a, operator: Exists, minValues: 2}]`, "minValues"),
	Entry("but not with a restricted key", `requirements: [{key: kubernetes.io/hostname, operator: Exists}]`, "restricted"),
	Entry("but not too heavy", `requirements: [], weight: 10001`, "spec.weight"),
)

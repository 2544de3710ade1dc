package convert_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("a metric gets its present name", func(before, after string) {
	Expect(pipe("expr: karpenter_" + before + "\n")).To(Equal("expr: karpenter_" + after + "\n"))
},
	EntryDescription("%s as %s"),
	Entry(nil, "machines_created", "nodeclaims_created_total"),
	Entry(nil, "provisioner_limit", "nodepools_limit"),
	Entry(nil, "nodes_termination_time_seconds_sum", "nodes_termination_duration_seconds_sum"),
	Entry(nil, "deprovisioning_actions_performed", "voluntary_disruption_decisions_total"),
	Entry(nil, "disruption_evaluation_duration_seconds_bucket", "voluntary_disruption_decision_evaluation_duration_seconds_bucket"),
	Entry(nil, "deprovisioning_eligible_machines", "voluntary_disruption_eligible_nodes"),
	Entry(nil, "disruption_budgets_allowed_disruptions", "nodepools_allowed_disruptions"),
	Entry(nil, "cloudprovider_instance_type_price_estimate", "cloudprovider_instance_type_offering_price_estimate"),
	Entry(nil, "pods_pods_drained_total", "pods_drained_total"),
)

var _ = DescribeTable("what has no successor is named", func(text, want string) {
	got := run(text+"\n", "-f", "-", "--write")
	Expect(got.err).To(HaveOccurred())
	Expect(got.report).To(ContainSubstring(want))
},
	Entry("a metric", "expr: karpenter_nodeclaims_launched", "no metric of v1 has the name"),
	Entry("a label", "nodeSelector: {karpenter.k8s.aws/instance-pods: '8'}", "nodes no longer have the label"),
	Entry("a second role", "settings: {aws: {clusterName: c, assumeRoleARN: a}}", "cannot assume another role"),
	Entry("pod density by a setting", "settings: {aws: {enableENILimitedPodDensity: false}}", "set kubelet.maxPods"),
)

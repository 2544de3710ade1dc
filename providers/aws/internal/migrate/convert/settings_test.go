package convert_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("a metric gets its present name", func(before, after string) {
	Expect(pipe("expr: karpenter_" + before + "\n")).To(Equal("expr: karpenter_" + after + "\n"))
	Expect(pipe("expr: karpenter_"+after+"\n")).To(Equal("expr: karpenter_"+after+"\n"), "a second run changes nothing")
},
	EntryDescription("%s as %s"),
	Entry(nil, "machines_created", "nodeclaims_created_total"),
	Entry(nil, "nodeclaims_created", "nodeclaims_created_total"),
	Entry(nil, "machines_terminated", "nodeclaims_terminated_total"),
	Entry(nil, "nodeclaims_terminated", "nodeclaims_terminated_total"),
	Entry(nil, "machines_disrupted", "nodeclaims_disrupted_total"),
	Entry(nil, "nodeclaims_disrupted", "nodeclaims_disrupted_total"),
	Entry(nil, "nodes_created", "nodes_created_total"),
	Entry(nil, "nodes_terminated", "nodes_terminated_total"),
	Entry(nil, "interruption_received_messages", "interruption_received_messages_total"),
	Entry(nil, "interruption_deleted_messages", "interruption_deleted_messages_total"),
	Entry(nil, "provisioner_limit", "nodepools_limit"),
	Entry(nil, "nodepool_limit", "nodepools_limit"),
	Entry(nil, "provisioner_usage", "nodepools_usage"),
	Entry(nil, "nodepool_usage", "nodepools_usage"),
	Entry(nil, "nodes_termination_time_seconds_sum", "nodes_termination_duration_seconds_sum"),
	Entry(nil, "pods_startup_time_seconds", "pods_startup_duration_seconds"),
	Entry(nil, "deprovisioning_actions_performed", "voluntary_disruption_decisions_total"),
	Entry(nil, "disruption_actions_performed_total", "voluntary_disruption_decisions_total"),
	Entry(nil, "deprovisioning_evaluation_duration_seconds_count", "voluntary_disruption_decision_evaluation_duration_seconds_count"),
	Entry(nil, "disruption_evaluation_duration_seconds_bucket", "voluntary_disruption_decision_evaluation_duration_seconds_bucket"),
	Entry(nil, "deprovisioning_eligible_machines", "voluntary_disruption_eligible_nodes"),
	Entry(nil, "disruption_eligible_nodes", "voluntary_disruption_eligible_nodes"),
	Entry(nil, "deprovisioning_consolidation_timeouts", "voluntary_disruption_consolidation_timeouts_total"),
	Entry(nil, "disruption_consolidation_timeouts_total", "voluntary_disruption_consolidation_timeouts_total"),
	Entry(nil, "disruption_replacement_nodeclaim_failures_total", "voluntary_disruption_queue_failures_total"),
	Entry(nil, "disruption_budgets_allowed_disruptions", "nodepools_allowed_disruptions"),
	Entry(nil, "provisioner_scheduling_simulation_duration_seconds_bucket", "scheduler_scheduling_duration_seconds_bucket"),
	Entry(nil, "provisioner_scheduling_queue_depth", "scheduler_queue_depth"),
	Entry(nil, "interruption_message_latency_time_seconds_sum", "interruption_message_queue_duration_seconds_sum"),
	Entry(nil, "cloudprovider_instance_type_price_estimate", "cloudprovider_instance_type_offering_price_estimate"),
	Entry(nil, "ignored_pod_count", "scheduler_ignored_pods_count"),
	Entry(nil, "pods_pods_drained_total", "pods_drained_total"),
)

var _ = DescribeTable("a metric that is gone is named", func(name string) {
	got := run("expr: karpenter_"+name+"\n", "-f", "-", "--write")
	Expect(got.err).To(HaveOccurred())
	Expect(got.report).To(ContainSubstring("no metric of v1 has the name karpenter_" + name))
},
	EntryDescription("%s"),
	Entry(nil, "nodeclaims_launched"),
	Entry(nil, "nodeclaims_registered"),
	Entry(nil, "nodeclaims_initialized"),
	Entry(nil, "nodeclaims_drifted"),
	Entry(nil, "disruption_queue_depth"),
	Entry(nil, "disruption_pods_disrupted_total"),
	Entry(nil, "disruption_replacement_nodeclaim_initialized_seconds_bucket"),
	Entry(nil, "provisioner_usage_pct"),
	Entry(nil, "provisioner_scheduling_duration_seconds_sum"),
	Entry(nil, "consistency_errors"),
	Entry(nil, "interruption_actions_performed"),
)

var _ = DescribeTable("what has no successor is named", func(text, want string) {
	got := run(text+"\n", "-f", "-", "--write")
	Expect(got.err).To(HaveOccurred())
	Expect(got.report).To(ContainSubstring(want))
},
	Entry("a label", "nodeSelector: {karpenter.k8s.aws/instance-pods: '8'}", "nodes no longer have the label"),
	Entry("a second role", "settings: {aws: {clusterName: c, assumeRoleARN: a}}", "cannot assume another role"),
	Entry("pod density by a setting", "settings: {aws: {enableENILimitedPodDensity: false}}", "set kubelet.maxPods"),
)

package main

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/metrics"
)

// section takes the metrics that have one of its prefixes, unless an earlier one has.
type section struct {
	title    string
	prefixes []string
}

var sections = []section{
	{"Dovetail's own", []string{"dovetail_"}},
	{"NodeClaims and nodes", []string{"karpenter_nodeclaims_", "karpenter_nodes_"}},
	{"NodePools", []string{"karpenter_nodepools_"}},
	{"Pods and plans", []string{"karpenter_pods_", "karpenter_scheduler_"}},
	{"Disruption", []string{"karpenter_voluntary_", "karpenter_consolidation_"}},
	{"Conditions", []string{"operator_"}},
	{"The cloud", []string{"karpenter_cloudprovider_", "karpenter_interruption_", "karpenter_ec2nodeclasses_", "aws_"}},
	{"The controller", []string{""}},
}

// metricsPage lists the metrics of every package that the provider brings in.
func metricsPage() *page {
	p := newPage("Metrics", strings.ReplaceAll(`[Another page](alerts.md#label-values) gives the label values and the differences from Karpenter.

- † marks those that '--disable-cluster-state-observability' drops.
- '<kind>' is 'node', 'nodeclaim', 'nodepool' or the kind of the class, such as 'ec2nodeclass'. Each such metric has a
  deprecated twin without '<kind>_', which has the labels 'group' and 'kind' in place of '<owners>'.
- '<owners>' is, for nodes and NodeClaims, 'karpenter_sh_nodepool' and the label of the class, such as
  'karpenter_k8s_aws_ec2nodeclass'. Nodes also have 'karpenter_sh_initialized'.
- '<well-known>' is one label for each well-known label of the node, named by the text after its '/': 'nodepool',
  'capacity_type', 'instance_type', 'zone', 'region', 'arch', 'os', and those of the provider, such as 'instance_family'.
- The libraries add 'controller_runtime_*', 'workqueue_*', 'leader_election_*', 'rest_client_*', 'go_*' and 'process_*'.
`, "'", "`"))
	families := metrics.Declared()
	slices.SortFunc(families, func(a, b metrics.Family) int { return strings.Compare(a.Name, b.Name) })
	for _, s := range sections {
		var own []metrics.Family
		own, families = lo.FilterReject(families, func(f metrics.Family, _ int) bool {
			return slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(f.Name, prefix) })
		})
		p.paragraph("## " + s.title)
		p.table([]string{"Name", "Type", "Labels", "Meaning"}, lo.Map(own, func(f metrics.Family, _ int) []string {
			labels := lo.Map(f.Labels, func(label string, _ int) string { return code(label) })
			return []string{code(f.Name) + lo.Ternary(f.Detail, " †", ""), f.Type, strings.Join(labels, ", "), f.Help}
		}))
	}
	return p
}

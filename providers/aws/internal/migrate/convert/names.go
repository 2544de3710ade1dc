package convert

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// candidates matches whatever may be an old name, in full: label keys, also as JSONPath and JSON
// pointers spell them, API versions, metrics and Helm keys.
var candidates = regexp.MustCompile(`[\w-]*karpenter\\?\.(sh|k8s\\?\.aws)(/|~1)[\w-]+(=disrupting)?` +
	`|(\w+:)*\w*karpenter_\w+(:\w+)*` +
	`|` + movedField + `|\b` + oldPolicy + `\b` +
	`|settings\.aws\.\w+|settings:\s+aws:|\b(interruptionQueueName|defaultInstanceProfile|` + settingsMap + `)\b`)

const (
	oldTaint     = "karpenter.sh/disruption"
	newTaint     = "karpenter.sh/disrupted"
	managedBy    = "karpenter.sh/managed-by"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	metricPrefix = "karpenter_"
	oldPolicy    = "WhenUnderutilized"

	doNotConsolidate = "karpenter.sh/do-not-consolidate"
)

var renamedKeys = map[string]string{
	"karpenter.sh/provisioner-name":       "karpenter.sh/nodepool",
	"karpenter.sh/do-not-evict":           doNotDisrupt,
	doNotConsolidate:                      doNotDisrupt,
	"karpenter.sh/provisioner-hash":       "karpenter.sh/nodepool-hash",
	"karpenter.k8s.aws/nodetemplate-hash": "karpenter.k8s.aws/ec2nodeclass-hash",
	oldTaint:                              newTaint,
	oldTaint + "=disrupting":              newTaint,
	managedBy:                             "eks:eks-cluster-name",
}

// renamedMetrics lists the old names of each metric, without the prefix.
var renamedMetrics = invert(map[string][]string{
	"nodeclaims_created_total":                                  {"machines_created", "nodeclaims_created"},
	"nodeclaims_terminated_total":                               {"machines_terminated", "nodeclaims_terminated"},
	"nodeclaims_disrupted_total":                                {"machines_disrupted", "nodeclaims_disrupted"},
	"nodes_created_total":                                       {"nodes_created"},
	"nodes_terminated_total":                                    {"nodes_terminated"},
	"interruption_received_messages_total":                      {"interruption_received_messages"},
	"interruption_deleted_messages_total":                       {"interruption_deleted_messages"},
	"nodepools_limit":                                           {"provisioner_limit", "nodepool_limit"},
	"nodepools_usage":                                           {"provisioner_usage", "nodepool_usage"},
	"nodes_termination_duration_seconds":                        {"nodes_termination_time_seconds"},
	"pods_startup_duration_seconds":                             {"pods_startup_time_seconds"},
	"voluntary_disruption_decisions_total":                      {"deprovisioning_actions_performed", "disruption_actions_performed_total"},
	"voluntary_disruption_decision_evaluation_duration_seconds": {"deprovisioning_evaluation_duration_seconds", "disruption_evaluation_duration_seconds"},
	"voluntary_disruption_eligible_nodes":                       {"deprovisioning_eligible_machines", "disruption_eligible_nodes"},
	"voluntary_disruption_consolidation_timeouts_total":         {"deprovisioning_consolidation_timeouts", "disruption_consolidation_timeouts_total"},
	"voluntary_disruption_queue_failures_total":                 {"disruption_replacement_nodeclaim_failures_total"},
	"nodepools_allowed_disruptions":                             {"disruption_budgets_allowed_disruptions"},
	"scheduler_scheduling_duration_seconds":                     {"provisioner_scheduling_simulation_duration_seconds"},
	"scheduler_queue_depth":                                     {"provisioner_scheduling_queue_depth"},
	"interruption_message_queue_duration_seconds":               {"interruption_message_latency_time_seconds"},
	"cloudprovider_instance_type_offering_price_estimate":       {"cloudprovider_instance_type_price_estimate"},
	"scheduler_ignored_pods_count":                              {"ignored_pod_count"},
	"pods_drained_total":                                        {"pods_pods_drained_total"},
})

var goneMetrics = []string{
	"nodeclaims_launched", "nodeclaims_registered", "nodeclaims_initialized", "nodeclaims_drifted",
	"machines_launched", "machines_registered", "machines_initialized", "machines_drifted",
	"disruption_queue_depth", "disruption_pods_disrupted_total", "disruption_replacement_nodeclaim_initialized_seconds",
	"provisioner_usage_pct", "provisioner_scheduling_duration_seconds", "consistency_errors", "interruption_actions_performed",
	// These start patterns that match old names.
	"machines_", "provisioner_", "deprovisioning_",
}

func invert(olds map[string][]string) map[string]string {
	successors := map[string]string{}
	for name, list := range olds {
		for _, old := range list {
			successors[old] = name
		}
	}
	return successors
}

var (
	oldVersion = regexp.MustCompile(`^karpenter\.(sh/(v1alpha5|v1beta1)|k8s\.aws/(v1alpha1|v1beta1))$`)
	series     = regexp.MustCompile(`_seconds(_bucket|_sum|_count)$`)
	// oldLabel matches a query that selects or groups by the label provisioner.
	oldLabel = regexp.MustCompile(`\bprovisioner\s*(=|!=|!~)|\b(by|on|without|ignoring)\s*\([^)]*\bprovisioner\b`)
	plainKey = strings.NewReplacer(`\`, "", "~1", "/")
)

// successor returns a match's new name, or else why it needs a person, or else neither.
func successor(word string) (name, problem string) {
	key := plainKey.Replace(word)
	if name, ok := renamedKeys[key]; ok {
		if strings.Contains(word, "~1") {
			name = strings.ReplaceAll(name, "/", "~1")
		}
		return lo.Ternary(strings.Contains(word, `\`), strings.ReplaceAll(name, ".", `\.`), name), ""
	}
	// This is how exporters spell a node's label.
	if prefix, ok := strings.CutSuffix(word, "karpenter_sh_provisioner_name"); ok {
		return prefix + "karpenter_sh_nodepool", ""
	}
	if metric, ok := strings.CutPrefix(word, metricPrefix); ok {
		suffix := ""
		if found := series.FindStringSubmatch(metric); found != nil {
			suffix = found[1]
		}
		metric = strings.TrimSuffix(metric, suffix)
		if name, ok := renamedMetrics[metric]; ok {
			return metricPrefix + name + suffix, ""
		}
		return "", lo.Ternary(slices.Contains(goneMetrics, metric), "no metric of v1 has the name "+word, "")
	}
	if setting, ok := strings.CutPrefix(word, "settings.aws."); ok && lo.HasKey(movedSettings, setting) {
		return "settings." + movedSettings[setting].helm, ""
	}
	switch {
	case oldVersion.MatchString(key):
		return "", "this " + word + " manifest or patch must be converted by hand, or rendered and then converted"
	case isMovedField(word):
		return "", "v1 has no field " + word + "; convert this patch by hand"
	case word == oldPolicy:
		return "", "replace " + word + " by hand: it is now WhenEmptyOrUnderutilized, with consolidateAfter: 0s"
	case key == "karpenter.k8s.aws/instance-pods":
		return "", "nodes no longer have the label " + key
	case !strings.Contains(word, "karpenter") || word == settingsMap:
		return "", "the old setting " + strings.Join(strings.Fields(word), " ") + " must be converted by hand"
	}
	return "", ""
}

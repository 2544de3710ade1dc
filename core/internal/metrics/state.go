package metrics

// Placeholders in declarations, for what depends on the provider.
const (
	// AnyKind, in a name, is node, nodeclaim, nodepool or the node class's kind.
	AnyKind = "<kind>"
	// wellKnownLabels stands for a label for each well-known label that a node has.
	wellKnownLabels = "<well-known>"
	// OwnerLabels stands for the labels that name a node's or NodeClaim's pool and class.
	OwnerLabels = "<owners>"
)

var (
	nodeLabels     = []string{"node_name", "phase", "managed", wellKnownLabels}
	resourceLabels = []string{"node_name", "phase", "managed", wellKnownLabels, "resource_type"}
	offeringLabels = []string{"instance_type", "capacity_type", "zone"}
)

// The cluster and its nodes.
var (
	NodeCount    = state("karpenter_cluster_state_node_count", "Nodes, and NodeClaims that have none yet.")
	Synced       = state("karpenter_cluster_state_synced", "1 once the leader has read the whole cluster.")
	UnsyncedTime = state("karpenter_cluster_state_unsynced_time_seconds", "Time for which the leader has been reading the cluster, or 0 once it has.")
	Unopened     = state("dovetail_nodes_unopened", "New nodes that take no pods until the controller opens them: those yet to register, and those held for seating.")
	Utilization  = detail(state("karpenter_cluster_utilization_percent", "Pods' requests as a percentage of nodes' allocatable.", "resource_type"))

	NodeAllocatable = detail(state("karpenter_nodes_allocatable", "What pods can use of a node.", resourceLabels...))
	NodeOverhead    = detail(state("karpenter_nodes_system_overhead", "A node's capacity less its allocatable.", resourceLabels...))
	PodRequests     = detail(state("karpenter_nodes_total_pod_requests", "Requests of a node's pods, daemon pods included.", resourceLabels...))
	PodLimits       = detail(state("karpenter_nodes_total_pod_limits", "Limits of a node's pods, daemon pods included.", resourceLabels...))
	DaemonRequests  = detail(state("karpenter_nodes_total_daemon_requests", "Requests of a node's daemon pods.", resourceLabels...))
	DaemonLimits    = detail(state("karpenter_nodes_total_daemon_limits", "Limits of a node's daemon pods.", resourceLabels...))
	NodeAge         = detail(state("karpenter_nodes_current_lifetime_seconds", "A node's age.", nodeLabels...))
)

// Pools.
var (
	PoolLimit  = detail(state("karpenter_nodepools_limit", "A NodePool's limits.", "nodepool", "resource_type"))
	PoolUsage  = detail(state("karpenter_nodepools_usage", "Capacity of a NodePool's nodes.", "nodepool", "resource_type"))
	PoolCost   = detail(state("karpenter_nodepools_cost_total", "Hourly price of a NodePool's instances and their disks.", "nodepool"))
	CostErrors = Counter("karpenter_nodepools_cost_tracker_errors_total", "Instances that were left out of the cost, as no catalogue had their price.", "nodepool")
	Allowed    = state("karpenter_nodepools_allowed_disruptions", "Nodes that a NodePool's budgets let go at once, before those that are going are subtracted.", "nodepool", "reason")
	Consuming  = state("karpenter_nodepools_nodes_consuming_budgets", "Nodes that count against a NodePool's budgets: those leaving or not ready.", "nodepool", "reason")

	FleetCost     = state("dovetail_fleet_hourly_cost", "Hourly price of the launched instances and their disks.", "nodepool", "capacity_type")
	NamespaceCost = state("dovetail_namespace_hourly_cost",
		"A namespace's part of the bill for the managed nodes, with commitments and its share of idle room. The 99 dearest are named, and the rest are (other).", "namespace")
	FleetBound   = state("dovetail_fleet_hourly_cost_bound", "An hourly price below which no nodes of the NodePool hold its pods, going by their requests alone.", "nodepool")
	FleetGap     = state("dovetail_fleet_bound_gap_ratio", "How far the price of a NodePool's settled nodes is above the bound: 0.1 is 10%.", "nodepool")
	Paused       = state("dovetail_nodepool_paused", "1 while removals are paused in the NodePool or the whole cluster.", "nodepool")
	ExpiryHeld   = state("dovetail_nodepool_expiry_held", "1 while a NodePool's overdue nodes are kept because new nodes are broken or their pods have no place.", "nodepool")
	RollStalled  = state("dovetail_nodepool_roll_stalled", "1 while none of a NodePool's drifted nodes is getting replaced, and neither a pause nor a closed budget is the reason.", "nodepool")
	DriftStopped = state("dovetail_nodepool_drift_stopped", "1 while a NodePool's drifted nodes are kept because their replacements fail.", "nodepool")
)

// Pods.
var (
	PodState = detail(state("karpenter_pods_state", "1 for each pod.",
		"name", "namespace", "owner", "node", "scheduled", "nodepool", "zone", "arch", "capacity_type", "instance_type", "phase", "ready", "managed"))
	PodUnbound          = detail(state("karpenter_pods_unbound_time_seconds", "Age of a pod that is not bound.", "name", "namespace"))
	PodUnstarted        = detail(state("karpenter_pods_unstarted_time_seconds", "Age of a pod that has not been ready yet.", "name", "namespace"))
	PlannedPodUnbound   = detail(state("karpenter_pods_provisioning_unbound_time_seconds", "Time since a plan found a place for a pod that is not bound.", "name", "namespace"))
	PlannedPodUnstarted = detail(state("karpenter_pods_provisioning_unstarted_time_seconds",
		"Time since a plan found a place for a pod that has not been ready yet.", "name", "namespace"))
	PodUndecided = detail(state("karpenter_pods_provisioning_scheduling_undecided_time_seconds",
		"Time for which an unschedulable pod has waited for its first plan.", "name", "namespace"))
)

// What the pools' classes can launch.
var (
	TypeCPU           = state("karpenter_cloudprovider_instance_type_cpu_cores", "CPUs of an instance type.", "instance_type")
	TypeMemory        = state("karpenter_cloudprovider_instance_type_memory_bytes", "Memory that an instance type's kubelet is expected to see.", "instance_type")
	OfferingAvailable = state("karpenter_cloudprovider_instance_type_offering_available", "1 if an offering is in stock for some node class, else 0.", offeringLabels...)
	OfferingPrice     = state("karpenter_cloudprovider_instance_type_offering_price_estimate", "An offering's hourly price, without disks.", offeringLabels...)
)

// Conditions and deletions of objects. The monitor registers the counters and histograms for each kind.
var (
	ConditionCount = detail(state("operator_<kind>_status_condition_count", "1 for each condition of an object.", "namespace", "name", "type", "status", "reason", OwnerLabels))
	ConditionAge   = detail(state("operator_<kind>_status_condition_current_status_seconds",
		"Time since a condition's status last changed.", "namespace", "name", "type", "status", "reason", OwnerLabels))
	ConditionTransitions = detail(declare("counter", "operator_<kind>_status_condition_transitions_total",
		"Changes of a condition's status, by the new one.", []string{"type", "status", "reason", OwnerLabels}))
	ConditionDuration = detail(declare("histogram", "operator_<kind>_status_condition_transition_seconds",
		"Time that a condition spent in a status before it changed.", []string{"type", "status", OwnerLabels}))
	TerminationAge      = detail(state("operator_<kind>_termination_current_time_seconds", "Time since the deletion of an object that is still there.", "namespace", "name", OwnerLabels))
	TerminationDuration = detail(declare("histogram", "operator_<kind>_termination_duration_seconds", "Time from an object's deletion until it has gone.", []string{OwnerLabels}))
)

package metrics

var (
	decisionLabels = []string{"decision", "reason", "consolidation_type"}
	verdictLabels  = []string{"decision", "nodepool", "policy"}
)

// Plans for pending pods.
var (
	SchedulingDuration = Histogram("karpenter_scheduler_scheduling_duration_seconds", "Time that a pass of the planner took.", nil, "controller")
	QueueDepth         = state("karpenter_scheduler_queue_depth", "Pods in the pass that is running, or 0.", "controller", "scheduling_id")
	UnfinishedWork     = state("karpenter_scheduler_unfinished_work_seconds", "Age of the pass that is running, or 0.", "controller", "scheduling_id")
	UnschedulablePods  = state("karpenter_scheduler_unschedulable_pods_count", "Pods for which the last plan found no place.", "controller")
	IgnoredPods        = state("karpenter_scheduler_ignored_pods_count", "Pods that the last plan passed over, as they ask for a node outside every NodePool.")
	PendingByZone      = state("karpenter_scheduler_pending_pods_by_effective_zone_count",
		"Unschedulable pods by the zone that their selectors and bound volumes allow: its name, flexible or none.", "controller", "zone")

	PlannedCost  = Counter("dovetail_planned_hourly_cost_total", "Sum of the hourly prices of the nodes planned for pending pods.")
	PlannedBound = Counter("dovetail_planned_hourly_cost_bound_total", "Sum of the lower bounds of the plans for pending pods: no nodes for the same pods cost less.")
)

// Voluntary disruption.
var (
	Decisions       = Counter("karpenter_voluntary_disruption_decisions_total", "Moves started.", decisionLabels...)
	DecisionsByPool = Counter("karpenter_voluntary_disruption_decisions_by_nodepool_total",
		"Moves started, counted in each NodePool that loses a node.", "decision", "reason", "consolidation_type", "nodepool")
	DecisionFailures = Counter("karpenter_voluntary_disruption_queue_failures_total", "Moves rolled back, other than for a pause or a change of policy.", decisionLabels...)
	Evaluation       = Histogram("karpenter_voluntary_disruption_decision_evaluation_duration_seconds",
		"Time that a look for moves took. One pass weighs every reason, so the series are alike.", nil, "reason", "consolidation_type")
	EligibleNodes = state("karpenter_voluntary_disruption_eligible_nodes", "Nodes that only a budget, room or price could keep, at the last look for moves.", "reason")
	Timeouts      = Counter("karpenter_voluntary_disruption_consolidation_timeouts_total", "Always 0: the planner is bounded by work done, not by time.", "consolidation_type")
	FailedChecks  = Counter("karpenter_voluntary_disruption_failed_validations_total", "Nodes of planned consolidations that no longer held when they were due to start.", "consolidation_type")
	BalancedScore = Histogram("karpenter_consolidation_score",
		"A consolidation's share of its NodePool's price saved, over its share of the disruption. Balanced approves from 0.5.", []float64{0.1, 0.25, 0.33, 0.5, 1, 2, 5, 10}, verdictLabels...)
	BalancedVerdicts = Counter("karpenter_consolidation_moves_total", "Consolidations that the Balanced policy approved or rejected, counted at each look.", verdictLabels...)

	Moves         = Counter("dovetail_moves_total", "Moves that ended, by outcome: removed or rolled_back.", "reason", "outcome")
	Savings       = Counter("dovetail_consolidation_hourly_savings_total", "Sum of the hourly savings of consolidations, as planned, when their nodes are deleted.", "reason")
	MoveEvictions = Histogram("dovetail_move_evictions", "Pods that a move evicts.", []float64{0, 1, 2, 5, 10, 20, 50, 100, 200, 500}, "reason")
	MovesUnderway = state("dovetail_moves_in_progress", "Moves at each step: waiting, surging or draining.", "step")
	OldestMove    = state("dovetail_oldest_move_age_seconds", "Time since the start of the oldest move at each step, or 0.", "step")
	NodesKept     = state("dovetail_nodes_kept", "Nodes that the last look for moves left alone, by why.", "nodepool", "why")
)

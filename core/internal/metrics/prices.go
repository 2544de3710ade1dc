package metrics

// Limits across pools, and commitments.
var (
	ClusterLimit = state("dovetail_cluster_limit", "A limit on the nodes of all NodePools together, in cores, bytes, pieces or, for hourly_cost, the currency of prices.", "resource_type")
	ClusterUsage = state("dovetail_cluster_usage", "What counts against that limit. A NodeClaim that is not launched counts as the most that it may become.", "resource_type")

	CommitmentCost = state("dovetail_commitment_hourly_cost", "What a commitment that is in force is billed an hour, used or not.", "commitment")
	CommitmentUsed = state("dovetail_commitment_used_ratio", "The part of a commitment that the launched nodes use, from 0 to 1.", "commitment")
	FleetCovered   = state("dovetail_fleet_covered_hourly_cost", "The part of dovetail_fleet_hourly_cost that commitments pay for.", "nodepool")

	CommitmentsStale = Gauge("dovetail_commitments_stale", "With --commitments: 1 while the file cannot be used, and its last good version stands.")
)

package main

// event is a row of the page. A test holds the rows against the code that publishes events.
type event struct{ reason, on, kind, meaning string }

const (
	normal, warning, either = "Normal", "Warning", "Either"

	pod, node, claim, pool = "Pod", "Node", "NodeClaim", "NodePool"
	both                   = node + ", " + claim

	quiet = "A repeat is suppressed for 2 minutes, unless another time is given."
)

var eventGroups = []struct {
	title, note string
	events      []event
}{
	{"Launching", quiet, []event{
		{"Nominated", pod, normal, "A plan expects the pod on that claim or node. At most 5 a second are sent in all."},
		{"HoldDenied", claim, warning, "The API server refused the cordon under which a new node's pods are bound, so the node registered without it."},
		{"Seated", pod, normal, "Dovetail bound the pod to a node that was launched for it. At most one a minute, after the first 20."},
		{"FailedScheduling", pod, warning, "No pool can launch a node for the pod; says why, and what would help (5 min)."},
		{"NoCompatibleInstanceTypes", pool, warning, "No offering meets the pool's requirements (1 min)."},
		{"Unreadable", pool + ", " + claim + ", EC2NodeClass", warning, "A field does not fit its type, so the object is set aside; names the field."},
		{"FailedCreate", pool, warning, "The API server did not take a new claim."},
		{"InsufficientCapacityError", claim, warning, "None of the claim's offerings was available, so its pods are planned again."},
		{"NodeClassNotReady", claim, warning, "The claim was given up, as its class cannot launch."},
		{"InstanceTerminatedBeforeRegistration", claim, warning, "The instance ended before its node joined; gives the cloud's reason."},
		{"UnregisteredTaintMissing", claim, warning, "The node joined without the `karpenter.sh/unregistered` taint."},
		{"InitializationTimedOut", both, warning, "The node is removed for not initializing within `--initialization-timeout`."},
		{"FailedConsistencyCheck", claim, warning, "The node has under 90% of the predicted capacity of a requested resource."},
	}},
	{"Disruption", quiet, []event{
		{"DisruptionBlocked", both + ", " + pool, normal, "An annotation, PodDisruptionBudget or pause keeps the node. On a pool, a budget does (1 min)."},
		{"Unconsolidatable", both, normal, "The node's pods have no cheaper place, or the saving is too small (15 min). Repeats of this and of `DisruptionBlocked` on nodes share a limit of 6 a minute."},
		{"ConsolidationCandidate", both, normal, "The node goes if the plan still holds after a short wait."},
		{"ConsolidationApproved", both + ", " + pool, normal, "The Balanced policy accepts the move; gives its score. The pool gets it for a move of several nodes."},
		{"ConsolidationRejected", both, normal, "The plan no longer held after the wait; says why."},
		{"DisruptionLaunching", claim, normal, "The claim is a move's replacement."},
		{"DisruptionWaitingReadiness", claim, normal, "A move waits for this replacement."},
		{"DisruptionTerminating", both, normal, "The node is being removed; gives the cause and the move's ID."},
		{"DisruptionRolledBack", both, either, "The move was called off. It is a warning if the new nodes or pods failed."},
		{"NodeRepairBlocked", node, warning, "The node is due for repair, but too many others are unhealthy or removals are paused (15 min)."},
		{"DriftStopped", pool, warning, "Drifted nodes are kept, because their replacements fail."},
		{"InheritedNodesWaiting", pool, normal, "Nodes taken over from Karpenter wait to be repacked; says what that would save."},
		{"AwaitingSuccessors", node, normal, "A drain waits for more of a workload to be available; says until when."},
		{"ClosedToNewPods", both, normal, "A drifted node is cordoned while it waits for pods to finish."},
		{"ExpiryHeld", pool, warning, "Nodes that are past their expireAfter cannot safely go; says why."},
		{"Surging", pod, normal, "The pod's successor is started before the pod is evicted."},
		{"SurgeSkipped", pod, normal, "The pod cannot have a successor in advance; says why."},
		{"SurgeFailed", pod, warning, "The successor could not be started, or was not ready in time."},
	}},
	{"Termination", quiet, []event{
		{"Evicted", pod, normal, "A drain evicted the pod."},
		{"Disrupted", pod, normal, "The pod was deleted to meet its node's deadline."},
		{"DoNotDisruptUntil", pod, normal, "In a drain: the pod's `do-not-disrupt` duration runs until that time."},
		{"DoNotDisruptGracePeriodElapsed", pod, normal, "In a drain: that duration has run out."},
		{"InvalidDoNotDisruptAnnotation", pod, warning, "In a drain: the annotation is neither `true` nor a duration, and does not hold it up."},
		{"FailedDraining", node, warning, "A pod cannot be evicted yet; names it."},
		{"TerminationGracePeriodExpiring", both, warning, "Gives the time by which all pods will be deleted."},
		{"AwaitingVolumeDetachment", node, normal, "The instance ends once these volumes are detached."},
		{"AwaitingLoadBalancers", node, normal, "The instance ends once the wait for load balancers is over."},
		{"InvalidLoadBalancerWait", node, warning, "The annotation that sets that wait is not a duration."},
		{"Finalized", both + ", " + pool, normal, "A finalizer was removed."},
	}},
	{"AWS", "Each is sent when its cause is seen. A repeat of an interruption is suppressed for 2 minutes.", []event{
		{"SpotInterrupted", both, warning, "EC2 takes the spot instance back in two minutes."},
		{"SpotRebalanceRecommendation", both, normal, "The spot instance is at a raised risk of interruption."},
		{"CapacityReservationInstanceInterrupted", both, warning, "The owner of the reservation is taking it back."},
		{"InstanceStopping", both, warning, "The instance is being stopped."},
		{"InstanceTerminating", both, warning, "Something else is terminating the instance."},
		{"InstanceUnhealthy", both, warning, "EC2 has scheduled maintenance of the instance."},
		{"InstanceStatusCheckFailed", both, warning, "The instance has been failing EC2's status checks."},
		{"NodeRepairBlocked", both, warning, "It stays all the same, since too many others fail them too or removals are paused."},
		{"TerminatingOnInterruption", both, warning, "The node is drained and replaced, for one of the warnings above."},
		{"CapacityBlockExpiring", claim, warning, "The node is drained, since its capacity block is about to end."},
		{"VCPULimitExceeded", claim, warning, "The account's on-demand quota refused a launch."},
		{"SpotQuotaExceeded", claim, warning, "The account's spot quota refused a launch."},
		{"FleetQuotaExceeded", claim, warning, "The account has too many fleets."},
		{"SpotSLRCreationFailed", claim, warning, "The account lacks the service-linked role for spot."},
		{"WaitingOnNodeClaimTermination", "EC2NodeClass", normal, "A deleted class waits for its claims to go."},
	}},
}

package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/cache"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

const hour, day = 3600, 24 * 3600

var disruptionLabels = []string{"reason", "nodepool", "capacity_type", "consolidation_policy", "termination_mode"}

// NodeClaims and nodes, as they come and go.
var (
	ClaimsCreated = Counter("karpenter_nodeclaims_created_total",
		"NodeClaims created. The reason is provisioned, or that of the move which needed a replacement.", "reason", "nodepool", "min_values_relaxed")
	ClaimsTerminated = Counter("karpenter_nodeclaims_terminated_total", "NodeClaims that have gone.", "nodepool", "capacity_type", "zone")
	ClaimsDisrupted  = Counter("karpenter_nodeclaims_disrupted_total", "NodeClaims that the controller deleted, by why.", disruptionLabels...)
	ClaimsRepaired   = Counter("karpenter_nodeclaims_unhealthy_disrupted_total",
		"NodeClaims that node repair deleted, by the condition at fault.", "condition", "nodepool", "capacity_type", "image_id")
	ClaimTermination = Histogram("karpenter_nodeclaims_termination_duration_seconds",
		"Time from a NodeClaim's deletion until it has gone.", prometheus.ExponentialBuckets(1, 2, 12), "nodepool")
	InstanceTermination = Histogram("karpenter_nodeclaims_instance_termination_duration_seconds",
		"Time from asking the cloud to end an instance until its NodeClaim has gone.", prometheus.ExponentialBuckets(1, 2, 11), "nodepool")

	NodesCreated    = Counter("karpenter_nodes_created_total", "Nodes that registered.", "nodepool", "zone")
	NodesTerminated = Counter("karpenter_nodes_terminated_total", "Managed nodes that have gone.", "nodepool", "zone")
	NodesDrained    = Counter("karpenter_nodes_drained_total", "Drains that finished.", "nodepool")
	NodeTermination = summary("karpenter_nodes_termination_duration_seconds", "Time from a Node's deletion until it has gone.", "nodepool")
	NodeLifetime    = Histogram("karpenter_nodes_lifetime_duration_seconds", "Age of nodes when they went.",
		[]float64{hour / 4, hour / 2, hour, 2 * hour, 4 * hour, 8 * hour, 12 * hour, day, 2 * day, 3 * day, 5 * day, 10 * day, 15 * day, 20 * day, 30 * day}, "nodepool")
)

// Pods, as they start and are evicted.
var (
	PodStartup      = detail(summary("karpenter_pods_startup_duration_seconds", "Time from a pod's creation until it is first ready."))
	PodBound        = detail(Histogram("karpenter_pods_bound_duration_seconds", "Time from a pod's creation until it is bound.", nil))
	PlannedPodBound = detail(Histogram("karpenter_pods_provisioning_bound_duration_seconds",
		"Time from the first plan that found a pod a place until it is bound.", nil))
	PlannedPodStartup = detail(Histogram("karpenter_pods_provisioning_startup_duration_seconds",
		"Time from the first plan that found a pod a place until it is ready.", nil))
	PodDecision = Histogram("karpenter_pods_scheduling_decision_duration_seconds",
		"Time from seeing that a pod is unschedulable until a plan gives it a place or a reason.", nil)
	PodsDisrupted    = Counter("karpenter_pods_disruption_initiated_total", "Pods that needed another node when the controller deleted their NodeClaim.", disruptionLabels...)
	EvictionRequests = Counter("karpenter_pods_eviction_requests_total", "Calls of the Eviction API, by HTTP status. 429 is a PodDisruptionBudget's refusal.", "code")
	PodsDrained      = Counter("karpenter_pods_drained_total", "Pods that a drain evicted or deleted.", "reason")
)

// Intent is why the controller deletes a NodeClaim.
type Intent struct {
	Reason string
	// Condition is the node condition that a repair is for.
	Condition string
}

// intentLife outlasts a deletion's way to the API server and back through the watch.
const intentLife = 2 * time.Minute

var intents = cache.NewExpiring()

// Disrupting notes why the NodeClaim is about to be deleted. It is counted when the deletion is seen,
// so once however often it is tried. Moves need no note, since their NodeClaims carry a record.
func Disrupting(claim *v1.NodeClaim, reason string) {
	intents.Set(claim.UID, Intent{Reason: reason}, intentLife)
}

// Repairing is Disrupting for a node that has had a bad condition of that type for too long.
func Repairing(claim *v1.NodeClaim, condition string) {
	intents.Set(claim.UID, Intent{Reason: "unhealthy", Condition: condition}, intentLife)
}

// IntentFor returns the last note about the NodeClaim, or the zero value.
func IntentFor(claim *v1.NodeClaim) Intent {
	noted, _ := intents.Get(claim.UID)
	intent, _ := noted.(Intent)
	return intent
}

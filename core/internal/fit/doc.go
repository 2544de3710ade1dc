// Package fit answers whether a pod fits on a node, as kube-scheduler's filters would. The node may
// exist, or be one that a NodePool could launch. The package is pure.
//
// [State.Admit] is the one place that answers. Each filter has a file:
//
//	NodeAffinity                   nodeaffinity.go
//	TaintToleration                taints.go
//	NodeResourcesFit               admit.go (RoomFor), and daemons.go for what daemon pods take
//	PodTopologySpread              spread.go (allowedBySpread checks the skew)
//	InterPodAffinity               podaffinity.go
//	NodePorts                      hostports.go
//	VolumeBinding and the like     volumes.go
//	NodeVolumeLimits               attachments.go
//	DynamicResources               devices.go
//
// A planner:
//
//  1. calls [Compile] for a snapshot and the pods to place, which gives a [Problem];
//  2. calls [NewState] for the nodes with the pods that they have, and [State.Fork] to try things out;
//  3. asks [State.Admit] how many pods a node takes, and only then records them with [State.Place].
//
// A Problem and its States belong to one goroutine. Package podcheck serves a caller that has one pod at a time.
//
// Terms:
//
//   - A group is pods that can take each other's place: one or more of the model's pod groups.
//   - A node set is the existing nodes and the offerings that meet some demands on labels and taints.
//   - A domain is one value of a topology key, such as a zone. A counter counts some pods in each domain.
//   - A rule is a condition on one counter. Spreads, pod affinity, anti-affinity, host ports and
//     shared volumes are all rules.
//   - A preference is a soft constraint, stated as a hard one that may be given up.
//   - A fallback tier is the offerings to try together: those of one pool weight that meet one term
//     of a group's node affinity.
//   - A scope is the pools and nodes that may take pods. A promised domain has no node yet, but is
//     counted by a spread because the plan could buy one there.
//   - A regional node is in a zone that the cloud does not name: see regional.go.
//   - A node index is a node's place in State.Nodes: the existing nodes first, then the new ones.
package fit

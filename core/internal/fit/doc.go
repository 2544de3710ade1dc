// Package fit answers whether a pod fits on a node, as kube-scheduler's filters would. The node may
// exist, or be one that a NodePool could launch. The package is pure.
//
// A caller:
//
//  1. calls [Compile] for a snapshot and the pods to place, which gives a [Problem];
//  2. calls [NewState] for the nodes with the pods that they have, and [State.Fork] to try things out;
//  3. asks [State.Admit] how many pods a node takes, and only then records them with [State.Place].
//
// A Problem and its States belong to one goroutine.
//
// Terms:
//
//   - A pod group is pods that can take each other's place.
//   - A node set is the existing nodes and the offerings that meet some demands on labels and taints.
//   - A counter counts some pods in each domain of a topology key. A rule is a condition on one
//     counter. Spreads, pod affinity, anti-affinity, host ports and shared volumes are all rules.
//   - A preference is a soft constraint, stated as a hard one that may be given up.
//   - A node index is a node's place in State.Nodes: the existing nodes first, then the new ones.
package fit

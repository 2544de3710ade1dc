// Package binding binds pending pods to the nodes that were bought for them, and keeps those nodes
// from kube-scheduler until then. The package is pure. designs/seating.md gives the reasons.
//
// Terms:
//
//   - A seat is a place on a node for a pod of one kind, recorded on the NodeClaim by the plan that bought it.
//   - A hold is our cordon on a new node, so that kube-scheduler gives its seats to no other pod. The
//     node is marked with the hold's deadline. To release the node is to end its hold.
//   - A standby pod is one of a move's that has no seat, and may take any room on the move's new nodes.
//   - The bind order is the order in which the plan placed the pods. A lane is bindings that must be
//     made in that order.
//
// The caller keeps one [Holder], and:
//
//  1. calls [Hold] on each node that the holder Wants, in the write that registers the node;
//  2. while any node is [Marked], makes a pass at each change and at least once a second: it calls
//     [Holder.Begin], makes the bindings, calls [Holder.End], and writes the nodes that this returns.
//
// [Seat] chooses the bindings of a pass, and hold.ofUse is the rule for when a hold ends.
package binding

// Package binding chooses the pending pods to bind to nodes that were bought for them. The package is pure.
//
// A seat is a place on a node for a pod of one kind, recorded on the NodeClaim by the plan that bought
// it. A held node is cordoned, so that kube-scheduler gives its seats to no other pod. The bind order is
// the order in which the plan placed the pods. A lane is bindings that must be made in that order.
//
// The caller makes the bindings that [Seat] returns, and ends a hold when the node waits for nothing.
package binding

// Package disruption decides which nodes to take away. Package lifecycle has the rules for what
// protects their pods, and for draining them.
//
// Terms:
//
//   - A move removes some nodes, once it has added others. Its [Cause] says why.
//   - A [Stay] is the reason why a node is in no move.
//   - A pass is one run of [Plan]. A candidate is a node that only budgets, room and price may keep.
//   - A stale node is drifted, outgrown or expired, and is replaced at any price. A roll is the
//     replacement of a pool's drifted and expired nodes.
//   - Disturbance counts the pods of a node, weighted by priority and deletion cost. Harm is what
//     their eviction destroys beyond that: a Job's work, or the only replica of a workload.
//   - A closed node is cordoned while it waits, drifted, for pods to finish.
//
// The caller:
//
//  1. asks [Plan] for moves, with an [Input.Cursor] that it counts up;
//  2. asks [Recheck], on a fresh snapshot, just before it starts them;
//  3. taints a move's nodes, launches the replacements, and lists it in [Input.Underway];
//  4. deletes the old NodeClaims only if [Confirm] agrees.
//
// The package is pure: it has no client, clock, logger or I/O.
package disruption

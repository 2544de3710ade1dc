// Package move carries out what the disruption planner decides. It is pure: it has no client, clock or
// logger, and works through the interfaces in config.go, which the controller and the simulator implement.
//
// A move removes some old nodes once its replacements, if it has any, are ready. Its [Record] is on each
// of its NodeClaims, so any leader can finish it or roll it back. In its handover it evicts the pods
// that no PodDisruptionBudget paces, while it can still turn back. A roll is the replacement of a
// pool's drifted or expired nodes, move by move; it is proven once moved pods are ready on new nodes.
//
// [Next] says what a move does now, and next.go has every reason for which one is rolled back. A [Driver]
// does what Next says, and starts new moves. Its caller must, from one goroutine:
//
//  1. call [Driver.Advance] about once a second;
//  2. call [Driver.Plan] after each Advance that ticked;
//
// and call [Driver.Changed], from any goroutine, when an object changes.
package move

// Package lifecycle holds the rules for the end of a node's life: when it has drifted, expired or
// failed, what protects its pods, and how they are taken off it without taking their workloads
// down. Package disruption chooses the nodes that moves remove, and goes by these rules.
//
// Terms:
//
//   - A pod serves if it is a ready replica of a workload that runs until it is stopped.
//   - It is a pod's turn when its workload can spare it. See [Standing.TurnOf].
//   - An excused replica is one that no wait would bring back, so that no drain waits for it.
//   - To surge a pod is to release it from its ReplicaSet, so that its successor starts first.
//   - A pinned pod is one that a drain cannot be expected to move.
//   - A handover is what a move evicts before it deletes its nodes, and a drain what is evicted after.
//   - An inherited NodeClaim was made by another controller.
//
// To evict, the caller:
//
//  1. keeps one [Memory] for all moves and drains, and makes a [Pacer] with it for each look;
//  2. asks [Pacer.Drain] or [Pacing.HandOver] what to do with each pod;
//  3. passes the pods that are to go in turn through [Pacer.Choose], and evicts only those chosen;
//  4. calls [Memory.Assume] before any other eviction, and [Memory.Forget] after a refusal.
//
// The package is pure: it has no client, clock, logger or I/O.
package lifecycle

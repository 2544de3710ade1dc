// Package whatif answers what would have to be bought if some nodes went. The package is pure.
//
// The caller makes a [Cluster] with [New], asks with [Cluster.Try], and calls [Cluster.Commit] for each
// trial that it will act on, so that later trials do not count on the same room.
//
// Terms:
//
//   - A [Trial] is the answer to one [Question]. It passes only if every rehearsal does.
//   - A rehearsal places the evicted pods as kube-scheduler would, in one of the orders in which they may reach it.
//   - A replacement is a node that a trial buys. It is held, and a seat is the room kept on it for a pod.
//   - Pods are in flight from the Commit of their trial until [Cluster.Settle] fixes their places.
package whatif

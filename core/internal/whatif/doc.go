// Package whatif answers what would have to be bought if some nodes went. The package is pure.
//
// A [Trial] is the answer to one [Question]. A rehearsal places the evicted pods as kube-scheduler
// would, in one of the orders in which they may reach it. A trial passes only if every rehearsal does.
//
// The caller makes a [Cluster] with [New], asks with [Cluster.Try], and calls [Cluster.Commit] for each
// trial that it will act on, so that later trials do not count on the same room.
package whatif

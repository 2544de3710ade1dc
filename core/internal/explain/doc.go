// Package explain says why a pod has no place, as a [Code] and in words. The package is pure.
//
// A demand is one thing that rules offerings out: a pool's requirement, a pod's node selector, a
// request, a limit. They are put to a pool's whole catalogue one at a time, and the one that removes
// the last offering is the reason. A [Verdict] is the result for one pool.
package explain

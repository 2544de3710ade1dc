// Package provision decides where pending pods go and which nodes to buy for them.
//
// The package is pure: a snapshot goes in, and decisions with their reasons come out.
// Equal inputs give equal results on any number of threads, and a context only cancels.
//
// Each try of the search has three steps. A draft settles all that depends on the order of placement,
// such as the zone of each pod of a spread. The packer chooses nodes for the draft. A replay puts
// the result to [fit.State.Admit], and only what it admits counts. The result is an [Outcome], and
// the best outcome becomes the [Plan].
package provision

// Package provision decides where pending pods go and which nodes to buy for them.
//
// The package is pure: a snapshot goes in, and decisions with their reasons come out.
// Equal inputs give equal results on any number of threads, and a context only cancels.
//
// The caller asks [Provision] for a [Plan], and creates a NodeClaim for each of its Nodes. Later
// snapshots must show those, or their pods are planned for again.
//
// Each attempt of the search has three steps:
//
//  1. A draft settles all that depends on the order of placement, such as the zone of each pod of a spread.
//  2. The packer chooses nodes for the draft.
//  3. A check puts the result to [fit.State.Admit], and only what it admits counts.
//
// The result is an [Outcome]. Of those that place the most pods, the one with the best [Score] is the plan.
//
// Terms, beside those of package fit:
//
//   - A strategy is the settings of one attempt. A relaxed one gives up what is only preferred.
//   - A bundle is pods that affinity on the hostname ties to one node, and mostly a single pod.
//   - A batch is a number of equal bundles that need new nodes in some domains.
//   - A domain set is one domain on each topology key that matters to a pod: say zone a, on spot.
//   - A launch option is an offering, with the alternative instance types that its NodeClaim must list.
//   - A fallback tier is the offerings to try for a pod before the next tier's: see [fit.Problem.FallbackTiers].
package provision

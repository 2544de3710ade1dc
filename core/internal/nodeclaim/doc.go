// Package nodeclaim turns a node that a plan wants into a NodeClaim, and a NodeClaim into the
// offerings to launch it as. The package is pure.
//
// A plan chooses one offering for a node. [Describe] widens that to every instance type, zone and
// capacity type that would serve its pods as well, so that the launch outlasts a shortage.
// [Planned.Claim] gives the object to create, and [Choices] reads it back at launch.
//
// A node's load is the pods planned for it, by group. Its allowance is what it may draw on limits.
package nodeclaim

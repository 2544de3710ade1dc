// Package view is what every planner's caller goes by: the controller, the commands, the library
// and the simulator.
//
//   - [Settings] are the operator's choices. Package cmdline has their flags.
//   - [Load] turns objects into a snapshot. A controller keeps a [model.State] current instead.
//   - [Demand] gives the pods that need a node.
//   - [DisruptionInput] gives what the disruption planner goes by.
//
// The package is pure: it has no client, clock, logger or I/O.
package view

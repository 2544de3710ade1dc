package cloudprovider

import (
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// Survey is what the report command needs to know of a cloud to judge nodes that something else
// launched, and to ask "what if?". Every field is optional.
type Survey struct {
	// Identify reads the cloud's own labels: the group that a node belongs to, and how it was
	// bought. Either may be "".
	Identify func(node *corev1.Node) (group, capacityType string)
	// ClassFor returns a class whose catalogue lists the nodes' types in their zones. They all
	// run one operating system. Without it, the default class is used.
	ClassFor func(nodes []*corev1.Node) NodeClass
	// Peers returns the requirements that keep a pool to types which can stand in for those in
	// use. The report adds those on architecture, zone and capacity type.
	Peers func(inUse []*InstanceType) []v1.Requirement
	// Changes are tried one at a time.
	Changes []Change
}

// Change is something more that every pool could be allowed to launch.
type Change struct {
	// Name identifies the change in JSON, such as "arm".
	Name string
	// Title is a few words, such as "Allow ARM".
	Title string
	// Assumption says in a sentence or two what must be true for the saving to be real.
	Assumption string
	// Types picks, from a catalogue, the types to add to those that a pool allows. It may be nil.
	Types func(allowed, all []*InstanceType) []*InstanceType
	// CapacityType, if set, is allowed as well.
	CapacityType string
}

package scheduler

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// daemon is a DaemonSet, with the nodes that run it.
type daemon struct {
	*model.Daemon
	scope *scope
	size  []int64
	feeds []*counter
}

// daemonSet is the daemons that one kind of node runs. Offerings with the same share one.
type daemonSet struct {
	daemons   []*daemon
	requested model.Resources
}

func (p *problem) addDaemons() {
	for _, source := range p.snap.Daemons {
		if class := source.Class; !class.ClaimsDevices {
			p.daemons = append(p.daemons, &daemon{
				Daemon: source, size: p.dims.vector(class.Requests),
				scope: p.scopes.and(p.selected(class), p.scopes.tolerating(class.Tolerations, repelling...)),
			})
		}
	}
	empty := &daemonSet{requested: model.Resources{}}
	p.overheads = slices.Repeat([]*daemonSet{empty}, len(p.stock.offerings))
	for _, d := range p.daemons {
		larger := map[*daemonSet]*daemonSet{}
		for i := range d.scope.offerings.EachSet() {
			before := p.overheads[i]
			if larger[before] == nil {
				set := &daemonSet{daemons: append(slices.Clip(before.daemons), d), requested: model.Resources{}}
				set.requested.Add(before.requested, 1)
				set.requested.Add(d.Class.Requests, 1)
				larger[before] = set
			}
			p.overheads[i] = larger[before]
		}
	}
}

// daemonsOn returns the daemon pods that a node of the offering runs.
func (p *problem) daemonsOn(o *offering) *daemonSet { return p.overheads[o.index] }

// measureRooms gives each offering what its daemons leave of its allocatable resources.
func (p *problem) measureRooms() {
	type key struct {
		typ     *cloudprovider.InstanceType
		daemons *daemonSet
	}
	rooms := map[key][]int64{}
	for _, o := range p.stock.offerings {
		k := key{o.typ, p.daemonsOn(o)}
		if rooms[k] == nil {
			rooms[k] = p.roomOf(o)
		}
		o.room = rooms[k]
	}
	p.stock.usable = p.stock.where(func(o *offering) bool { return !o.Unavailable && slices.Min(o.room) >= 0 })
}

func (p *problem) roomOf(o *offering) []int64 {
	room := make([]int64, len(p.dims))
	for d, name := range p.dims {
		quantity, offered := o.typ.Allocatable[name]
		switch {
		case p.attachLimits[d] != nil:
			room[d] = p.attachLimits[d](o.typ.Name)
		case offered || !isExtended(name):
			room[d] = model.Amount(name, quantity) - p.daemonsOn(o).requested[name]
		}
		// A daemon that wants a device the type lacks stays pending, and must not rule the type out.
	}
	return room
}

func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// absentDaemons returns the daemons that match the existing node and have no pod on it yet.
func (p *problem) absentDaemons(index int) []*daemon {
	var absent []*daemon
	for _, d := range p.daemons {
		if d.scope.nodes.Test(uint(index)) && !slices.Contains(p.nodes[index].Daemons, d.Owner) {
			absent = append(absent, d)
		}
	}
	return absent
}

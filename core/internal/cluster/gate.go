package cluster

import (
	linked "container/list"
	"context"
	"sync"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

const (
	// gateWidth keeps the API server busy, and its own queues, which know no order, short.
	gateWidth = 64
	// leastShare is how many writes of each urgency may always be under way, so that none starves.
	leastShare = 4
)

// urgency orders the writes of claims, which are most of the API server's work in a large launch.
type urgency int

const (
	// creating comes first, so that a plan's claims reach the provider together and share its calls.
	creating urgency = iota
	// launching is a write that an instance waits for. The rest can be made while it boots.
	launching
	// following takes a launched claim further. It comes before noting so that the first nodes to
	// join get their pods without waiting for every other claim to learn of its instance.
	following
	noting
	urgencies
)

func urgencyOf(claim *v1.NodeClaim) urgency {
	switch {
	case claim.Status.ProviderID != "":
		return following
	case claim.Annotations[model.AnnotationLaunch] != "":
		return noting
	}
	return launching
}

// gate lets writes through in order of urgency, and then of arrival.
type gate struct {
	mu      sync.Mutex
	passing [urgencies]int
	waiting [urgencies]linked.List // of channels, each closed to let its write through
}

// send makes a request about the object. Only claims queue: a new node's other writes each follow one of theirs.
func (g *gate) send(ctx context.Context, object client.Object, request func() error) error {
	if claim, ok := object.(*v1.NodeClaim); ok {
		return g.pass(ctx, urgencyOf(claim), request)
	}
	return request()
}

// pass calls send when its turn comes, unless ctx ends first.
func (g *gate) pass(ctx context.Context, u urgency, send func() error) error {
	turn := make(chan struct{})
	g.mu.Lock()
	place := g.waiting[u].PushBack(turn)
	g.admit()
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		select {
		case <-turn:
			g.passing[u]--
			g.admit()
		default:
			g.waiting[u].Remove(place)
		}
	}()
	select {
	case <-turn:
		return send()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// admit needs g.mu.
func (g *gate) admit() {
	for u := range urgencies {
		for queue := &g.waiting[u]; queue.Len() > 0 && (g.passing[u] < leastShare || lo.Sum(g.passing[:]) < gateWidth); g.passing[u]++ {
			close(queue.Remove(queue.Front()).(chan struct{}))
		}
	}
}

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
	// maxWrites keeps the API server busy, and its own queues, which know no order, short.
	maxWrites = 64
	// minWritesEach is how many writes of each urgency may always be under way, so that none starves.
	minWritesEach = 4
)

// urgency orders the writes of NodeClaims, which are most of the API server's work in a large launch.
type urgency int

const (
	// creating comes first, so that a plan's NodeClaims reach the provider together and share its calls.
	creating urgency = iota
	// launching is a write that an instance waits for. The rest can be made while it boots.
	launching
	// following takes a launched NodeClaim further. It comes before noting so that the first nodes to
	// join get their pods without waiting for every other NodeClaim to learn of its instance.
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

// writeQueue lets writes through in order of urgency, and then of arrival.
type writeQueue struct {
	mu       sync.Mutex
	inFlight [urgencies]int
	waiting  [urgencies]linked.List // of channels, each closed to let its write through
}

// send makes a request about the object. Only NodeClaims queue: a new node's other writes each follow one of theirs.
func (q *writeQueue) send(ctx context.Context, object client.Object, request func() error) error {
	if claim, ok := object.(*v1.NodeClaim); ok {
		return q.pass(ctx, urgencyOf(claim), request)
	}
	return request()
}

// pass calls send when its turn comes, unless ctx ends first.
func (q *writeQueue) pass(ctx context.Context, u urgency, send func() error) error {
	turn := make(chan struct{})
	q.mu.Lock()
	place := q.waiting[u].PushBack(turn)
	q.admit()
	q.mu.Unlock()
	defer func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		select {
		case <-turn:
			q.inFlight[u]--
			q.admit()
		default:
			q.waiting[u].Remove(place)
		}
	}()
	select {
	case <-turn:
		return send()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// admit needs q.mu.
func (q *writeQueue) admit() {
	for u := range urgencies {
		for queue := &q.waiting[u]; queue.Len() > 0 && (q.inFlight[u] < minWritesEach || lo.Sum(q.inFlight[:]) < maxWrites); q.inFlight[u]++ {
			close(queue.Remove(queue.Front()).(chan struct{}))
		}
	}
}

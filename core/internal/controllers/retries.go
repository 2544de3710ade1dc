package controllers

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Retries space out the calls about one thing, however often events wake its controller.
type Retries struct {
	gaps  wait.Backoff
	tries *cache.Expiring
}

type try struct {
	next time.Time
	gaps wait.Backoff
}

// NewRetries returns retries whose gaps double from first to longest.
func NewRetries(first, longest time.Duration) *Retries {
	return &Retries{gaps: wait.Backoff{Duration: first, Factor: 2, Steps: math.MaxInt, Cap: longest}, tries: cache.NewExpiring()}
}

func (p *Retries) last(key string) try {
	if stored, found := p.tries.Get(key); found {
		return stored.(try)
	}
	return try{gaps: p.gaps}
}

// Left returns how long until the next call is due, or 0.
func (p *Retries) Left(key string) time.Duration { return max(time.Until(p.last(key).next), 0) }

// Tried notes a call and returns the gap until the next. A key that is left alone for a minute starts again.
func (p *Retries) Tried(key string) time.Duration {
	gaps := p.last(key).gaps
	gap := gaps.Step()
	p.tries.Set(key, try{time.Now().Add(gap), gaps}, p.gaps.Cap+time.Minute)
	return gap
}

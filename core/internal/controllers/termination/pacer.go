package termination

import (
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// pacer spaces out the calls about one thing, however often events wake its controller.
type pacer struct {
	first, longest time.Duration
	tries          *cache.Expiring
}

type try struct {
	at  time.Time
	gap time.Duration
}

func newPacer(first, longest time.Duration) *pacer {
	return &pacer{first: first, longest: longest, tries: cache.NewExpiring()}
}

func (p *pacer) last(key string) try {
	stored, _ := p.tries.Get(key)
	last, _ := stored.(try)
	return last
}

// left returns how long until the next call is due, or 0.
func (p *pacer) left(key string) time.Duration {
	last := p.last(key)
	return max(time.Until(last.at.Add(last.gap)), 0)
}

// tried notes a call and returns the gap until the next, which doubles each time.
func (p *pacer) tried(key string) time.Duration {
	gap := min(max(2*p.last(key).gap, p.first), p.longest)
	p.tries.Set(key, try{time.Now(), gap}, p.longest+time.Minute)
	return gap
}

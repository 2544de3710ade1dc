package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	upgradeSettles = 5 * time.Minute
	// downgradeSettles is longer, since an old API server that has yet to go is the likelier cause.
	downgradeSettles = 30 * time.Minute
)

// SteadyVersion hides the changes of version that do not last. Old and new API servers answer
// side by side during an upgrade, and each change would drift every node that follows an alias.
// It is safe for concurrent use. A restart believes its first reading.
type SteadyVersion struct {
	Read  func(context.Context) (string, error)
	Clock clock.PassiveClock

	mu      sync.Mutex
	settled string
	// latest is what every reading has said from since on.
	latest string
	since  time.Time
}

// Get reads the version, and returns the last that has settled.
func (s *SteadyVersion) Get(ctx context.Context) (string, error) {
	text, err := s.Read(ctx)
	if err != nil {
		return "", err
	}
	read, err := version.ParseGeneric(text)
	if err != nil {
		return "", fmt.Errorf("reading the Kubernetes version: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if text != s.latest {
		s.latest, s.since = text, s.Clock.Now()
	}
	if s.settled == "" || s.settled == text {
		s.settled = text
		return text, nil
	}
	wait := upgradeSettles
	if read.LessThan(version.MustParseGeneric(s.settled)) {
		wait = downgradeSettles
	}
	if s.Clock.Since(s.since) >= wait {
		log.FromContext(ctx).Info("Images now follow another Kubernetes version", "from", s.settled, "to", text)
		s.settled = text
	}
	return s.settled, nil
}

package cluster

import (
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/cordon"
)

// Shielded is Snapshot.Nominated.
func (c *Cluster) Shielded(claim string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return time.Now().Before(c.state.NominatedUntil(claim))
}

// CordonedByOthers is cordon.ByOthers.
var CordonedByOthers = cordon.ByOthers

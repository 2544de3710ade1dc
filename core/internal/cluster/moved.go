package cluster

import (
	"time"
)

// Shielded is Snapshot.Nominated.
func (c *Cluster) Shielded(claim string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return time.Now().Before(c.state.NominatedUntil(claim))
}

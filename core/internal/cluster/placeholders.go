package cluster

import "github.com/dovetail-autoscaler/dovetail/core/internal/model"

// SetPlaceholders replaces the placeholders that snapshots show.
func (c *Cluster) SetPlaceholders(pods []*model.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.SetPlaceholders(pods)
}

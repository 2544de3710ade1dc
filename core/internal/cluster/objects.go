package cluster

import "sigs.k8s.io/controller-runtime/pkg/client"

// Objects returns every pod, node, claim, pool and class, in no order.
func (c *Cluster) Objects() []client.Object {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var all []client.Object
	for _, objects := range c.objects {
		for _, object := range objects {
			if object.GetUID() != "" {
				all = append(all, object)
			}
		}
	}
	return all
}

// Synced reports whether WaitForSync would return at once.
func (c *Cluster) Synced() bool {
	select {
	case <-c.synced:
		return true
	default:
		return false
	}
}

package disruption

import "github.com/dovetail-autoscaler/dovetail/core/internal/model"

// Slack is how much dearer than this node, at this price, another with the same pods can be
// without consolidation finding it worth replacing.
func Slack(node *model.Node, price, evictionCost float64) float64 {
	return overlap*price + evictionCost*disturbance(node, leastPodCost)
}

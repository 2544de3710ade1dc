// Package disruption decides which nodes to take away.
package disruption

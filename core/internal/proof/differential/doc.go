// Package differential has the real kube-scheduler judge the plans for generated clusters.
// It holds only tests.
package differential

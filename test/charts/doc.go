// Package charts tests the Helm charts: what they render, and what Helm does to their CRDs.
package charts

// Package soak_test runs the controller on the local cluster under seeded faults, while an
// observer checks its promises. designs/testing.md describes it.
package soak_test

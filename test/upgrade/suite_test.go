// Package upgrade_test upgrades a busy cluster from the last release to this checkout. It has a
// cluster of its own, since it begins with that release's charts and binary.
//
// Annotations, JSON fields and metrics are spelt out here and not imported, so that renaming one
// in the product fails the test.
package upgrade_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestUpgrade(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Upgrade")
}

package outgrown_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestOutgrown(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Outgrown")
}

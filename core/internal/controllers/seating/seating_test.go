package seating

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestSeating(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Seating")
}

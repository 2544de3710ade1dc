package nodeclaim_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestNodeclaim(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Nodeclaim")
}

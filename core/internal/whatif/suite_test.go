package whatif_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestWhatIf(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "What if")
}

package repair

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

func TestRepair(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Repair")
}

var _ = It("A pool's repairs wait for 5 minutes after too many of its nodes were last unhealthy", func() {
	began, waits := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), outages{}
	goes := func(pool, blocked string, after time.Duration) bool {
		return waits.over(lifecycle.Repair{Node: &model.Node{Pool: pool}, Blocked: blocked}, began.Add(after))
	}
	Expect(goes("general", "", 0)).To(BeTrue())
	Expect(goes("general", "too many", 0)).To(BeFalse())
	Expect(goes("general", "too many", 10*time.Minute)).To(BeFalse())
	Expect(goes("general", "", 15*time.Minute-time.Second)).To(BeFalse())
	Expect(goes("batch", "", 11*time.Minute)).To(BeTrue())
	Expect(goes("general", "", 15*time.Minute)).To(BeTrue())
})

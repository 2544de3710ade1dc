package scaleup

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestScaleup(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Scaleup")
}

type call struct {
	method func(*batch, time.Time)
	millis int
}

var trigger, nudge, hurry = (*batch).trigger, (*batch).nudge, (*batch).hurry

var _ = DescribeTable("A batch that idles for 1 s and lasts 2 s at most",
	func(closesMillis int, calls ...call) {
		at := func(millis int) time.Time { return time.UnixMilli(int64(millis)) }
		b := newBatch(time.Second, 2*time.Second)
		for _, call := range calls {
			call.method(b, at(call.millis))
		}
		due := func(millis int) bool { _, due := b.take(at(millis)); return due }
		Expect(due(closesMillis - 1)).To(BeFalse())
		Expect(due(closesMillis)).To(BeTrue())
		Expect(due(closesMillis+5000)).To(BeFalse(), "it closes once")
	},
	Entry("closes a second after its last pod", 1500, call{trigger, 0}, call{trigger, 500}),
	Entry("closes at its limit though pods keep coming", 2000, call{trigger, 0}, call{trigger, 900}, call{trigger, 1800}),
	Entry("is opened by other news", 1000, call{nudge, 0}),
	Entry("is not kept open by other news", 1000, call{trigger, 0}, call{nudge, 900}),
	Entry("closes almost at once for a claim that was given up", 350, call{trigger, 0}, call{hurry, 100}, call{hurry, 200}, call{trigger, 300}),
)

var _ = It("slows down when claims are given up without end", func() {
	b, now, batches := newBatch(time.Second, 10*time.Second), time.Unix(0, 0), 0
	for ; now.Before(time.Unix(60, 0)); batches++ {
		b.hurry(now)
		now, _ = b.take(now)
		b.take(now)
	}
	Expect(batches).To(BeNumerically("~", 55, 10))
})

package render

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/core/internal/status"
)

var _ = It("A status page says what is wrong with a pool", func() {
	s := &status.Status{Pools: []status.Pool{{Name: "main", Problems: []string{"expiry is held: new nodes do not join"}}}}
	Expect((&StatusPage{}).Draw(s)).To(MatchRegexp(`main .* expiry is held: new nodes do not join\n`))
})

var _ = It("A status page names the cause of an abandoned hold, and the way out", func() {
	s := &status.Status{Nodes: []status.Node{{Name: "old", State: status.Ready}, {Name: "new", State: status.Abandoned}}}
	Expect((&StatusPage{}).Draw(s)).To(And(ContainSubstring("No controller is at work: one cordoned 1 new node"), ContainSubstring("kubectl uncordon new")))
})

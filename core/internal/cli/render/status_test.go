package render

import (
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dovetail-autoscaler/dovetail/core/internal/status"
)

var _ = Describe("A status page", func() {
	using := func(cpu string) status.Usage {
		return status.Usage{
			Nodes: 1, Price: 1, Requested: corev1.ResourceList{"cpu": resource.MustParse(cpu)}, Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4")},
		}
	}
	now := time.Now()
	s := &status.Status{Time: now, Pauses: []string{"a note\x1b[2J\nthat shouts"}, Nodes: []status.Node{
		{Name: "idle", State: status.Ready, Usage: using("1"), Created: now},
		{Name: "overfull", State: status.Ready, Usage: using("5"), Created: now},
		{Name: "new", State: status.Launching, Usage: status.Usage{Nodes: 1, Unpriced: 1}, Created: now},
	}}

	It("lines up the same with colours as without, and has bars that never overflow", func() {
		bare, coloured := (&StatusPage{Bars: true}).Draw(s), (&StatusPage{Bars: true, Colours: true}).Draw(s)
		Expect(regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured, "")).To(And(Equal(bare), Not(Equal(coloured))))
		Expect(bare).To(And(ContainSubstring("██░░░░░░  25%"), ContainSubstring("████████ 125%")))
	})

	It("is plain text when piped, whatever a note holds", func() {
		Expect((&StatusPage{}).Draw(s)).To(And(MatchRegexp(`^[ -~\n]*$`), ContainSubstring("a note [2J that shouts")))
	})

	It("keeps the nodes that are changing when it is cut short", func() {
		_, nodes, _ := strings.Cut((&StatusPage{Rows: 1}).Draw(s), "STATE\n")
		Expect(nodes).To(MatchRegexp(`^new .*Launching\nand 2 more; see -o wide\n$`))
	})
})

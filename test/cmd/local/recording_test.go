package main

import (
	"encoding/xml"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

var _ = Describe("The demo's picture", func() {
	It("has each stage's main moments, in a loop that starts where the first has settled", func() {
		at := func(second, pending, booting int) moment {
			machines := make([]local.Machine, booting)
			return moment{local.Fleet{Pending: make([]*corev1.Pod, pending), Machines: machines}, time.Duration(second) * time.Second}
		}
		frames := recording{
			{moments: []moment{at(0, 1, 0), at(1, 9, 0), at(2, 9, 1), at(3, 9, 4), at(4, 2, 1), at(5, 0, 0)}},
			{moments: []moment{at(6, 0, 0)}},
		}.frames()
		Expect(lo.Map(frames, func(f frame, _ int) string { return lo.LastOrEmpty(f.lines).text })).
			To(HaveExactElements(HaveSuffix(" 5 s"), HaveSuffix(" 6 s"), HaveSuffix(" 1 s"), HaveSuffix(" 3 s")))
	})

	It("keeps any text as text, times each frame, and shows only the first when it is still", func() {
		const awkward = `  </text><b> & "█" 100%`
		var picture struct {
			Styles []string `xml:"style"`
			Frames []struct {
				Opacity int      `xml:"opacity,attr"`
				Lines   []string `xml:"text"`
			} `xml:"g"`
		}
		Expect(xml.Unmarshal(animate([]frame{{[]line{{bold, awkward}}, time.Second}, {[]line{{plain, "next"}}, 3 * time.Second}}), &picture)).To(Succeed())
		Expect(picture.Frames).To(HaveExactElements(
			And(HaveField("Opacity", 1), HaveField("Lines", ConsistOf(awkward))),
			And(HaveField("Opacity", 0), HaveField("Lines", ConsistOf("next"))),
		))
		Expect(picture.Styles).To(ContainElements(ContainSubstring("0.00%{opacity:1}25.00%"), ContainSubstring("25.00%{opacity:1}100.00%")))
	})
})

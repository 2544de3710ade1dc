package main

import (
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/provider"
)

func TestReference(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Reference pages")
}

var _ = Describe("The reference", func() {
	It("takes keys and their meanings from constants, wherever ours are declared", func() {
		page := lo.Must(labelsPage(fstest.MapFS{
			"core/apis/v1/a.go": {Data: []byte("package v1\nimport \"absent\"\nconst Group = \"example.com\"\nconst Other = absent.Name")},
			"core/apis/v1/b.go": {Data: []byte("package v1\n// LabelSize is big | small.\nconst LabelSize = Group + \"/size\"")},
			"core/brake/a.go":   {Data: []byte("package brake\nconst (\n// key stops <all>.\nkey = \"dovetail.sh/paused\"\nLabelOld = \"example.com/old\"\n)")},
		}, "core")).String()
		Expect(page).To(ContainSubstring("| `example.com/size` | Big \\| small. |\n"))
		Expect(page).To(ContainSubstring("| `dovetail.sh/paused` | Stops \\<all>. |\n"))
		Expect(page).NotTo(ContainSubstring("example.com/old"))
	})

	It("gives each flag its variable and default, and sets the provider's apart", func() {
		Expect(flagsPage(app.Command(provider.Definition()), provider.Definition().AddFlags).String()).To(
			MatchRegexp("(?s)`--seat-pods` . `SEAT_PODS` . `true` .*## AWS.*`CLUSTER_NAME`"))
	})

	It("reaches nested commands, and fields inside lists", func() {
		Expect(commandsPage(app.Command(provider.Definition())).String()).To(ContainSubstring("## dovetail explain pod\n"))
		Expect(lo.Must(resourcesPage(app.Command(provider.Definition()))).String()).To(ContainSubstring("| `spec.disruption.budgets[].nodes` | string | `\"10%\"` |"))
	})
})

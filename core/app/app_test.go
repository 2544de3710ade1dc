package app

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

func TestApp(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Program")
}

func run(args ...string) (string, error) {
	measure := &cobra.Command{Use: "measure"}
	size, scale := measure.Flags().Int("toy-size", 1, ""), measure.Flags().Int("toy-scale", 1, "")
	measure.Run = func(cmd *cobra.Command, _ []string) { cmd.Print(*size, *scale) }
	root := newRoot(Definition{
		Name:     "toy",
		Labels:   cloudprovider.Labels{RestrictedDomains: []string{"toy.example"}},
		AddFlags: func(flags *pflag.FlagSet) { flags.Int("toy-size", 1, "") },
		CRDs: func() []*apiextensionsv1.CustomResourceDefinition {
			return []*apiextensionsv1.CustomResourceDefinition{{ObjectMeta: metav1.ObjectMeta{Name: "classes.toy.example"}}}
		},
		Commands: []*cobra.Command{{Use: "wind", Run: func(cmd *cobra.Command, _ []string) { cmd.Print("wound") }}, measure},
	})
	var out strings.Builder
	root.SetOut(&out)
	root.SetArgs(append([]string{}, args...))
	err := root.Execute()
	return out.String(), err
}

var _ = Describe("the program", func() {
	It("takes a setting from its flag, else a variable that is not empty, else the default", func() {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		given, set, empty := flags.Int("toy-given", 1, ""), flags.Int("toy-set", 1, ""), flags.Int("toy-empty", 1, "")
		GinkgoT().Setenv("TOY_GIVEN", "not even a number")
		GinkgoT().Setenv("TOY_SET", "3")
		GinkgoT().Setenv("TOY_EMPTY", "")
		Expect(flags.Parse([]string{"--toy-given=2"})).To(Succeed())
		Expect(setFromEnvironment(flags)).To(Succeed())
		Expect([]int{*given, *set, *empty}).To(Equal([]int{2, 3, 1}))
	})

	It("does not start the controller with bad variables, its own or the provider's", func() {
		GinkgoT().Setenv("TOY_SIZE", "big")
		GinkgoT().Setenv("BATCH_MAX_DURATION", "10")
		Expect(run()).Error().To(MatchError(And(ContainSubstring("TOY_SIZE"), ContainSubstring("BATCH_MAX_DURATION"))))
	})

	It("does not start the controller on a misspelt command", func() {
		Expect(run("paln")).Error().To(MatchError(MatchRegexp(`(?s)unknown command "paln".*plan`)))
	})

	It("keeps the controller's settings away from commands", func() {
		GinkgoT().Setenv("TOY_SIZE", "big")
		Expect(run("version")).To(MatchRegexp(`^dovetail \S+ \(provider toy`))
		Expect(run("plan", "--help")).To(And(ContainSubstring("--catalog"), Not(ContainSubstring("--toy-size")), Not(ContainSubstring("--metrics-port"))))
	})

	It("runs the provider's commands", func() {
		Expect(run("wind")).To(Equal("wound"))
	})

	It("sets from the environment only those flags of a command that the controller has too", func() {
		GinkgoT().Setenv("TOY_SIZE", "3")
		GinkgoT().Setenv("TOY_SCALE", "3")
		Expect(run("measure")).To(Equal("3 1"))
	})

	It("prints core's CRDs with the provider's rule, and the provider's own", func() {
		Expect(run("crds")).To(And(
			ContainSubstring("name: nodepools.karpenter.sh"), ContainSubstring("name: nodeclaims.karpenter.sh"),
			ContainSubstring("name: classes.toy.example"), ContainSubstring(`"toy.example" is`), Not(ContainSubstring("\nstatus:")),
		))
	})
})

var _ = It("tells a provider's author which required fields its definition lacks", func() {
	Expect(Definition{Name: "toy"}.check()).To(MatchError(HaveSuffix("lacks AddToScheme, CRDs, Defaults, New, NodeClass, OfflineCatalog")))
})

var _ = DescribeTable("The notice period of spot",
	func(described map[string]cloudprovider.Traits, want cloudprovider.Traits) {
		definition := Definition{Advisor: cloudprovider.Advisor{SpotNotice: time.Minute}, Labels: cloudprovider.Labels{CapacityTraits: described}}
		Expect(definition.labelsWithSpotNotice().Traits("spot")).To(Equal(want))
	},
	Entry("is the advisor's for a provider without traits", nil, cloudprovider.Traits{Interruptible: true, MinInstanceTypes: 15, Notice: time.Minute}),
	Entry("is that of the traits, if they describe spot", map[string]cloudprovider.Traits{"spot": {Notice: time.Second}}, cloudprovider.Traits{Notice: time.Second}),
)

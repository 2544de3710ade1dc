package app

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func invoke(argv ...string) (string, error) {
	root := invokedAs(newRoot(Definition{Name: "toy"}), argv)
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(GinkgoWriter)
	err := root.Execute()
	return out.String(), err
}

var _ = Describe("the kubectl plugin", func() {
	It("prints help and never starts the controller", func() {
		// Were the controller to start, this would stop it with an error.
		GinkgoT().Setenv("LOG_LEVEL", "loud")
		Expect(invoke("/usr/bin/kubectl-dovetail")).To(And(ContainSubstring("kubectl dovetail [command]"), Not(ContainSubstring("--metrics-port"))))
		Expect(invoke("kubectl-dovetail", "--seat-pods=false")).Error().To(MatchError(ContainSubstring("unknown flag")))
		Expect(invoke("kubectl-dovetail", "paln")).Error().To(MatchError(ContainSubstring("unknown command")))
		Expect(invoke("/home/kubectl/dovetail")).Error().To(MatchError(ContainSubstring("loud")))
	})

	It("gives examples as they are typed", func() {
		Expect(invoke("kubectl-dovetail", "crds", "--help")).To(ContainSubstring("  kubectl dovetail crds | kubectl apply"))
	})

	It("completes commands and flags' values for kubectl", func() {
		Expect(invoke("kubectl_complete-dovetail", "pl")).To(HavePrefix("plan\t"))
		Expect(invoke("kubectl_complete-dovetail", "plan", "-o", "")).To(ContainSubstring("json\n"))
	})
})

var _ = It("the program completes itself in a shell, and reports the version that it was stamped with", func() {
	Expect(invoke("dovetail", "completion", "zsh")).To(HavePrefix("#compdef dovetail"))
	release = "v9.8.7"
	DeferCleanup(func() { release = "" })
	Expect(invoke("dovetail", "--version")).To(HavePrefix("dovetail v9.8.7 (provider toy"))
})

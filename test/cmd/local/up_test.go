package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

var _ = Describe("make up", func() {
	DescribeTable("starts nothing, and gives the controller's message",
		func(ctx SpecContext, flag, message string) {
			dir := GinkgoT().TempDir()
			Expect(up(ctx, dir, []string{flag})).To(MatchError(ContainSubstring(message)))
			Expect(filepath.Join(dir, "up.log")).NotTo(BeAnExistingFile())
		},
		Entry("for an unknown flag", "--eviction-price=0", "unknown flag: --eviction-price"),
		Entry("for a bad value", "--eviction-cost=cheap", `invalid argument "cheap"`),
		Entry("for a command", "version", "dovetail version"),
	)

	It("accepts good flags", func(ctx SpecContext) {
		Expect(local.CheckFlags(ctx, []string{"--feature-gates=CapacityBuffer=true", "--eviction-cost", "0"})).To(Succeed())
	})

	DescribeTable("writes an environment that replaces the user's AWS settings",
		func(ctx SpecContext, shell string) {
			if _, err := exec.LookPath(shell); err != nil {
				Skip(err.Error())
			}
			dir := filepath.Join(GinkgoT().TempDir(), "it's a $HOME")
			Expect(os.Mkdir(dir, 0o700)).To(Succeed())
			Expect(writeEnv(dir, []string{"AWS_REGION=us-east-1"})).To(Succeed())
			cmd := exec.CommandContext(ctx, shell, "-euc", `. "$1" && env`, shell, filepath.Join(dir, envFile))
			cmd.Env = []string{"PATH=/usr/bin:/bin", "AWS_PROFILE=own", "AWS_SESSION_TOKEN=own", "AWS_ENDPOINT_URL_EC2=own", "AWS_REGION=own"}
			env := strings.Split(string(lo.Must(cmd.Output())), "\n")
			Expect(lo.Filter(env, func(v string, _ int) bool { return strings.HasPrefix(v, "AWS_") })).To(ConsistOf("AWS_REGION=us-east-1"))
			Expect(env).To(ContainElements(
				"KUBECONFIG="+filepath.Join(dir, kubeconfigFile), "CLUSTER_NAME=demo", "INTERRUPTION_QUEUE=interruptions",
				And(HavePrefix("PATH="+filepath.Join(lo.Must(local.Root()), "bin")+":"), HaveSuffix(":/usr/bin:/bin")),
			))
		},
		Entry("in sh", "sh"), Entry("in bash", "bash"), Entry("in zsh", "zsh"),
	)
})

package main

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
)

// asProgram makes the test binary run as the provider's own.
const asProgram = "AZURE_TEST_AS_PROGRAM=true"

func TestMain(m *testing.M) {
	if slices.Contains(os.Environ(), asProgram) {
		main()
	}
	os.Exit(m.Run())
}

func TestAzure(t *testing.T) {
	RegisterFailHandler(Fail)
	// A machine that vanishes takes 50 s to be NotReady, and Kubernetes up to 80 s more to collect its pods.
	SetDefaultEventuallyTimeout(4 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "dovetail-azure")
}

func simulate(settings azsim.Settings) *azsim.Azure {
	if runtime.GOOS != "linux" {
		Skip("only on Linux can the program be made to trust the simulator's certificate")
	}
	azure := azsim.Start(settings)
	DeferCleanup(azure.Close)
	return azure
}

// program returns the provider's binary. With a simulator, it has the settings of a cluster there.
func program(azure *azsim.Azure, args ...string) *exec.Cmd {
	command := exec.Command(os.Args[0], args...)
	command.Env = []string{asProgram}
	if azure != nil {
		command.Env = append(lo.Must(azure.Environment(GinkgoT().TempDir())), asProgram,
			"AZURE_SUBSCRIPTION_ID=sub", "ARM_RESOURCE_GROUP=group", "CLUSTER_NAME=shop", "AKS_MACHINES_POOL_NAME="+azsim.Pool)
	}
	return command
}

// run returns the program's output and status, once it has ended.
func run(command *exec.Cmd, input ...string) (string, int) {
	GinkgoHelper()
	command.Stdin = strings.NewReader(strings.Join(input, "\n---\n"))
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	status := session.Wait().ExitCode()
	return string(lo.Ternary(status == 1, session.Err, session.Out).Contents()), status
}

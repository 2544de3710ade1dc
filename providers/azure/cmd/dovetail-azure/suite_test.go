package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/app"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/provider"
)

// simulatorURL makes the test binary run as the provider's own, but for calling that address with a dummy token.
const simulatorURL = "AZURE_TEST_SIMULATOR"

func TestMain(m *testing.M) {
	if url, set := os.LookupEnv(simulatorURL); set {
		app.Main(provider.Definition(func(config *aks.Config) error {
			config.Credential, config.Options = &fake.TokenCredential{}, azsim.ClientOptions(url)
			return nil
		}))
	}
	os.Exit(m.Run())
}

func TestAzure(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "dovetail-azure")
}

func simulate(settings azsim.Settings) *azsim.Azure {
	azure := azsim.Start(settings)
	DeferCleanup(azure.Close)
	return azure
}

// program returns the provider's binary. With a simulator, it has the settings of a cluster there.
func program(azure *azsim.Azure, args ...string) *exec.Cmd {
	command := exec.Command(os.Args[0], args...)
	command.Env = []string{simulatorURL + "="}
	if azure != nil {
		command.Env = []string{
			simulatorURL + "=" + azure.URL, "RETAIL_PRICES_URL=" + azure.URL + "/prices",
			"AZURE_SUBSCRIPTION_ID=sub", "ARM_RESOURCE_GROUP=group", "CLUSTER_NAME=shop", "AKS_MACHINES_POOL_NAME=" + azsim.Pool,
		}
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

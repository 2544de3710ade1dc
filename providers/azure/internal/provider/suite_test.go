package provider

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
)

func TestAzure(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Azure provider")
}

func simulate(settings azsim.Settings) *azsim.Azure {
	azure := azsim.Start(settings)
	DeferCleanup(azure.Close)
	return azure
}

// listExpiry is how long a list of under 50 machines serves a provider of start.
const listExpiry = 1700 * time.Millisecond

func start(ctx context.Context, azure *azsim.Azure, cluster string) *provider {
	GinkgoHelper()
	flags := newOptions()
	flags.pricesURL = ""
	p, err := newProvider(ctx, aks.Config{
		Subscription: "sub", ResourceGroup: "group", Cluster: cluster, Pool: azsim.Pool, Credential: &fake.TokenCredential{}, Options: azsim.ClientOptions(azure.URL), Scale: 3,
	}, flags, func(err error) { GinkgoWriter.Println(err) })
	Expect(err).NotTo(HaveOccurred())
	p.nodes = func(context.Context) ([]corev1.Node, error) { return nil, nil }
	p.claims = func(context.Context) ([]v1.NodeClaim, error) { return nil, nil }
	return p
}

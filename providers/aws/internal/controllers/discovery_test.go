package controllers_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/discovery"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/fake"
)

var _ = Describe("Discovering the cluster", func() {
	It("takes the endpoint from EKS, and the rest from the API server", func() {
		home := &cluster.Cluster{Name: "demo", EKS: &fake.EKS{Endpoint: "https://eks.example"}, Server: discovery.NewDiscoveryClientForConfigOrDie(config)}
		Expect(home.Discover(ctx, config, api)).To(Succeed())
		Expect(home.Endpoint).To(Equal("https://eks.example"))
		Expect(home.CABundle).NotTo(BeEmpty())
		Expect(home.Version(ctx)).To(MatchRegexp(`^1\.\d+$`))
	})

	It("needs no EKS once the endpoint is given", func() {
		home := &cluster.Cluster{Name: "demo", EKS: &fake.EKS{}}
		Expect(home.Discover(ctx, config, api)).To(MatchError(ContainSubstring("set --cluster-endpoint")))
		home.Endpoint = "https://own.example"
		Expect(home.Discover(ctx, config, api)).To(Succeed())
	})
})

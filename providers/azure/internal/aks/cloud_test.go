package aks

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestAKS(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "AKS")
}

var _ = Describe("A cloud's environment file", func() {
	describe := func(text string) (cloud.Configuration, error) {
		path := filepath.Join(GinkgoT().TempDir(), "cloud.json")
		Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		GinkgoT().Setenv(environmentFile, path)
		return CloudFromEnv()
	}

	It("gives the endpoints, also with a byte order mark and other fields", func() {
		described, err := describe("\ufeff" + `{"name": "Private", "resourceManagerEndpoint": "https://arm.example/", "activeDirectoryEndpoint": "https://login.example/"}` + "\r\n")
		Expect(err).NotTo(HaveOccurred())
		Expect(described.ActiveDirectoryAuthorityHost).To(Equal("https://login.example/"))
		Expect(described.Services[cloud.ResourceManager]).To(Equal(cloud.ServiceConfiguration{Endpoint: "https://arm.example/", Audience: "https://arm.example/"}))
	})

	DescribeTable("is refused by name", func(text, want string) {
		_, err := describe(text)
		Expect(err).To(MatchError(MatchRegexp(`cloud\.json: .*` + want)))
	},
		Entry("if it is not JSON", "name: Private", "invalid character"),
		Entry("if it lacks an endpoint", `{"resourceManagerEndpoint": "https://arm.example/"}`, "activeDirectoryEndpoint"),
		Entry("if a token would travel in the clear", `{"resourceManagerEndpoint": "http://arm.example/", "activeDirectoryEndpoint": "https://login.example/"}`, "resourceManagerEndpoint"),
	)
})

package sdk_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

var _ = Describe("With no region configured", func() {
	metadata := func(handler http.HandlerFunc) {
		server := httptest.NewServer(handler)
		DeferCleanup(server.Close)
		for name, value := range map[string]string{
			"AWS_REGION": "", "AWS_DEFAULT_REGION": "", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
			"AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none", "AWS_EC2_METADATA_DISABLED": "false", "AWS_EC2_METADATA_SERVICE_ENDPOINT": server.URL,
		} {
			GinkgoT().Setenv(name, value)
		}
	}

	It("the instance's is used", func(ctx context.Context) {
		metadata(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
			_, _ = w.Write([]byte(`{"region": "eu-north-1"}`))
		})
		Expect(sdk.LoadConfig(ctx)).To(HaveField("Region", "eu-north-1"))
	})

	It("metadata that never answers gives an error that names the variable", func(ctx context.Context) {
		metadata(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		_, err := sdk.LoadConfig(ctx)
		Expect(err).To(MatchError(ContainSubstring("set AWS_REGION")))
	})
})

func TestSDK(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "SDK")
}

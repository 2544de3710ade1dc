package sdk_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

var _ = It("Calls beyond an action's burst wait for its quota, whichever client makes them", func(ctx context.Context) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<RunInstancesResponse/>")) }))
	defer server.Close()
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
	sdk.Pace(&cfg)
	began := time.Now()
	// EC2 allows five at once and two a second, and some of that is left to others.
	for range 5 {
		Expect(ec2.NewFromConfig(cfg).RunInstances(ctx, &ec2.RunInstancesInput{MinCount: aws.Int32(1), MaxCount: aws.Int32(1)})).Error().To(Succeed())
	}
	Expect(time.Since(began)).To(BeNumerically(">", 500*time.Millisecond))
})

package provider

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/azsim"
	"github.com/dovetail-autoscaler/dovetail/providers/azure/internal/aks"
)

// inMemory hands the SDK's requests straight to a handler, since synctest's clock stands still while a socket is waited on.
type inMemory struct{ http.Handler }

func (m inMemory) Do(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	m.ServeHTTP(recorder, request.Clone(request.Context()))
	response := recorder.Result()
	response.Request = request
	return response, nil
}

// launchPatiently repeats a launch as core does, with its record and two minutes for each try, but gives up only when ctx ends.
func launchPatiently(ctx context.Context, p *provider, request cloudprovider.LaunchRequest) (providerID string) {
	request.Record = func(_ context.Context, record *cloudprovider.LaunchRecord) error {
		request.Recorded = record
		return nil
	}
	for ctx.Err() == nil {
		try, cancel := context.WithTimeout(ctx, 2*time.Minute)
		instance, err := p.Launch(try, request)
		cancel()
		if err == nil {
			return instance.ProviderID
		}
		time.Sleep(5 * time.Second)
	}
	return ""
}

// TestThousandLaunches runs AKS's real rate limit, and the provider's real waits, on a virtual clock. At the greatest time scale
// it would take ten minutes. It is no Ginkgo spec because synctest needs a testing.T.
func TestThousandLaunches(t *testing.T) {
	const count = 1000
	azure := azsim.Start(azsim.Settings{CreateTime: 83 * time.Second, DeleteTime: time.Minute, ListLag: 5 * time.Second})
	defer azure.Close()
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		azure.Change(func(s *azsim.Settings) { s.Limit = rate.NewLimiter(1, 60) })
		config := aks.Config{Subscription: "sub", ResourceGroup: "group", Cluster: "shop", Pool: azsim.Pool, Credential: &fake.TokenCredential{}, Options: azsim.ClientOptions(azure.URL)}
		config.Options.Transport = inMemory{azure.Config.Handler}
		flags := newOptions()
		flags.pricesURL = ""
		p := lo.Must(newProvider(ctx, config, flags, func(err error) { t.Error(err) }))
		p.nodes = func(context.Context) ([]corev1.Node, error) { return nil, nil }
		p.claims = func(context.Context) ([]v1.NodeClaim, error) { return nil, nil }

		// For one minute, machines are created but their replies are lost.
		time.AfterFunc(5*time.Minute, func() { azure.Change(func(s *azsim.Settings) { s.LostReplies = true }) })
		time.AfterFunc(6*time.Minute, func() { azure.Change(func(s *azsim.Settings) { s.LostReplies = false }) })
		began, choice := time.Now(), offered(ctx, p, "default", usualSize, v1.CapacityTypeOnDemand)
		launched := parallel.Times(count, func(i int) string {
			request := requestFor(choice)
			request.Claim.Name = fmt.Sprint("general-", i)
			return launchPatiently(ctx, p, request)
		})
		t.Logf("%d launches took %s, with %d creations, %d pages of lists and %d reads",
			count, time.Since(began).Round(time.Second), azure.Calls("create"), azure.Calls("list"), azure.Calls("get"))
		machines := lo.Map(azure.Nodes(), func(node corev1.Node, _ int) string { return node.Spec.ProviderID })
		slices.Sort(machines)
		slices.Sort(launched)
		g.Expect(launched).To(Equal(machines), "each launch has a machine of its own, and there is no other")
		g.Expect(time.Since(began)).To(BeNumerically("<", 40*time.Minute))

		began = time.Now()
		g.Expect(parallel.Map(launched, func(id string, _ int) error { return p.Delete(ctx, id) })).To(HaveEach(Succeed()))
		t.Logf("deleting them took %s and %d calls", time.Since(began).Round(time.Second), azure.Calls("delete"))
		time.Sleep(2 * time.Minute)
		g.Expect(azure.Nodes()).To(BeEmpty())
		g.Expect(azure.Calls("throttled")).To(BeZero())
	})
}

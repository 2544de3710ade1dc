package metrics

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
)

// BuildInfo is set as the controller starts.
var BuildInfo = Gauge("karpenter_build_info", "1, with Dovetail's version.", "version", "goversion", "goarch", "commit")

var (
	apiRequests = Counter("client_go_request_total", "Requests to the API server.", "code", "method")
	apiDuration = Histogram("client_go_request_duration_seconds", "Time until the API server answered a request other than a watch.", nil,
		"verb", "group", "version", "kind", "subresource")
	cloudDuration = Histogram("karpenter_cloudprovider_duration_seconds", "Time that a call of the provider took.", prometheus.DefBuckets, "controller", "method", "provider")
	cloudErrors   = Counter("karpenter_cloudprovider_errors_total",
		"Calls of the provider that failed. NodeClaimNotFoundError is also how each termination ends.", "controller", "method", "provider", "error")
)

var apiPaths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Transport measures the requests of a Kubernetes client.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go close the idle connections beneath.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	began, code := time.Now(), "<error>"
	response, err := t.next.RoundTrip(r)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	apiRequests.WithLabelValues(code, r.Method).Inc()
	if info, err := apiPaths.NewRequestInfo(r); err == nil && info.IsResourceRequest && info.Verb != "watch" {
		apiDuration.WithLabelValues(strings.ToUpper(info.Verb), info.APIGroup, info.APIVersion, info.Resource, info.Subresource).Observe(time.Since(began).Seconds())
	}
	return response, err
}

type controllerKey struct{}

// WithController names the controller on whose behalf the provider is called.
func WithController(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, controllerKey{}, name)
}

// Provider measures the calls of a provider, under the names that Karpenter gives its methods.
// The result has no method beyond the interface's.
func Provider(name string, inner cloudprovider.Provider) cloudprovider.Provider {
	return measured{name, inner}
}

type measured struct {
	name  string
	inner cloudprovider.Provider
}

func (m measured) observe(ctx context.Context, method string, began time.Time, err *error) {
	controller, _ := ctx.Value(controllerKey{}).(string)
	cloudDuration.WithLabelValues(controller, method, m.name).Observe(time.Since(began).Seconds())
	if *err != nil {
		cloudErrors.WithLabelValues(controller, method, m.name, errorLabel(*err)).Inc()
	}
}

func errorLabel(err error) string {
	switch {
	case errors.Is(err, cloudprovider.ErrNotFound):
		return "NodeClaimNotFoundError"
	case errors.As(err, new(*cloudprovider.ClassNotReadyError)):
		return "NodeClassNotReadyError"
	case errors.As(err, new(*cloudprovider.InsufficientCapacityError)):
		return "InsufficientCapacityError"
	}
	return ""
}

func (m measured) Catalog(ctx context.Context, class cloudprovider.NodeClass) (_ *cloudprovider.Catalog, err error) {
	defer m.observe(ctx, "GetInstanceTypes", time.Now(), &err)
	return m.inner.Catalog(ctx, class)
}

func (m measured) Launch(ctx context.Context, request cloudprovider.LaunchRequest) (_ *cloudprovider.Instance, err error) {
	defer m.observe(ctx, "Create", time.Now(), &err)
	return m.inner.Launch(ctx, request)
}

func (m measured) Get(ctx context.Context, providerID string) (_ *cloudprovider.Instance, err error) {
	defer m.observe(ctx, "Get", time.Now(), &err)
	return m.inner.Get(ctx, providerID)
}

func (m measured) List(ctx context.Context) (_ []*cloudprovider.Instance, err error) {
	defer m.observe(ctx, "List", time.Now(), &err)
	return m.inner.List(ctx)
}

func (m measured) Delete(ctx context.Context, providerID string) (err error) {
	defer m.observe(ctx, "Delete", time.Now(), &err)
	return m.inner.Delete(ctx, providerID)
}

func (m measured) Drifted(ctx context.Context, claim *v1.NodeClaim, class cloudprovider.NodeClass) (_ string, err error) {
	defer m.observe(ctx, "IsDrifted", time.Now(), &err)
	return m.inner.Drifted(ctx, claim, class)
}

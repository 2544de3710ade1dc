// Package azsim simulates the parts of Azure that the provider calls, for the real SDK to reach over HTTP on loopback.
// It is written from Azure's documentation and recordings, and was never compared with an account.
package azsim

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	armaks "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/samber/lo"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
)

// Every cluster has these.
const (
	Region, Pool      = "eastus", "machines"
	NodeResourceGroup = "MC_shop_eastus"
)

// Settings are how Azure behaves. The zero value is one that is quick and has everything in stock.
type Settings struct {
	// Version is the control plane's, and Image the one that new machines get.
	Version, Image string
	// CreateTime and DeleteTime are how long a machine is Creating and Deleting.
	CreateTime, DeleteTime time.Duration
	// ListLag is how long a new machine is missing from lists.
	ListLag time.Duration
	// Shortage returns the compute service's refusal of a machine, or nil. It may be nil.
	Shortage func(size, zone string, spot bool) *Error
	// Quotas limits vCPUs by a family's name, TotalQuota or SpotQuota. What it lacks has no limit.
	Quotas map[string]int64
	// QuotasForbidden refuses to list them.
	QuotasForbidden bool

	// What follows is what Azure's sources disagree on.

	// LateShortages has a machine accepted and then fail, where otherwise the request is refused.
	LateShortages bool
	// NoResourceID never names the VM, but the node at once. Otherwise both come when the machine has been created.
	NoResourceID bool
	// TaintsSpot taints spot machines, as spot pools are.
	TaintsSpot bool

	// Unregistered leaves the subscription without the preview feature.
	Unregistered bool
	// Outage fails every call about machines, and FailingPage, if above 0, the page of a list that has so many before it.
	Outage      bool
	FailingPage int
	// LostReplies fails each creation after it has taken effect.
	LostReplies bool
	// HoldCreations, if not nil, delays the reply to each creation until it is closed.
	HoldCreations chan struct{}
	// Limit throttles the calls about machines. It may be nil.
	Limit *rate.Limiter

	// Boot and Halt are told of VMs that start and end. They may be nil.
	Boot func(*corev1.Node)
	Halt func(node string)
	// BeforeDeleting is told of each machine that a call names, before the call is judged or run, and with no lock held. It may be nil.
	BeforeDeleting func(node string)
}

// Error is one as Azure states it.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Azure is safe for concurrent use.
type Azure struct {
	// Server takes any token, and secure only the one that it has issued.
	*httptest.Server
	secure *httptest.Server

	mu       sync.Mutex
	settings Settings
	// machines are those that exist, and started all that have had a VM.
	machines, started []*machine
	// calls counts the requests by their pattern's name, with "throttled" for those refused.
	calls map[string]int
}

// reply is a status and what to send as JSON.
type reply struct {
	status int
	body   []byte
}

func answer[T any](status int, body T) reply { return reply{status, lo.Must(json.Marshal(body))} }

func refuse(status int, e Error) reply { return answer(status, map[string]Error{"error": e}) }

// Start serves until Close.
func Start(settings Settings) *Azure {
	a := &Azure{settings: settings, calls: map[string]int{}}
	mux := http.NewServeMux()
	const (
		cluster = "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.ContainerService/managedClusters/{cluster}"
		pool    = cluster + "/agentPools/{pool}"
	)
	for _, route := range []struct {
		name, pattern string
		serve         func(*http.Request) reply
	}{
		{"cluster", "GET " + cluster, a.getCluster},
		{"sizes", "GET /subscriptions/{subscription}/providers/Microsoft.ContainerService/locations/{region}/vmSkus", listSizes},
		{"feature", "GET /subscriptions/{subscription}/providers/Microsoft.Features/providers/Microsoft.ContainerService/features/{name}", a.getFeature},
		{"usages", "GET /subscriptions/{subscription}/providers/Microsoft.Compute/locations/{region}/usages", a.listUsages},
		{"prices", "GET /prices", listPrices},
		{"tenant", "GET /{tenant}/v2.0/.well-known/openid-configuration", describeTenant},
		{"token", "POST /{tenant}/oauth2/v2.0/token", issueToken},
		{"create", "PUT " + pool + "/machines/{name}", a.create},
		{"get", "GET " + pool + "/machines/{name}", a.get},
		{"list", "GET " + pool + "/machines", a.list},
		{"delete", "POST " + pool + "/deleteMachines", a.delete},
	} {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			if route.name == "delete" {
				a.announceDeletions(r)
			}
			a.mu.Lock()
			a.calls[route.name]++
			out, refused := a.guard(r, w.Header())
			if !refused {
				out = route.serve(r)
			}
			hold := a.settings.HoldCreations
			a.mu.Unlock()
			if route.name == "create" && hold != nil {
				<-hold
			}
			if r.Method != http.MethodGet && out.status < http.StatusBadRequest {
				w.Header().Set("Azure-AsyncOperation", origin(r)+"/operations/1")
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(out.status)
			_, _ = w.Write(out.body)
		})
	}
	a.Server, a.secure = httptest.NewServer(mux), httptest.NewTLSServer(mux)
	return a
}

// Close stops serving.
func (a *Azure) Close() {
	a.Server.Close()
	a.secure.Close()
}

// guard refuses a call before it has any effect.
func (a *Azure) guard(r *http.Request, header http.Header) (reply, bool) {
	switch pool := r.PathValue("pool"); {
	case r.PathValue("subscription") != "" && !signedIn(r):
		return refuse(http.StatusUnauthorized, Error{"InvalidAuthenticationToken", "The access token is invalid."}), true
	case pool == "":
		return reply{}, false
	case a.settings.Outage:
		return refuse(http.StatusServiceUnavailable, Error{"ServiceUnavailable", "Try again later."}), true
	case a.settings.Limit != nil && !a.settings.Limit.Allow():
		a.calls["throttled"]++
		header.Set("Retry-After", strconv.Itoa(1))
		return refuse(http.StatusTooManyRequests, Error{"Throttled", "Too many requests."}), true
	case pool != Pool:
		return answer(http.StatusNotFound, Error{"NotFound", "Could not find the agentpool " + pool}), true
	}
	return reply{}, false
}

func (a *Azure) getCluster(*http.Request) reply {
	return answer(http.StatusOK, armaks.ManagedCluster{Location: new(Region), Properties: &armaks.ManagedClusterProperties{
		NodeResourceGroup: new(NodeResourceGroup), CurrentKubernetesVersion: new(lo.CoalesceOrEmpty(a.settings.Version, "1.34.1")), ProvisioningState: new("Succeeded"),
		NetworkProfile: &armaks.NetworkProfile{NetworkPlugin: new(armaks.NetworkPluginAzure), NetworkPluginMode: new(armaks.NetworkPluginModeOverlay)},
	}})
}

func (a *Azure) getFeature(r *http.Request) reply {
	registered := r.PathValue("name") == "PutMachinePreview" && !a.settings.Unregistered
	return answer(http.StatusOK, map[string]map[string]string{"properties": {"state": lo.Ternary(registered, "Registered", "NotRegistered")}})
}

// Change edits the settings between two calls.
func (a *Azure) Change(edit func(*Settings)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit(&a.settings)
}

// Calls counts the requests of a kind: cluster, sizes, feature, usages, prices, create, get, list, delete, or throttled.
func (a *Azure) Calls(kind string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[kind]
}

// ClientOptions point the SDK at a simulator's URL.
func ClientOptions(url string) (options arm.ClientOptions) {
	options.Cloud.Services = map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: url, Audience: url}}
	options.InsecureAllowCredentialWithHTTP, options.Retry.RetryDelay = true, time.Millisecond
	return options
}

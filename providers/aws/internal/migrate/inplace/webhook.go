package inplace

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"path"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	kjson "sigs.k8s.io/json"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

// maxReviewBytes has room for a list of many thousands of claims.
const maxReviewBytes = 256 << 20

// Address is where the API server finds the webhook: at a Service's port 443, or else at a URL.
type Address struct {
	Service types.NamespacedName
	URL     *url.URL
}

func (a Address) host() string {
	if a.URL != nil {
		return a.URL.Hostname()
	}
	return a.Service.Name + "." + a.Service.Namespace + ".svc"
}

// webhook converts between v1beta1 and v1. Its key exists only in this process, and each run
// writes its own certificate into the CRDs.
type webhook struct {
	address Address
	chain   []byte
	server  *http.Server
	// called holds the paths at which a conversion was asked for.
	called sync.Map
}

func serveWebhook(listener net.Listener, address Address) (*webhook, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey(address.host(), nil, nil)
	if err != nil {
		return nil, fmt.Errorf("making the webhook's certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, err
	}
	w := &webhook{address: address, chain: chain}
	w.server = &http.Server{
		Handler: w, ReadTimeout: time.Minute, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12},
		// Handshakes fail for as long as the CRDs hold an earlier run's certificate.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = w.server.ServeTLS(listener, "", "") }()
	return w, nil
}

// conversion returns the part of a CRD that calls the webhook at a path.
func (w *webhook) conversion(at string) *apiextensionsv1.CustomResourceConversion {
	config := &apiextensionsv1.WebhookClientConfig{CABundle: w.chain}
	if service := w.address.Service; w.address.URL == nil {
		config.Service = &apiextensionsv1.ServiceReference{Namespace: service.Namespace, Name: service.Name, Path: new("/" + at)}
	} else {
		config.URL = new(w.address.URL.JoinPath(at).String())
	}
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook:  &apiextensionsv1.WebhookConversion{ClientConfig: config, ConversionReviewVersions: []string{"v1"}},
	}
}

func (w *webhook) wasCalled(at string) bool {
	_, called := w.called.Load(at)
	return called
}

func (w *webhook) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(http.MaxBytesReader(out, request.Body, maxReviewBytes)).Decode(&review); err != nil || review.Request == nil {
		http.Error(out, "expected a ConversionReview with a request", http.StatusBadRequest)
		return
	}
	w.called.Store(path.Base(request.URL.Path), true)
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		converted, err := convertJSON(raw.Raw, review.Request.DesiredAPIVersion)
		if err != nil {
			review.Response.ConvertedObjects, review.Response.Result = nil, metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
			break
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Raw: converted})
	}
	review.Request = nil
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(review)
}

func convertJSON(raw []byte, apiVersion string) ([]byte, error) {
	var object older.Fields
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &object); err != nil {
		return nil, err
	}
	converted, err := older.ToVersion(object, apiVersion)
	if err != nil {
		return nil, err
	}
	return json.Marshal(converted)
}

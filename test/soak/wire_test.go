package soak_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/rest"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

var (
	claimPath  = regexp.MustCompile(`^/apis/karpenter.sh/v1/nodeclaims/([^/]+)$`)
	nodePath   = regexp.MustCompile(`^/api/v1/nodes/([^/]+)$`)
	podPath    = regexp.MustCompile(`^/api/v1/namespaces/([^/]+)/pods/([^/]+)(?:/(binding|eviction))?$`)
	listPath   = regexp.MustCompile(`/(nodeclaims|nodes|pods)$`)
	objectPath = regexp.MustCompile(`/(nodeclaims|nodes|pods)\b`)
	errCut     = errors.New("the reply was cut off on purpose")
)

// wire stands between the controllers and the API server. It shows the observer their requests,
// and fails on demand.
type wire struct {
	soak     *soak
	upstream *httputil.ReverseProxy

	// stalledUntil, in Unix nanoseconds, is when watches deliver again.
	stalledUntil atomic.Int64
	// cutLists and lostReplies count the faults still to be dealt.
	cutLists, lostReplies atomic.Int32
	// leader is the replica that last wrote the Lease.
	leader atomic.Int32
	ambush atomic.Pointer[ambush]

	mu           sync.Mutex
	watches      context.Context
	breakWatches context.CancelFunc
}

func newWire(s *soak) *wire {
	w := &wire{soak: s, upstream: httputil.NewSingleHostReverseProxy(lo.Must(url.Parse(s.cluster.Config.Host)))}
	w.upstream.Transport = lo.Must(rest.TransportFor(rest.AnonymousClientConfig(s.cluster.Config)))
	w.upstream.FlushInterval, w.upstream.ModifyResponse, w.upstream.ErrorLog = -1, w.reply, log.New(io.Discard, "", 0)
	w.upstream.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	w.watches, w.breakWatches = context.WithCancel(context.Background())
	return w
}

func (w *wire) serve(replica int32) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/leases/") {
			w.leader.Store(replica)
		}
		r = w.announce(r)
		if a := w.ambush.Load(); a != nil && a.springs(r) {
			// The write is made, and the controller never learns of it.
			w.upstream.ServeHTTP(httptest.NewRecorder(), r)
			w.soak.hits.killsInMove.Add(1)
			w.soak.say("the leader is killed at %s %s", r.Method, r.URL.Path)
			w.soak.controllers[replica].end((*testenv.Process).Kill)
			return
		}
		if isWatch(r) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			w.mu.Lock()
			defer context.AfterFunc(w.watches, cancel)()
			w.mu.Unlock()
			r = r.WithContext(ctx)
		}
		w.upstream.ServeHTTP(out, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, w.upstream.ErrorLog
	server.StartTLS()
	return server
}

func (w *wire) dropWatches() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.breakWatches()
	w.watches, w.breakWatches = context.WithCancel(context.Background())
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

// viewBefore is the key under which a request to remove a pod carries the view from before it.
type viewBefore struct{}

// longestHold is how long the observer's look may hold up a pod's removal. An API server that has
// just started keeps a list waiting for 5 s. The request is then dropped, since it would be judged
// by a cluster that its sender could not have seen.
const longestHold = time.Second

// announce shows the observer a removal before it takes effect, and returns the request to send on.
func (w *wire) announce(r *http.Request) *http.Request {
	claim, pod := claimPath.FindStringSubmatch(r.URL.Path), podPath.FindStringSubmatch(r.URL.Path)
	arrived := time.Now()
	removal := func(judge func(*view)) {
		w.soak.looking(func(v *view) {
			if time.Since(arrived) > longestHold {
				panic(http.ErrAbortHandler)
			}
			judge(v)
			// The observer must learn the outcome even if the controller is killed meanwhile.
			r = r.WithContext(context.WithValue(context.WithoutCancel(r.Context()), viewBefore{}, v))
		})
	}
	switch o, node := w.soak.observer, nodePath.FindStringSubmatch(r.URL.Path); {
	case node != nil && r.Method == http.MethodDelete:
		w.soak.looking(func(v *view) { o.DeletesNode(v, node[1]) })
	case claim != nil && r.Method == http.MethodDelete:
		w.soak.looking(func(v *view) { o.DeletesClaim(v, claim[1]) })
	case pod != nil && r.Method == http.MethodDelete:
		removal(func(v *view) { o.DeletesPod(v, pod[1], pod[2]) })
	case pod != nil && pod[3] == "eviction":
		removal(func(v *view) { o.Evicts(v, pod[1], pod[2]) })
	}
	return r
}

func (w *wire) reply(reply *http.Response) error {
	r := reply.Request
	pod := podPath.FindStringSubmatch(r.URL.Path)
	if before, removal := r.Context().Value(viewBefore{}).(*view); removal && reply.StatusCode < http.StatusMultipleChoices {
		w.soak.observer.Removed(before, pod[1], pod[2])
	}
	if pod != nil && pod[3] == "binding" && reply.StatusCode == http.StatusCreated {
		w.soak.seated.Add(1)
		go w.soak.looking(func(v *view) { w.soak.observer.Seated(v, pod[1], pod[2]) })
	}
	switch {
	case r.Method == http.MethodGet && listPath.MatchString(r.URL.Path) && spend(&w.cutLists):
		w.soak.hits.cutLists.Add(1)
		reply.Body = &cutBody{ReadCloser: reply.Body, left: 2000}
	case isWatch(r):
		reply.Body = stallingBody{reply.Body, w}
	case r.Method != http.MethodGet && objectPath.MatchString(r.URL.Path) && spend(&w.lostReplies):
		w.soak.hits.lostReplies.Add(1)
		return errCut
	}
	return nil
}

// ambush picks one of the writes that follow the first with a given text.
type ambush struct {
	cue   []byte
	armed atomic.Bool
	left  atomic.Int32
}

func newAmbush(cue string, writesLater int32) *ambush {
	a := &ambush{cue: []byte(cue)}
	a.left.Store(writesLater)
	return a
}

func (a *ambush) springs(r *http.Request) bool {
	if r.Method == http.MethodGet || !objectPath.MatchString(r.URL.Path) {
		return false
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	a.armed.CompareAndSwap(false, bytes.Contains(body, a.cue))
	return a.armed.Load() && a.left.Add(-1) == -1
}

func spend(faults *atomic.Int32) bool { return faults.Load() > 0 && faults.Add(-1) >= 0 }

type cutBody struct {
	io.ReadCloser
	left int
}

func (b *cutBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, errCut
	}
	n, err := b.ReadCloser.Read(p[:min(len(p), b.left)])
	b.left -= n
	return n, err
}

type stallingBody struct {
	io.ReadCloser
	wire *wire
}

func (b stallingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	time.Sleep(time.Until(time.Unix(0, b.wire.stalledUntil.Load())))
	return n, err
}

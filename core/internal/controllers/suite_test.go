package controllers_test

import (
	"context"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/history"
	"github.com/dovetail-autoscaler/dovetail/core/internal/operator"
	"github.com/dovetail-autoscaler/dovetail/core/testenv"
)

const csiDriver = "disk.example.com"

// The suite shares one control plane. Each spec gets an empty cluster, a new cloud and a new controller.
var (
	ctx      = context.Background()
	env      *testenv.Cluster
	kubelets *testenv.Kubelets
	kube     client.Client

	namespace string
	cloud     *fakeCloud
	wire      *wiretap
	opts      *operator.Options
	// podsStall keeps new pods from starting.
	podsStall atomic.Bool
	// stop ends the controller that start began.
	stop func()
)

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(1200 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Controllers")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	klog.SetLogger(GinkgoLogr)
	var err error
	env, err = testenv.Start(ctx, testenv.Options{CRDs: append(apis.CRDs(apis.Options{}), fakeClassCRD()), Scheduler: true, ControllerManager: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	kubelets, err = env.StartKubelets(ctx, testenv.KubeletOptions{CSIDriver: csiDriver, Starts: func(*corev1.Pod) bool { return !podsStall.Load() }})
	Expect(err).NotTo(HaveOccurred())
	scheme := runtime.NewScheme()
	Expect((&runtime.SchemeBuilder{clientgoscheme.AddToScheme, apis.AddToScheme, addFakeClass}).AddToScheme(scheme)).To(Succeed())
	kube, err = client.New(env.Config, client.Options{Scheme: scheme, FieldOwner: "user"})
	Expect(err).NotTo(HaveOccurred())
})

var _ = BeforeEach(func() {
	namespace = create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}).Name
	Expect(client.IgnoreAlreadyExists(kube.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named("default")}))).To(Succeed())
	create(&FakeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Image: "first", Conditions: classReady(metav1.ConditionTrue, "Ready")})
	cloud, wire, stop = &fakeCloud{instances: map[string]*cloudprovider.Instance{}}, &wiretap{}, func() {}

	opts = operator.NewOptions()
	opts.MetricsPort, opts.HealthProbePort, opts.DisableLeaderElection = 0, 0, true
	opts.BatchIdleDuration, opts.BatchMaxDuration = 100*time.Millisecond, 300*time.Millisecond
	const brief = 200 * time.Millisecond
	timing := &opts.Timing
	timing.Replan, timing.MinNomination, timing.MinDrain, timing.InstancePoll = 2*brief, 0, 0, brief
	timing.Moves.Reconsider, timing.Moves.TaintSettle, timing.Moves.Poll = 0, brief, brief
	timing.Moves.BackOff, timing.FirstBinding = brief, 0
	timing.Collection, timing.FirstCollections, timing.OrphanAge = brief, brief, 0
	// No spec may pass because a hold ran out, unless it says so.
	timing.HoldInitialized = time.Hour
	DeferCleanup(func() { stop(); wipe() })
})

func fakeProvider() operator.Provider {
	return operator.Provider{
		Name: "fake", AddToScheme: addFakeClass, NodeClass: &FakeClass{},
		New: func(context.Context, manager.Manager) (cloudprovider.Provider, error) { return cloud, nil },
	}
}

func start() {
	config := rest.CopyConfig(env.Config)
	tap, provider, options := wire, fakeProvider(), *opts
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tapped{tap, next} })
	life, cancel := context.WithCancel(log.IntoContext(ctx, GinkgoLogr))
	ended := make(chan error, 1)
	go func() { ended <- operator.Serve(life, config, &options, provider) }()
	stop = sync.OnceFunc(func() {
		cancel()
		tap.freeze()
		Eventually(ended).Should(Receive(Or(Succeed(), MatchError(ContainSubstring("context canceled")))))
	})
}

func wipe() {
	podsStall.Store(false)
	update(systemNamespace(), func(ns *corev1.Namespace) { ns.Annotations = nil })
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: history.Location.Namespace, Name: history.Location.Name}}
	Expect(client.IgnoreNotFound(kube.Delete(ctx, record))).To(Succeed())
	for _, id := range cloud.running() {
		Expect(cloud.Delete(ctx, id)).To(Succeed())
	}
	for _, kind := range []client.Object{&appsv1.DaemonSet{}, &appsv1.Deployment{}, &appsv1.ReplicaSet{}, &policyv1.PodDisruptionBudget{}} {
		Expect(kube.DeleteAllOf(ctx, kind, client.InNamespace(namespace))).To(Succeed())
	}
	Eventually(func(g Gomega) {
		g.Expect(kube.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0))).To(Succeed())
		for _, kind := range []client.Object{&v1.NodePool{}, &v1.NodeClaim{}, &corev1.Node{}, &FakeClass{}, &storagev1.VolumeAttachment{}} {
			g.Expect(kube.DeleteAllOf(ctx, kind)).To(Succeed())
		}
		unfinalize := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
		for _, claim := range claims() {
			g.Expect(client.IgnoreNotFound(kube.Patch(ctx, claim, unfinalize))).To(Succeed())
		}
		for _, node := range nodes() {
			g.Expect(client.IgnoreNotFound(kube.Patch(ctx, node, unfinalize))).To(Succeed())
		}
		g.Expect(len(claims()) + len(nodes()) + len(pods())).To(BeZero())
	}).Should(Succeed())
}

// wiretap sits between the controller and the API server.
type wiretap struct {
	mu     sync.Mutex
	frozen []string
	writes []string
	// intercept, if set, may answer a write in the server's place.
	intercept func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error)
}

// freeze stalls the watches of these resources, and lets the others go on.
func (w *wiretap) freeze(resources ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.frozen = resources
}

func (w *wiretap) isFrozen(resource string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Contains(w.frozen, resource)
}

// written returns the controller's writes so far as "METHOD path", events aside.
func (w *wiretap) written() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.writes)
}

// podsSent returns, in order, the pods for which the controller called the subresource.
func (w *wiretap) podsSent(subresource string) []string {
	var names []string
	for _, write := range w.written() {
		if pod, found := strings.CutSuffix(write, "/"+subresource); found {
			names = append(names, path.Base(pod))
		}
	}
	return names
}

type tapped struct {
	*wiretap
	next http.RoundTripper
}

func (t tapped) RoundTrip(request *http.Request) (*http.Response, error) {
	send := func() (*http.Response, error) { return t.next.RoundTrip(request) }
	if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/events") {
		t.mu.Lock()
		t.writes = append(t.writes, request.Method+" "+request.URL.Path)
		t.mu.Unlock()
		if t.intercept != nil {
			return t.intercept(request, send)
		}
	}
	response, err := send()
	if err == nil && request.URL.Query().Get("watch") == "true" {
		response.Body = stallingBody{response.Body, t.wiretap, path.Base(request.URL.Path)}
	}
	return response, err
}

type stallingBody struct {
	io.ReadCloser
	wire     *wiretap
	resource string
}

func (b stallingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	for b.wire.isFrozen(b.resource) {
		time.Sleep(20 * time.Millisecond)
	}
	return n, err
}

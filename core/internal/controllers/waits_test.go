package controllers_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dovetail-autoscaler/dovetail/core/internal/timing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllertest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/cluster"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/events"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/launch"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/monitor"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/podevents"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/pool"
	"github.com/dovetail-autoscaler/dovetail/core/internal/controllers/provisioning"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

// These tests run one controller with its real waits, on synctest's clock and without an API
// server. synctest needs a testing.T, so they are not Ginkgo specs.

// bubble is a manager that starts at once what it is given, and a view that a test feeds by hand.
type bubble struct {
	manager.Manager
	ctx       context.Context
	api       client.Client
	informers *informertest.FakeInformers
	view      *cluster.Cluster
	events    *events.Recorder
}

func (*bubble) GetLogger() logr.Logger { return logr.Discard() }

func (*bubble) GetControllerOptions() config.Controller {
	return config.Controller{SkipNameValidation: new(true)}
}

func (b *bubble) Add(runnable manager.Runnable) error {
	go func() { lo.Must0(runnable.Start(b.ctx)) }()
	synctest.Wait()
	return nil
}

func newBubble(t *testing.T, provider cloudprovider.Provider) *bubble {
	scheme := runtime.NewScheme()
	lo.Must0((&runtime.SchemeBuilder{clientgoscheme.AddToScheme, apis.AddToScheme, addFakeClass}).AddToScheme(scheme))
	b := &bubble{
		ctx: log.IntoContext(t.Context(), logr.Discard()), informers: &informertest.FakeInformers{Scheme: scheme}, events: events.NewRecorder(&record.FakeRecorder{}),
	}
	b.api = fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&v1.NodeClaim{}).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, api client.WithWatch, object client.Object, options ...client.CreateOption) error {
			object.SetUID(types.UID(object.GetName()))
			object.SetCreationTimestamp(metav1.Now())
			return api.Create(ctx, object, options...)
		},
	}).Build()
	b.view = cluster.New(cluster.Config{
		Informers: b.informers, Client: b.api, Live: b.api, Provider: provider, Class: &FakeClass{}, ClassKind: schema.GroupKind{Group: classRef.Group, Kind: classRef.Kind},
	})
	lo.Must0(b.Add(b.view))
	b.create(&FakeClass{ObjectMeta: metav1.ObjectMeta{Name: classRef.Name}, Conditions: classReady(metav1.ConditionTrue, "Ready")})
	return b
}

func (b *bubble) watchOf(object client.Object) *controllertest.FakeInformer {
	return lo.Must(b.informers.FakeInformerFor(b.ctx, object))
}

func (b *bubble) create(object client.Object) {
	lo.Must0(b.api.Create(b.ctx, object))
	b.watchOf(object).Add(object)
}

// pass returns once that much time has gone by and the controller has done all that was due.
func (*bubble) pass(period time.Duration) {
	time.Sleep(period)
	synctest.Wait()
}

// stopwatch notes when each launch is tried.
type stopwatch struct {
	*fakeCloud
	tries chan time.Time
}

func (s stopwatch) Launch(ctx context.Context, request cloudprovider.LaunchRequest) (*cloudprovider.Instance, error) {
	s.tries <- time.Now()
	return s.fakeCloud.Launch(ctx, request)
}

func TestAFailingLaunchIsRetriedAfterASecondThenTwiceAsLateUpToAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := stopwatch{&fakeCloud{faults: faults{refuse: "refused"}}, make(chan time.Time, 100)}
		b := newBubble(t, provider)
		lo.Must0((&launch.Controller{
			Cluster: b.view, Provider: provider, Events: b.events, Health: &pool.Health{}, Timing: timing.Default(), Workers: 1,
		}).Register(b))
		claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim", Labels: map[string]string{v1.LabelNodePool: "refused"}}}
		claim.Spec.NodeClassRef = classRef
		b.create(claim)
		b.pass(time.Hour)

		var gaps []float64
		for last := <-provider.tries; len(provider.tries) > 0; {
			next := <-provider.tries
			gaps, last = append(gaps, next.Sub(last).Seconds()), next
		}
		g := NewWithT(t)
		g.Expect(gaps).To(Equal([]float64{1, 2, 4, 8, 16, 32, 60, 60, 60, 60}))
		g.Expect(b.view.Claims()).To(BeEmpty(), "it is given up at the first failure after five minutes")
	})
}

func TestANodeThatExpectsAPodIsShieldedForTwoBatchWindowsAndAtLeastTenSeconds(t *testing.T) {
	for window, nomination := range map[time.Duration]time.Duration{2 * time.Second: 10 * time.Second, 30 * time.Second: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			g, b := NewWithT(t), newBubble(t, &fakeCloud{})
			lo.Must0((&provisioning.Controller{
				Cluster: b.view, Events: b.events, Monitor: monitor.New(monitor.Config{View: b.view, ClassKind: schema.GroupKind{Kind: classRef.Kind}}),
				Settings: view.Settings{BatchIdleDuration: time.Second, BatchMaxDuration: window}, Timing: timing.Default(), Buying: &sync.Mutex{},
			}).Register(b))
			general := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general"}}
			general.Spec.Template.Spec.NodeClassRef = classRef
			b.create(general)
			b.pass(window)
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: podSpec("1")}
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
			b.create(pod)
			b.pass(time.Second)
			g.Expect(b.view.Claims()).To(HaveLen(1))
			claim := b.view.Claims()[0].Name

			// Each plan that still had the pod would renew the nomination.
			b.watchOf(pod).Delete(pod)
			b.pass(nomination - time.Millisecond)
			g.Expect(b.view.Snapshot().Nominated(claim)).To(BeTrue(), "just short of %s", nomination)
			b.pass(time.Millisecond)
			g.Expect(b.view.Snapshot().Nominated(claim)).To(BeFalse(), "after %s", nomination)
		})
	}
}

func TestPodEventsAreRecordedOnceInTenSecondsAndTheLastOfABurstIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, b := NewWithT(t), newBubble(t, &fakeCloud{})
		claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim"}, Status: v1.NodeClaimStatus{NodeName: "node", ProviderID: "fake://node"}}
		claim.Spec.NodeClassRef = classRef
		b.create(claim)
		b.create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID}})
		lo.Must0((&podevents.Controller{Cluster: b.view, Workers: 1}).Register(b))

		began := time.Now()
		bind := func(name string, owners ...metav1.OwnerReference) {
			b.create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners}, Spec: corev1.PodSpec{NodeName: "node"}})
		}
		recorded := func() time.Duration {
			lo.Must0(b.api.Get(b.ctx, client.ObjectKeyFromObject(claim), claim))
			return claim.Status.LastPodEventTime.Sub(began)
		}
		for _, name := range []string{"first", "second", "third"} {
			bind(name)
			b.pass(3 * time.Second)
			g.Expect(recorded()).To(BeZero())
		}
		b.pass(time.Second)
		g.Expect(recorded()).To(Equal(6 * time.Second))

		b.pass(time.Minute)
		bind("agent", metav1.OwnerReference{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", Controller: new(true)})
		b.pass(time.Minute)
		g.Expect(recorded()).To(Equal(6*time.Second), "a daemon pod is no event")
	})
}

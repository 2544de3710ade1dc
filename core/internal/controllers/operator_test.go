package controllers_test

import (
	"fmt"
	"io"
	"net"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/operator"
)

func freePort() int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func page(port int, path string) func() (string, error) {
	return func() (string, error) {
		response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", port, path))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
}

var _ = Describe("The controller process", func() {
	It("is ready but does nothing while another holds Karpenter's Lease, and acts once it is free", func() {
		opts.DisableLeaderElection, opts.DisableControllerWarmup, opts.LeaderElectionNamespace = false, false, namespace
		opts.MetricsPort, opts.HealthProbePort = freePort(), freePort()
		opts.EnableProfiling = true
		lease := create(&coordinationv1.Lease{
			ObjectMeta: named("karpenter-leader-election"),
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("karpenter"), LeaseDurationSeconds: new(int32(3600))},
		})
		pool := newPool("general")
		newPod("first", "1")
		start()
		Eventually(page(opts.HealthProbePort, "/readyz")).Should(Equal("ok"))
		Expect(page(opts.HealthProbePort, "/healthz")()).To(Equal("ok"))
		Consistently(wire.written).Should(BeEmpty())

		remove(lease)
		Eventually(running).Should(HaveLen(1))
		Eventually(condition(pool, v1.ConditionReady)).Should(HavePrefix("True"))
		Expect(page(opts.MetricsPort, "/metrics")()).To(ContainSubstring("controller_runtime_reconcile_total"))
		Expect(page(opts.MetricsPort, "/debug/pprof/")()).To(ContainSubstring("goroutine"))
		stop()
		Expect(fresh(lease).Spec.HolderIdentity).To(HaveValue(BeEmpty()))
	})

	It("stands aside for a controller that holds its Lease in another namespace, but not for a Lease alone", func() {
		opts.DisableLeaderElection, opts.LeaderElectionName, opts.LeaderElectionNamespace, opts.HealthProbePort = false, namespace, namespace, freePort()
		rival := func() *coordinationv1.Lease {
			return create(&coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: opts.LeaderElectionName},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("karpenter"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
			})
		}
		theirs, pool := rival(), newPool("general")
		start()
		Eventually(page(opts.HealthProbePort, "/readyz")).Should(HavePrefix("standing aside"))
		Expect(wire.written()).To(BeEmpty())

		remove(theirs)
		Eventually(condition(pool, v1.ConditionReady)).Should(HavePrefix("True"))
		rival()
		restart()
		Eventually(page(opts.HealthProbePort, "/readyz")).Should(Equal("ok"))

		By("stopping once the rival stamps a pool")
		Eventually(func() error {
			update(pool, func(pool *v1.NodePool) {
				metav1.SetMetaDataAnnotation(&pool.ObjectMeta, v1.AnnotationNodePoolHashVersion, "v3")
			})
			_, err := page(opts.HealthProbePort, "/healthz")()
			return err
		}).Should(HaveOccurred())
	})

	It("refuses a provider whose restricted domain would shut out its own class label", func() {
		provider := fakeProvider()
		provider.Labels.RestrictedDomains = []string{classVersion.Group}
		Expect(operator.Serve(ctx, env.Config, opts, provider)).To(MatchError(ContainSubstring("must list fake.example.com/fakeclass")))
	})

	It("names the kind whose CRD is missing", func() {
		provider := fakeProvider()
		provider.AddToScheme = func(scheme *runtime.Scheme) error {
			scheme.AddKnownTypes(schema.GroupVersion{Group: "absent.example.com", Version: "v1"}, &FakeClass{})
			return nil
		}
		Expect(operator.Serve(ctx, env.Config, opts, provider)).To(MatchError(
			ContainSubstring("does not serve FakeClass absent.example.com/v1: install the CustomResourceDefinitions")))
	})
})

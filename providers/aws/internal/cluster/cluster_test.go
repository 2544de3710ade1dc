package cluster_test

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/cluster"
)

func TestCluster(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cluster")
}

// kubeDNS answers for the Service kube-system/kube-dns, and has no other.
type kubeDNS struct {
	client.Reader
	address string
	err     error
}

func (k kubeDNS) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	Expect(key.String()).To(Equal("kube-system/kube-dns"))
	into.(*corev1.Service).Spec.ClusterIP = k.address
	return k.err
}

func discover(ctx context.Context, service kubeDNS) (*cluster.Cluster, error) {
	home := &cluster.Cluster{Endpoint: "https://cluster.example", CABundle: "YQ=="}
	return home, home.Discover(ctx, &rest.Config{}, service)
}

var _ = DescribeTable("The nodes' DNS address",
	func(ctx context.Context, service kubeDNS, address string, ipv6 bool) {
		Expect(discover(ctx, service)).To(And(HaveField("DNS", address), HaveField("IPv6()", ipv6)))
	},
	Entry("is that of kube-dns", kubeDNS{address: "10.100.0.10"}, "10.100.0.10", false),
	Entry("tells of an IPv6 cluster", kubeDNS{address: "fd00::a"}, "fd00::a", true),
	Entry("is left to them if the Service is headless", kubeDNS{address: corev1.ClusterIPNone}, "", false),
	Entry("is left to them if it is missing", kubeDNS{err: apierrors.NewNotFound(corev1.Resource("services"), "kube-dns")}, "", false),
	Entry("is left to them if it may not be read", kubeDNS{err: apierrors.NewForbidden(corev1.Resource("services"), "kube-dns", errors.New("no"))}, "", false),
)

var _ = It("Start-up stops if kube-dns cannot be read just now, since an IPv6 cluster would pass for IPv4", func(ctx context.Context) {
	_, err := discover(ctx, kubeDNS{err: apierrors.NewServiceUnavailable("restarting")})
	Expect(err).To(MatchError(ContainSubstring("kube-system/kube-dns: restarting")))
})

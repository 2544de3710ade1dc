package cluster

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
)

// These specs put events in orders that a real API server gives only by chance.
func TestCluster(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cluster")
}

// server has no object, and answers every binding with bindErr.
type server struct {
	client.Client
	bindErr error
}

func (server) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (s server) SubResource(string) client.SubResourceClient { return binder{err: s.bindErr} }

type binder struct {
	client.SubResourceClient
	err error
}

func (b binder) Create(context.Context, client.Object, client.Object, ...client.SubResourceCreateOption) error {
	return b.err
}

func viewOf(bindErr error) *Cluster {
	return New(Config{Client: server{bindErr: bindErr}, Live: server{}})
}

func claimAt(uid types.UID, version string) *v1.NodeClaim {
	return &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim", UID: uid, ResourceVersion: version}}
}

func podAt(version, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod", UID: "p", ResourceVersion: version}, Spec: corev1.PodSpec{NodeName: node}}
}

var _ = Describe("The assume cache", func() {
	It("keeps our write over older watch events, and lets go once the watch has caught up", func() {
		c := viewOf(nil)
		c.observed(claimAt("a", "10"))
		c.watched(claimAt("a", "9"))
		Expect(c.Claim("claim").ResourceVersion).To(Equal("10"))
		c.watched(claimAt("a", "10"))
		Expect(c.assumed).To(BeEmpty())
	})

	It("does not let a late reply undo a watch event", func() {
		c := viewOf(nil)
		c.watched(claimAt("a", "11"))
		c.observed(claimAt("a", "10"))
		Expect(c.Claim("claim").ResourceVersion).To(Equal("11"))
		c.gone(claimAt("a", "12"))
		c.observed(claimAt("a", "11"))
		Expect(c.Snapshot().Nodes).To(BeEmpty())
	})

	It("does not take the deletion of an earlier object for that of its namesake", func() {
		c := viewOf(nil)
		c.observed(claimAt("b", "20"))
		c.gone(claimAt("a", "12"))
		Expect(c.Claim("claim").UID).To(BeEquivalentTo("b"))
	})

	It("drops, in time, a claim that came and went while the watch was broken", func(ctx context.Context) {
		c := viewOf(nil)
		c.observed(claimAt("a", "10"))
		c.audit(ctx, time.Now())
		Expect(c.Claims()).To(HaveLen(1))
		c.audit(ctx, time.Now().Add(auditAfter))
		Expect(c.Claims()).To(BeEmpty())
	})

	It("keeps a pod that we bound on its node through updates made before the binding", func(ctx context.Context) {
		c := viewOf(nil)
		c.watched(podAt("1", ""))
		Expect(c.Bind(ctx, podAt("1", ""), "node")).To(Succeed())
		c.watched(podAt("2", ""))
		Expect(c.Snapshot().Pending).To(BeEmpty())
		Expect(c.BindingsInFlight("node")).To(BeTrue())
		Expect(c.Bind(ctx, podAt("2", ""), "other")).To(Satisfy(apierrors.IsConflict))
		c.watched(podAt("3", "node"))
		Expect(c.BindingsInFlight("node")).To(BeFalse())
		Expect(c.PodsOn("node")).To(HaveLen(1))
	})

	DescribeTable("frees the room of a failed binding",
		func(ctx context.Context, err error, podsOnNode int) {
			c := viewOf(err)
			c.watched(podAt("1", ""))
			Expect(c.Bind(ctx, podAt("1", ""), "node")).To(MatchError(err))
			Expect(c.PodsOn("node")).To(HaveLen(podsOnNode))
			Expect(c.BindingsInDoubt()).To(Equal(podsOnNode > 0))
			c.watched(podAt("2", "node"))
			Expect(c.BindingsInDoubt()).To(BeFalse())
		},
		Entry("when it was refused", apierrors.NewBadRequest("no"), 0),
		Entry("not when it may have been made", apierrors.NewTimeoutError("perhaps", 1), 1),
	)
})

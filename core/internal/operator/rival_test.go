package operator

import (
	"context"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// startingServer refuses its first list, and then shows a Lease that is held elsewhere.
type startingServer struct {
	client.Reader
	started bool
}

func (s *startingServer) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if !s.started {
		s.started = true
		return apierrors.NewForbidden(coordinationv1.Resource("leases"), "", errors.New("no role has been loaded"))
	}
	list.(*coordinationv1.LeaseList).Items = []coordinationv1.Lease{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "karpenter"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("other"), RenewTime: new(metav1.NowMicro())},
	}}
	return nil
}

var _ = It("A rival is still found after the API server has once refused to list Leases", func(ctx context.Context) {
	others := &rivals{live: &startingServer{}, opts: &Options{LeaderElectionNamespace: "kube-system"}}
	Expect(others.atStart(ctx)).To(BeEmpty())
	Expect(others.atStart(ctx)).To(HavePrefix("other holds Lease"))
})

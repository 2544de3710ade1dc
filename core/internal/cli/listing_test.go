package cli

import (
	"context"
	"errors"
	"reflect"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/trim"
	"github.com/dovetail-autoscaler/dovetail/core/internal/view"
)

var _ = Describe("A look at a cluster", func() {
	// over returns a follower of the objects, as a watch's cache holds them. It may not list the one kind.
	over := func(forbidden client.ObjectList, objects ...client.Object) *follower {
		f := newFollower(toy)
		for _, object := range objects {
			object.SetUID("known")
			trim.ForCache(object)
		}
		f.catalogOf = toy.OfflineCatalog
		f.cluster.watches = fake.NewClientBuilder().WithScheme(lo.Must(f.newScheme())).WithObjects(objects...).WithInterceptorFuncs(interceptor.Funcs{
			List: func(ctx context.Context, api client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				if reflect.TypeOf(list) == reflect.TypeOf(forbidden) {
					return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role"))
				}
				return api.List(ctx, list, options...)
			},
		}).Build()
		return f
	}
	snapshotOf := func(ctx context.Context, f *follower) *model.Snapshot {
		q := lo.Must(f.look(ctx))
		q.Settings = view.Defaults()
		return lo.Must(view.Load(q.Input)).Snapshot
	}

	It("shows rules the workloads that the controller sees, ready or not, and adds no pod for them", func(ctx SpecContext) {
		snap := snapshotOf(ctx, over(nil,
			parse[appsv1.Deployment]("{metadata: {name: web}, spec: {replicas: 1, strategy: {type: Recreate}}}"),
			parse[appsv1.StatefulSet]("{metadata: {name: db}, spec: {replicas: 3}}"),
		))
		Expect(snap.Workloads).To(ConsistOf(HaveField("Deployment", Not(BeNil())), HaveField("Ordered", true)))
		Expect(snap.Pending).To(BeEmpty())
	})

	It("keeps the room of its buffers", func(ctx SpecContext) {
		snap := snapshotOf(ctx, over(nil,
			parse[corev1.PodTemplate]("{metadata: {name: shape}, template: {spec: {"+podSpec(1)+"}}}"),
			parse[v1beta1.CapacityBuffer]("{metadata: {name: spare}, spec: {replicas: 2, podTemplateRef: {name: shape}}, status: {conditions: [{type: Provisioning}]}}"),
		))
		Expect(snap.Placeholders).To(ConsistOf(HaveField("Count", 2)))
	})

	It("goes on, with a warning each time, if it may not list StatefulSets", func(ctx SpecContext) {
		f := over(&appsv1.StatefulSetList{})
		for range 2 {
			Expect(lo.Must(f.look(ctx)).warnings).To(ContainElement(ContainSubstring("listing each StatefulSet")))
		}
	})

	It("needs PDBs only for a question about disruption", func(ctx SpecContext) {
		f := over(&policyv1.PodDisruptionBudgetList{})
		Expect(f.look(ctx)).Error().To(MatchError(ContainSubstring("forbidden")))
		f.cluster.needsPDBs = false
		Expect(f.look(ctx)).Error().NotTo(HaveOccurred())
	})
})

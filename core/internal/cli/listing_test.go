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
		f.cluster.watches = fake.NewClientBuilder().WithScheme(lo.Must(newScheme(toy.AddToScheme))).WithObjects(objects...).WithInterceptorFuncs(interceptor.Funcs{
			List: func(ctx context.Context, api client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				if reflect.TypeOf(list) == reflect.TypeOf(forbidden) {
					return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role"))
				}
				return api.List(ctx, list, options...)
			},
		}).Build()
		f.cluster.api = f.cluster.watches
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

	DescribeTable("needs, only for a question about disruption,",
		func(ctx SpecContext, kind client.ObjectList) {
			f := over(kind)
			Expect(f.look(ctx)).Error().To(MatchError(ContainSubstring("forbidden")))
			f.cluster.judgesEvictions = false
			Expect(f.look(ctx)).Error().NotTo(HaveOccurred())
		},
		Entry("PDBs", &policyv1.PodDisruptionBudgetList{}),
		Entry("Deployments", &appsv1.DeploymentList{}),
	)

	bufferOf := func(source string) client.Object {
		return parse[v1beta1.CapacityBuffer]("{metadata: {name: spare}, spec: {replicas: 2, " + source + "}, status: {conditions: [{type: Provisioning}]}}")
	}

	It("takes a buffer's workload from the API server, since watches keep no template", func(ctx SpecContext) {
		web := parse[appsv1.Deployment]("{metadata: {name: web}, spec: {template: {spec: {" + podSpec(1) + "}}}}")
		f := over(nil, web.DeepCopy(), bufferOf("scalableRef: {apiGroup: apps, kind: Deployment, name: web}"))
		f.cluster.api = fake.NewFakeClient(web)
		Expect(snapshotOf(ctx, f).Placeholders).To(ConsistOf(HaveField("Group.Requests", HaveKeyWithValue(corev1.ResourceCPU, int64(1000)))))
	})

	It("warns each time of a buffer whose template it may not read, and asks once", func(ctx SpecContext) {
		f, asked := over(nil, bufferOf("podTemplateRef: {name: shape}")), 0
		f.cluster.api = interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
			Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
				asked++
				return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role"))
			},
		})
		for range 2 {
			Expect(lo.Must(f.look(ctx)).warnings).To(ContainElement(ContainSubstring("spare is left out: forbidden")))
		}
		Expect(asked).To(Equal(1))
	})

	It("does not list a kind whose feature gate is off", func(ctx SpecContext) {
		f := over(&v1beta1.CapacityBufferList{})
		f.cluster.gatedOff = []model.Use{model.Buffers}
		Expect(lo.Must(f.look(ctx)).warnings).NotTo(ContainElement(ContainSubstring("CapacityBuffer")))
	})
})

package provider

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	"github.com/dovetail-autoscaler/dovetail/core/apis/autoscaling/v1beta1"
	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/engine"
	"github.com/dovetail-autoscaler/dovetail/core/manifest"
	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

const examplesDir = "../../../../examples"

// example is files of examples/ as input for the engine.
type example struct{ engine.Input }

func readExamples(ctx context.Context, names ...string) *example {
	GinkgoHelper()
	d, scheme := Definition(), runtime.NewScheme()
	Expect(errors.Join(v1.AddToScheme(scheme), v1beta1.AddToScheme(scheme), d.AddToScheme(scheme))).To(Succeed())
	paths := lo.Map(names, func(name string, _ int) string { return filepath.Join(examplesDir, name) })
	read, err := manifest.Read(ctx, paths, manifest.Options{Scheme: scheme, CRDs: append(apis.CRDs(apis.Options{WellKnown: d.Labels.WellKnown, RestrictedDomains: d.Labels.RestrictedDomains}), d.CRDs()...)})
	Expect(err).NotTo(HaveOccurred())
	Expect(read.Warnings).To(Or(BeEmpty(), ConsistOf(ContainSubstring("commitments.yaml: passed over"))))
	e := &example{engine.Input{Labels: d.Labels, Catalogs: map[string]*cloudprovider.Catalog{}, Now: time.Now()}}
	e.Objects = lo.Map(read.Objects, func(o manifest.Object, _ int) runtime.Object { return o })
	for _, pool := range allOf[*v1.NodePool](e) {
		class, found := lo.Find(allOf[*awsv1.EC2NodeClass](e), func(c *awsv1.EC2NodeClass) bool { return c.Name == pool.Spec.Template.Spec.NodeClassRef.Name })
		Expect(found).To(BeTrue(), "the class of %s", pool.Name)
		e.Catalogs[pool.Name] = lo.Must(d.OfflineCatalog(cloudprovider.CatalogRequest{Class: class, Pools: []*v1.NodePool{pool}}))
	}
	return e
}

func allOf[T runtime.Object](e *example) []T {
	return lo.FilterMap(e.Objects, func(o runtime.Object, _ int) (T, bool) {
		typed, ok := o.(T)
		return typed, ok
	})
}

func firstOf[T runtime.Object](e *example) T { return allOf[T](e)[0] }

func (e *example) workload() *corev1.PodSpec {
	return &firstOf[*appsv1.Deployment](e).Spec.Template.Spec
}

// plan plans the example, in which every pod must find a place.
func (e *example) plan(ctx context.Context) *engine.Plan {
	GinkgoHelper()
	plan, err := engine.Provision(ctx, e.Input)
	Expect(err).NotTo(HaveOccurred())
	Expect(plan).To(And(HaveField("Unplaced", BeEmpty()), HaveField("Nodes", Not(BeEmpty()))))
	Expect(plan.Warnings).To(Or(BeEmpty(), ConsistOf(ContainSubstring("CapacityBuffer feature gate"))))
	return plan
}

func (e *example) nodes(ctx context.Context) []engine.Node {
	GinkgoHelper()
	return e.plan(ctx).Nodes
}

func (e *example) unplaced(ctx context.Context) []engine.Unplaced {
	return lo.Must(engine.Provision(ctx, e.Input)).Unplaced
}

// run replaces the example's one Deployment by its planned fleet, launched a day ago, whose
// claims have the condition. Its PDB, which must give a count, allows all that it may.
func (e *example) run(ctx context.Context, condition string) {
	deployment, born := firstOf[*appsv1.Deployment](e), metav1.NewTime(e.Now.Add(-24*time.Hour))
	for i, planned := range e.nodes(ctx) {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("node-", i), CreationTimestamp: born}
		meta.Labels = lo.Assign(planned.Labels, map[string]string{corev1.LabelHostname: meta.Name, v1.LabelRegistered: "true", v1.LabelInitialized: "true"})
		claim := &v1.NodeClaim{ObjectMeta: meta, Status: v1.NodeClaimStatus{ProviderID: meta.Name, NodeName: meta.Name}}
		claim.Spec.NodeClaimTemplateSpec = firstOf[*v1.NodePool](e).Spec.Template.Spec
		for _, kind := range []string{v1.ConditionLaunched, v1.ConditionRegistered, v1.ConditionInitialized, condition} {
			claim.Status.Conditions = append(claim.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, LastTransitionTime: born})
		}
		e.Objects = append(e.Objects, claim, &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{ProviderID: meta.Name}, Status: corev1.NodeStatus{
			Capacity: planned.Allocatable, Allocatable: planned.Allocatable, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}})
		for j := range lo.Sum(lo.Values(planned.Pods)) {
			pod := &corev1.Pod{Spec: *e.workload(), ObjectMeta: metav1.ObjectMeta{
				Namespace: deployment.Namespace, Name: fmt.Sprint(meta.Name, "-", j), Labels: deployment.Spec.Template.Labels, CreationTimestamp: born,
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment.Name, Controller: new(true)}},
			}}
			pod.Spec.NodeName = meta.Name
			pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
			e.Objects = append(e.Objects, pod)
		}
	}
	dropAll[*appsv1.Deployment](e)
	for _, budget := range allOf[*policyv1.PodDisruptionBudget](e) {
		budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DisruptionsAllowed: budget.Spec.MaxUnavailable.IntVal}
	}
}

func dropAll[T runtime.Object](e *example) {
	e.Objects = slices.DeleteFunc(e.Objects, func(o runtime.Object) bool {
		_, drop := o.(T)
		return drop
	})
}

func (e *example) disruption(ctx context.Context) *engine.Disruption {
	return lo.Must(engine.Disrupt(ctx, e.Input, engine.DisruptionSettings{}))
}

func labeled(key string, values ...string) types.GomegaMatcher {
	return HaveField("Labels", HaveKeyWithValue(key, BeElementOf(values)))
}

func holding(nodes []engine.Node, workload string) []engine.Node {
	return lo.Filter(nodes, func(n engine.Node, _ int) bool { return n.Pods[workload] > 0 })
}

func podsOf(nodes []engine.Node, workload string) int {
	return lo.SumBy(nodes, func(n engine.Node) int { return n.Pods[workload] })
}

func podsByZone(nodes []engine.Node, workload string) []int {
	return lo.MapToSlice(lo.GroupBy(nodes, func(n engine.Node) string { return n.Zone }), func(_ string, inZone []engine.Node) int {
		return podsOf(inZone, workload)
	})
}

var _ = Describe("The example", func() {
	It("files can all be applied together", func(ctx context.Context) {
		Expect(readExamples(ctx, ".").nodes(ctx)).To(ContainElements(HaveField("NodePool", "gpu"), HaveField("NodePool", "spot")))
	})

	It("classes have an encrypted gp3 disk, NodePools a limit, and services a probe and a PDB", func(ctx context.Context) {
		e := readExamples(ctx, ".")
		Expect(allOf[*awsv1.EC2NodeClass](e)).To(HaveEach(HaveField("Spec.BlockDeviceMappings", ConsistOf(And(
			HaveField("EBS.Encrypted", HaveValue(BeTrue())), HaveField("EBS.VolumeType", HaveValue(BeEquivalentTo("gp3"))),
		)))))
		Expect(allOf[*v1.NodePool](e)).To(HaveEach(HaveField("Spec.Limits", Not(BeEmpty()))))
		for _, deployment := range allOf[*appsv1.Deployment](e) {
			Expect(deployment.Spec.Template.Spec.Containers).To(HaveEach(HaveField("ReadinessProbe", Not(BeNil()))), deployment.Name)
			if deployment.Name != "worker" { // It runs on spot, where a PDB cannot keep it.
				Expect(allOf[*policyv1.PodDisruptionBudget](e)).To(ContainElement(HaveField("Spec.Selector", deployment.Spec.Selector)), deployment.Name)
			}
		}
	})

	It("general spreads its service evenly over zones, and gives each cache pod a node", func(ctx context.Context) {
		nodes := readExamples(ctx, "general.yaml").nodes(ctx)
		Expect(nodes).To(HaveEach(And(labeled(corev1.LabelArchStable, "amd64"), HaveField("CapacityType", "on-demand"))))
		zones := podsByZone(nodes, "default/web")
		Expect(len(zones)).To(BeNumerically(">=", 3))
		Expect(lo.Max(zones) - lo.Min(zones)).To(BeNumerically("<=", 1))
		Expect(holding(nodes, "default/cache")).To(HaveLen(3))
	})

	It("spot buys spot of many types, keeps the coordinator off it, and falls back on on-demand", func(ctx context.Context) {
		e := readExamples(ctx, "spot.yaml")
		nodes := e.nodes(ctx)
		Expect(holding(nodes, "default/coordinator")).To(HaveEach(HaveField("CapacityType", "on-demand")))
		Expect(lo.Without(lo.Map(nodes, func(n engine.Node, _ int) string { return n.CapacityType }), "spot")).To(HaveLen(2), "one for each coordinator")
		Expect(lo.Filter(nodes, func(n engine.Node, _ int) bool { return n.CapacityType == "spot" })).To(HaveEach(HaveField("Alternatives", BeNumerically(">=", 14))))

		e.Catalogs["spot"] = &cloudprovider.Catalog{InstanceTypes: lo.Map(e.Catalogs["spot"].InstanceTypes, func(t *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
			short := *t
			short.Offerings = lo.Map(t.Offerings, func(o cloudprovider.Offering, _ int) cloudprovider.Offering {
				o.Unavailable = o.CapacityType == "spot"
				return o
			})
			return &short
		})}
		Expect(e.nodes(ctx)).To(HaveEach(HaveField("CapacityType", "on-demand")))
	})

	It("spot leaves no workload without a pod when one spot pool is lost, and its pods stop within a minute", func(ctx context.Context) {
		e := readExamples(ctx, "spot.yaml")
		Expect(e.plan(ctx).Exposure).To(HaveKeyWithValue("spotPool", HaveField("Workloads", 0)))
		Expect(e.workload().TerminationGracePeriodSeconds).To(HaveValue(BeNumerically("<=", 60)))
	})

	It("job puts every pod in the batch NodePool, which takes no others and moves none for a saving", func(ctx context.Context) {
		e := readExamples(ctx, "job.yaml", "general.yaml")
		batch, others := lo.FilterReject(e.nodes(ctx), func(n engine.Node, _ int) bool { return n.NodePool == "batch" })
		Expect(batch).To(HaveEach(HaveField("Pods", HaveLen(1))))
		Expect(podsOf(batch, "default/render")).To(BeEquivalentTo(*firstOf[*batchv1.Job](e).Spec.Parallelism))
		Expect(holding(others, "default/render")).To(BeEmpty())
		Expect(firstOf[*v1.NodePool](e).Spec.Disruption.ConsolidationPolicy).To(BeEquivalentTo("WhenEmpty"))
	})

	It("statefulset loses one pod and no workload with a node or a zone, and allows one eviction", func(ctx context.Context) {
		e := readExamples(ctx, "statefulset.yaml")
		onePod := And(HaveField("Pods", 1), HaveField("Workloads", 0))
		Expect(e.plan(ctx).Exposure).To(And(HaveKeyWithValue("node", onePod), HaveKeyWithValue("zone", onePod)))
		set, class := firstOf[*appsv1.StatefulSet](e), firstOf[*storagev1.StorageClass](e)
		Expect(set.Spec.VolumeClaimTemplates).To(HaveEach(HaveField("Spec.StorageClassName", HaveValue(Equal(class.Name)))))
		Expect(class.VolumeBindingMode).To(HaveValue(Equal(storagev1.VolumeBindingWaitForFirstConsumer)))
		Expect(firstOf[*policyv1.PodDisruptionBudget](e).Spec).To(And(HaveField("Selector", set.Spec.Selector), HaveField("MaxUnavailable.IntVal", int32(1))))
	})

	DescribeTable("buffer keeps room",
		func(ctx context.Context, when string, placeholders int) {
			e := readExamples(ctx, "buffer.yaml")
			e.Now = lo.Must(time.Parse(time.RFC3339, when))
			Expect(podsOf(e.nodes(ctx), "default/checkout"+engine.BufferSuffix)).To(Equal(placeholders))
		},
		Entry("for 20 pods from half past seven on a Monday in Berlin", "2026-07-20T07:31:00+02:00", 20),
		Entry("for 4 before then", "2026-07-20T07:29:00+02:00", 4),
		Entry("for 4 on a Saturday", "2026-07-18T12:00:00+02:00", 4),
	)

	It("commitments turn general's plan to the types that are paid for, and lower the bill", func(ctx context.Context) {
		e := readExamples(ctx, "general.yaml")
		unaware := e.plan(ctx)
		var file struct{ Commitments []cloudprovider.Commitment }
		Expect(yaml.Unmarshal(lo.Must(os.ReadFile(filepath.Join(examplesDir, "commitments.yaml"))), &file)).To(Succeed())
		e.Commitments = file.Commitments
		aware := e.plan(ctx)
		for _, family := range []string{"r6i", "m5", "c6i"} {
			Expect(unaware.Nodes).NotTo(ContainElement(labeled(awsv1.LabelInstanceFamily, family)))
			Expect(aware.Nodes).To(ContainElement(labeled(awsv1.LabelInstanceFamily, family)))
		}
		Expect(aware.Cost - aware.Covered).To(BeNumerically("<", unaware.Cost/4))
	})

	It("gpu is explained by the cheapest GPU type that fits", func(ctx context.Context) {
		Expect(engine.Explain(ctx, readExamples(ctx, "gpu.yaml").Input, "default", "inference")).To(
			HaveField("Pools", ConsistOf(And(HaveField("Fits", true), HaveField("Reason", MatchRegexp(`cheapest .* g4dn\.xlarge`))))))
	})

	It("arm draws the pods that opt in away from the general pool, and no others", func(ctx context.Context) {
		nodes := readExamples(ctx, "general.yaml", "arm.yaml").nodes(ctx)
		Expect(holding(nodes, "default/api")).To(ContainElement(labeled(corev1.LabelArchStable, "arm64")))
		Expect(append(holding(nodes, "default/web"), holding(nodes, "default/cache")...)).To(HaveEach(labeled(corev1.LabelArchStable, "amd64")))
	})

	It("gpu runs the device plugin on its nodes alone, and keeps other work off them", func(ctx context.Context) {
		e := readExamples(ctx, "gpu.yaml", "general.yaml")
		nodes := e.nodes(ctx)
		Expect(holding(nodes, "default/inference")).To(HaveEach(And(labeled(awsv1.LabelInstanceGPUManufacturer, "nvidia"), HaveField("Pods", HaveLen(1)))))
		for _, node := range nodes {
			daemons := int(node.Requested.Pods().Value()) - lo.Sum(lo.Values(node.Pods))
			Expect(daemons).To(Equal(lo.Ternary(node.NodePool == "gpu", 1, 0)), node.InstanceType)
		}
		firstOf[*appsv1.Deployment](e).Spec.Replicas = new(int32(9))
		Expect(e.unplaced(ctx)).To(ConsistOf(HaveField("Count", 1)), "the pool's limit is 8 GPUs")
	})

	It("no-burstable refuses the burstable types that would otherwise win, and flex types", func(ctx context.Context) {
		e := readExamples(ctx, "no-burstable.yaml")
		Expect(e.nodes(ctx)).NotTo(ContainElement(labeled(awsv1.LabelInstanceCategory, "t")))
		for _, name := range []string{"t3.large", "m7i-flex.large"} {
			e.workload().NodeSelector = map[string]string{corev1.LabelInstanceTypeStable: name}
			Expect(e.unplaced(ctx)).NotTo(BeEmpty(), name)
		}
		e.workload().NodeSelector, firstOf[*v1.NodePool](e).Spec.Template.Spec.Requirements = nil, nil
		Expect(e.nodes(ctx)).To(ContainElement(labeled(awsv1.LabelInstanceCategory, "t")))
	})

	DescribeTable("office-hours",
		func(ctx context.Context, when, cause string, moves bool) {
			e := readExamples(ctx, "office-hours.yaml")
			e.Now = lo.Must(time.Parse(time.RFC3339, when))
			e.run(ctx, lo.Ternary(cause == "Drifted", v1.ConditionDrifted, v1.ConditionConsolidatable))
			if cause == "Empty" {
				dropAll[*corev1.Pod](e)
			}
			if moves {
				Expect(e.disruption(ctx)).To(HaveField("Moves", ContainElement(HaveField("Cause", cause))))
			} else {
				Expect(e.disruption(ctx)).To(And(HaveField("Moves", BeEmpty()), HaveField("Stays", HaveEach(HaveField("Code", "Budget")))))
			}
		},
		Entry("keeps a drifted node from nine on a summer Monday in Berlin", "2026-07-20T09:01:00+02:00", "Drifted", false),
		Entry("keeps it until six on a winter Friday", "2026-01-16T17:59:00+01:00", "Drifted", false),
		Entry("replaces it in the evening", "2026-07-20T18:01:00+02:00", "Drifted", true),
		Entry("replaces it on a Saturday", "2026-07-18T12:00:00+02:00", "Drifted", true),
		Entry("removes an empty node at noon", "2026-07-20T12:00:00+02:00", "Empty", true),
	)

	Describe("load-balancer", func() {
		It("makes each wait outlast the one before", func(ctx context.Context) {
			e := readExamples(ctx, "load-balancer.yaml")
			service, pod := firstOf[*corev1.Service](e), e.workload()
			Expect(service.Spec.Selector).To(Equal(firstOf[*appsv1.Deployment](e).Spec.Template.Labels))
			_, delay, _ := strings.Cut(service.Annotations["service.beta.kubernetes.io/aws-load-balancer-target-group-attributes"], "deregistration_delay.timeout_seconds=")
			waits := []time.Duration{
				lo.Must(time.ParseDuration(delay + "s")),
				time.Duration(pod.Containers[0].Lifecycle.PreStop.Sleep.Seconds) * time.Second,
				time.Duration(*pod.TerminationGracePeriodSeconds) * time.Second,
				lo.Must(time.ParseDuration(firstOf[*v1.NodePool](e).Spec.Template.Metadata.Annotations["dovetail.sh/load-balancer-wait"])),
			}
			Expect(slices.IsSorted(waits)).To(BeTrue(), "%v", waits)
		})

		It("spreads the service, and takes no node while a pod is already down", func(ctx context.Context) {
			e := readExamples(ctx, "load-balancer.yaml")
			Expect(podsByZone(e.nodes(ctx), "storefront/storefront")).To(HaveEach(BeNumerically("<=", 2)))
			e.run(ctx, v1.ConditionDrifted)
			budget := firstOf[*policyv1.PodDisruptionBudget](e)
			Expect(e.disruption(ctx).Moves).To(HaveLen(1))
			budget.Status.DisruptionsAllowed--
			Expect(e.disruption(ctx)).To(And(HaveField("Moves", BeEmpty()), HaveField("Stays", HaveEach(HaveField("Reason", ContainSubstring("storefront/storefront"))))))
		})
	})
})

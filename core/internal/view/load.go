package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis/v1alpha1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// maxPods is the most pods that Kubernetes supports in a cluster.
const maxPods = 150_000

// Input is a cluster, real or imagined.
type Input struct {
	// Objects are defaulted as the API server would. Those that are not of [model.Kinds] are passed over.
	Objects []runtime.Object
	// Catalogs says what each NodePool can launch, by pool name. A pool without one is not used.
	Catalogs map[string]*cloudprovider.Catalog
	// Unready says, by pool name, why a pool launches nothing. Its catalogue only prices its nodes.
	Unready  map[string]string
	Labels   cloudprovider.Labels
	Now      time.Time
	Settings Settings
	Expand   Expand
	// NodeClaims asks that each node of an answer come with its NodeClaim.
	NodeClaims bool
}

// PriceSource says where the prices come from.
func (in Input) PriceSource() string {
	sources := lo.Compact(lo.MapToSlice(in.Catalogs, func(_ string, c *cloudprovider.Catalog) string { return c.Source }))
	slices.Sort(sources)
	if slices.ContainsFunc(in.Objects, func(o runtime.Object) bool { _, ok := o.(*v1alpha1.NodeOverlay); return ok }) {
		sources = append(sources, "NodeOverlays applied")
	}
	return strings.Join(slices.Compact(sources), "; ")
}

// Expand says which workloads stand for those of their replicas that are not among the pods.
type Expand int

const (
	// ExpandAll is for files, which may have workloads without their pods.
	ExpandAll Expand = iota
	// ExpandNew is for a cluster that was listed whole, perhaps with manifests laid over it. A
	// workload that has a UID is the cluster's, and has made whatever pods it is going to.
	ExpandNew
	// ExpandNone takes the pods as they are.
	ExpandNone
)

// World is the cluster that an input would become once its controllers had made their pods.
type World struct {
	Snapshot *model.Snapshot
	// State is what Snapshot was taken from, for a caller that goes on to change the cluster.
	State *model.State
	// Pods are all the unfinished pods.
	Pods []*model.Pod
	// Warnings name input that was passed over.
	Warnings []string

	in        Input
	admission *admission
	// unbound counts the pods and placeholders without a node.
	unbound int
	// workloads names the workload of each pod that has one.
	workloads map[*corev1.Pod]string
}

// Load is the one way from objects to a snapshot. Equal inputs give equal snapshots, whatever the
// order of the objects, and the input is left unchanged.
func Load(in Input) (*World, error) {
	w := &World{in: in, State: model.NewState(in.Labels), admission: newAdmission(in.Objects), workloads: map[*corev1.Pod]string{}}
	if err := in.Settings.check(inWords); err != nil {
		return nil, err
	}
	w.State.SetCommitments(in.Settings.Commitments)
	w.State.SetResilienceBudget(in.Settings.ResilienceBudget)
	w.State.SetLimits(in.Settings.ClusterLimits, in.Settings.CostLimit)
	var pods []*corev1.Pod
	for _, object := range in.Objects {
		switch o := object.(type) {
		case *corev1.Pod:
			if !model.Finished(o) {
				pods = append(pods, w.admission.existingPod(o))
			}
		case *appsv1.DaemonSet:
			admitted := *o
			admitted.Spec.Template.Spec = w.admission.newPod(o.Namespace, o.Name, &o.Spec.Template).Spec
			w.State.Set(&admitted)
		case *corev1.PersistentVolumeClaim:
			w.State.Set(w.admission.claim(o))
		default:
			w.State.Set(object)
		}
	}
	if err := w.addCatalogs(); err != nil {
		return nil, err
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	if err := w.addPods(pods, workloadsOf(in.Objects)); err != nil {
		return nil, err
	}
	// Only a cluster that was listed whole is known to lack a Deployment.
	if in.Expand != ExpandNew {
		w.State.AssumeDeployments()
	}
	if err := w.addBuffers(in.Objects); err != nil {
		return nil, err
	}

	w.Snapshot = w.State.Snapshot(in.Now)
	w.warnOfSkipped()
	w.warnOfPricing()
	w.Warnings = slices.Compact(slices.Sorted(slices.Values(w.Warnings)))
	return w, nil
}

func (w *World) add(pod *corev1.Pod, count int, workload string) error {
	if workload != "" {
		w.workloads[pod] = workload
	}
	w.Pods = append(w.Pods, w.State.AddReplicas(pod, count))
	if pod.Spec.NodeName == "" {
		w.unbound += count
	}
	if w.unbound > maxPods {
		return tooMany(w.WorkloadOf(w.Pods[len(w.Pods)-1]))
	}
	return nil
}

func tooMany(workload string) error {
	return fmt.Errorf("%s brings the pods without a node to more than %d, the most that one plan takes", workload, maxPods)
}

// NewPod returns the pod, as yet without a name, that the template gives once it is admitted.
func (w *World) NewPod(namespace string, template *corev1.PodTemplateSpec) *corev1.Pod {
	return w.admission.newPod(namespace, "", template)
}

// WorkloadOf returns "namespace/name" of the pod's workload if that is in the input, and otherwise of the pod.
func (w *World) WorkloadOf(pod *model.Pod) string {
	if name, ok := w.workloads[pod.Object]; ok {
		return name
	}
	return pod.String()
}

// Named returns the pods of the workload of that name, or else the pod itself.
func (w *World) Named(name string) []*model.Pod {
	if pods := lo.Filter(w.Pods, func(pod *model.Pod, _ int) bool { return w.WorkloadOf(pod) == name }); len(pods) > 0 {
		return pods
	}
	return lo.Filter(w.Pods, func(pod *model.Pod, _ int) bool { return pod.String() == name })
}

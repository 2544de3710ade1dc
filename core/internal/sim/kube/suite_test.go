package kube_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	. "github.com/dovetail-autoscaler/dovetail/core/internal/plantest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/kube"
	"github.com/dovetail-autoscaler/dovetail/core/internal/sim/story"
)

func TestKube(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Simulated Kubernetes")
}

type cluster struct{ *kube.Cluster }

func newCluster(nodes ...*corev1.Node) cluster { return seeded(1, nodes...) }

func seeded(seed uint64, nodes ...*corev1.Node) cluster {
	c := cluster{kube.New(model.NewState(Keys), podtest.Now, seed)}
	for _, node := range nodes {
		c.Join(node)
	}
	return c
}

func (c cluster) wait(d time.Duration) {
	for range d / kube.Tick {
		c.Step()
	}
}

// deploy starts a revision of the Deployment, whose pods take that long to become ready.
func (c cluster) deploy(d *appsv1.Deployment, startSeconds string) {
	prototype := model.PodFromTemplate(d.Namespace, "", &d.Spec.Template)
	podtest.Annotated(story.AnnotationStartSeconds, startSeconds)(prototype)
	c.ApplyDeployment(d, prototype)
}

// run deploys pods that are ready at once, and lets them start.
func (c cluster) run(d *appsv1.Deployment) {
	c.deploy(d, "0")
	c.wait(2 * time.Second)
}

func (c cluster) scale(name string, replicas int32) {
	d := kube.Get[*appsv1.Deployment](c.Cluster, "default", name).DeepCopy()
	d.Spec.Replicas = &replicas
	c.ApplyDeployment(d, nil)
}

// pods returns the Deployment's pods, by node and then by name.
func (c cluster) pods(name string) []*corev1.Pod {
	return slices.SortedFunc(slices.Values(c.State.PodsOf(model.Owner{Kind: model.KindDeployment, Namespace: "default", Name: name})), func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Spec.NodeName, b.Spec.NodeName), cmp.Compare(a.Name, b.Name))
	})
}

// nodesOf returns the node of each pod of the Deployment, with "" for none.
func (c cluster) nodesOf(name string) []string {
	return lo.Map(c.pods(name), func(pod *corev1.Pod, _ int) string { return pod.Spec.NodeName })
}

func live(pod *corev1.Pod) bool    { return pod.DeletionTimestamp == nil }
func serving(pod *corev1.Pod) bool { return live(pod) && model.PodReady(pod) }

func revisionOf(pod *corev1.Pod) string { return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] }

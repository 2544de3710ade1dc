package lifecycle_test

import (
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lifecycle"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
	"github.com/dovetail-autoscaler/dovetail/core/internal/podtest"
)

// cluster has the pool "general", the Deployment "web", a node "old" that is being deleted, and a
// node "other". Its fields may be edited between looks. It is its own Room.
type cluster struct {
	lifecycle.Pacing
	now, mustGoSince time.Time
	memory           lifecycle.Memory
	pool             *v1.NodePool
	deployment       *appsv1.Deployment
	nodes            map[string]*corev1.Node
	claims           map[string]*v1.NodeClaim
	pods             []*corev1.Pod
	pdbs             []policyv1.PodDisruptionBudget

	awaitsRoom, stranded, placed, withheld bool
	unplaced                               int
}

// newCluster has the pods web-0 and up ready: first those on the old node, then those elsewhere.
func newCluster(wanted int32, onOld, elsewhere int) *cluster {
	c := &cluster{
		Pacing: lifecycle.Pacing{SuccessorTimeout: timeout}, now: now, mustGoSince: now,
		pool:       &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "general"}},
		deployment: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: &wanted}},
		nodes:      map[string]*corev1.Node{}, claims: map[string]*v1.NodeClaim{},
	}
	for _, name := range []string{"old", "other"} {
		named := metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{v1.LabelNodePool: "general"}}
		c.nodes[name] = &corev1.Node{
			ObjectMeta: named, Spec: corev1.NodeSpec{ProviderID: name},
			Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}
		c.claims[name] = &v1.NodeClaim{ObjectMeta: named, Status: v1.NodeClaimStatus{ProviderID: name, NodeName: name}}
	}
	c.delete("old", nil)
	for i := range onOld + elsewhere {
		// The workload has changed of late, so that what it lacks is not excused.
		c.run(lo.Ternary(i < onOld, "old", "other"), web(i, podtest.Readiness(corev1.ConditionTrue, time.Minute)))
	}
	return c
}

func (c *cluster) delete(node string, annotations map[string]string) {
	at := new(metav1.NewTime(now))
	c.nodes[node].DeletionTimestamp, c.claims[node].DeletionTimestamp, c.claims[node].Annotations = at, at, annotations
}

func (c *cluster) run(node string, pods ...*corev1.Pod) {
	for _, p := range pods {
		p.Spec.NodeName = node
		c.pods = append(c.pods, p)
	}
}

func (c *cluster) PodsOn(node string) []*corev1.Pod {
	return lo.Filter(c.pods, func(p *corev1.Pod, _ int) bool { return p.Spec.NodeName == node })
}

func (c *cluster) AwaitsRoom(*corev1.Pod) bool { return c.awaitsRoom }
func (c *cluster) Stranded(*corev1.Pod) bool   { return c.stranded }
func (c *cluster) Unplaced(*corev1.Pod) int    { return c.unplaced }

// pdbsOf indexes the budgets as a snapshot does.
func pdbsOf(budgets ...policyv1.PodDisruptionBudget) model.PDBs {
	state := model.NewState(cloudprovider.Labels{})
	for _, budget := range budgets {
		state.Set(&budget)
	}
	return state.PDBs()
}

func (c *cluster) pacer() lifecycle.Pacer {
	state := model.NewState(cloudprovider.Labels{})
	state.Set(c.pool)
	state.Set(c.deployment)
	for name, node := range c.nodes {
		state.Set(node)
		state.Set(c.claims[name])
	}
	for _, p := range c.pods {
		state.Set(p)
	}
	return lifecycle.Pacer{
		Pacing: c.Pacing, Cluster: lifecycle.ClusterOf(state.Snapshot(c.now)), PDBs: pdbsOf(c.pdbs...), Memory: &c.memory, Now: c.now, MustGoSince: c.mustGoSince,
	}
}

func (c *cluster) drain() []lifecycle.Step {
	return c.pacer().Drain(lifecycle.Drain{
		Node: c.nodes["old"], Claim: c.claims["old"], Pods: c.PodsOn("old"), Room: c, Placed: c.placed, Withheld: func(*corev1.Pod) bool { return c.withheld },
	})
}

// drainFor looks every half minute, and returns the last steps.
func (c *cluster) drainFor(period time.Duration, between func()) []lifecycle.Step {
	for end := c.now.Add(period); c.now.Before(end); c.now = lo.Earliest(c.now.Add(30*time.Second), end) {
		c.drain()
		between()
	}
	return c.drain()
}

// choose returns the names of the old node's pods whose turn it is.
func (c *cluster) choose() []string {
	chosen, _ := c.pacer().Choose(c.PodsOn("old"))
	return lo.Map(chosen, func(p *corev1.Pod, _ int) string { return p.Name })
}

type change = func(*cluster)

func (c *cluster) with(changes ...change) *cluster {
	for _, change := range changes {
		change(c)
	}
	return c
}

// first edits web-0.
func first(edits ...edit) change {
	return func(c *cluster) {
		for _, edit := range edits {
			edit(c.pods[0])
		}
	}
}

func deleted(node, annotation string, left time.Duration) change {
	return func(c *cluster) { c.delete(node, endsIn(annotation, left)) }
}

func unpaced(c *cluster) { c.SuccessorTimeout = 0 }

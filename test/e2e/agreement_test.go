package e2e_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/test/internal/awssim"
)

// answer is what `plan` says, with or without --disrupt.
type answer struct {
	Nodes []namedNode
	Moves []namedMove
}

type namedMove struct {
	Remove, Add []namedNode
	Evictions   int
}

// namedNode has no zone, since a launch may choose any that costs the same.
type namedNode struct {
	Name, NodePool, InstanceType string
	Pods                         map[string]int
}

// ask runs a command, and keeps what it says of the story's pools.
func (s story) ask(ctx context.Context, input string, args ...string) (a answer) {
	GinkgoHelper()
	// The exit status is not zero if another story has left a pod without a place.
	printed, err := cluster.Command(ctx, input, append(args, "-o", "json")...)
	Expect(json.Unmarshal([]byte(printed), &a)).To(Succeed(), "%v", err)
	ours := func(node namedNode, _ int) bool { return strings.HasPrefix(node.NodePool, string(s)+".") }
	return answer{lo.Filter(a.Nodes, ours), lo.Filter(a.Moves, func(m namedMove, i int) bool { return ours(m.Remove[0], i) })}
}

// askSnapshot does the same with a snapshot in the cluster's place.
func (s story) askSnapshot(ctx context.Context, args ...string) answer {
	GinkgoHelper()
	snapshot, err := cluster.Command(ctx, "", "snapshot")
	Expect(err).NotTo(HaveOccurred())
	return s.ask(ctx, snapshot, append(args, "-f", "-")...)
}

// filled is a node's type, and how many of the story's pods it has.
type filled struct {
	Type string
	Pods int
}

func asPlanned(nodes []namedNode) []filled {
	return lo.Map(nodes, func(node namedNode, _ int) filled { return filled{node.InstanceType, lo.Sum(lo.Values(node.Pods))} })
}

// boughtAfter describes the instances that were launched after the story's first few, ended ones included.
func (s story) boughtAfter(few int) func() []filled {
	return func() []filled {
		running := s.running()
		return lo.Map(s.launched()[few:], func(i awssim.Instance, _ int) filled {
			return filled{i.Type, lo.CountBy(running, func(p placement) bool { return p.Node == i.NodeName })}
		})
	}
}

var _ = It("The commands name the nodes that the controller then buys and replaces, beside a drain that a PDB blocks", func(ctx context.Context) {
	s := begin(ctx, "agree")
	DeferCleanup(func() error { return cluster.StartController() })
	s.addPool(ctx, pool{requirements: types("m5.large", "m5.xlarge"), consolidateAfter: "1s"})
	s.deploy(ctx, "locked", 2, "700m", "1Gi")
	s.protect(ctx, "locked", 0)
	Eventually(func() (int32, error) {
		var pdb policyv1.PodDisruptionBudget
		err := cluster.Client.Get(ctx, client.ObjectKey{Namespace: string(s), Name: "locked"}, &pdb)
		return pdb.Status.CurrentHealthy, err
	}).Should(BeEquivalentTo(2))
	Eventually(s.running).Should(HaveLen(2))
	draining := lo.Uniq(lo.Map(s.running(), func(p placement, _ int) string { return p.Node }))
	for _, node := range draining {
		deleteNode(ctx, node)
	}
	Eventually(s.nodes(func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1.TaintKeyDisrupted })
	})).Should(ConsistOf(draining))

	By("planning while the controller is stopped")
	cluster.KillController()
	// These fill one m5.xlarge, so a plan that made room for the locked pods too would differ.
	s.deploy(ctx, "batch", 1, "3", "1Gi")
	s.deploy(ctx, "web", 2, "300m", "1Gi")
	Eventually(func() int {
		return lo.CountBy(cluster.Fleet().Pending, func(pod *corev1.Pod) bool { return pod.Namespace == string(s) && len(pod.Status.Conditions) > 0 })
	}).Should(Equal(3), "kube-scheduler should refuse them")
	plan, before := s.ask(ctx, "", "plan"), len(s.launched())
	Expect(asPlanned(plan.Nodes)).To(ConsistOf(filled{"m5.xlarge", 3}))
	Expect(s.askSnapshot(ctx, "plan")).To(Equal(plan))

	Expect(cluster.StartController()).To(Succeed())
	Eventually(s.boughtAfter(before)).Should(ConsistOf(asPlanned(plan.Nodes)))
	large := s.launched()[before]
	Eventually(s.nodes(closed)).Should(ConsistOf(draining))
	Eventually(func() (string, error) {
		return cluster.Command(ctx, "", "explain", "node", large.NodeName, "-o", "json")
	}).ShouldNot(ContainSubstring(`"Starting"`))

	By("previewing a consolidation while it is stopped again")
	cluster.KillController()
	s.scale(ctx, "batch", 0)
	Eventually(func() []namedMove { return s.ask(ctx, "", "plan", "--disrupt").Moves }).Should(HaveLen(1))
	preview := s.ask(ctx, "", "plan", "--disrupt")
	Expect(preview.Moves).To(ConsistOf(And(HaveField("Remove", ConsistOf(HaveField("Name", large.NodeName))), HaveField("Evictions", 2))))
	Expect(s.askSnapshot(ctx, "plan", "--disrupt")).To(Equal(preview))

	Expect(cluster.StartController()).To(Succeed())
	Eventually(s.live).ShouldNot(ContainElement(large.ProviderID()))
	Eventually(s.boughtAfter(before + 1)).Should(ConsistOf(asPlanned(preview.Moves[0].Add)))
	Expect(s.nodes(anyNode)()).To(ContainElements(draining), "the PDB should have held the drain throughout")
})

package e2e_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

const oldGroup = `
{"nodegroup": {"nodegroupName": "old-web", "clusterName": "demo", "capacityType": "ON_DEMAND", "amiType": "AL2023_x86_64_STANDARD",
  "instanceTypes": ["m5.xlarge"], "scalingConfig": {"minSize": 0, "maxSize": 4}, "subnets": ["subnet-0000000000000000a"],
  "nodeRole": "arn:aws:iam::111122223333:role/node", "labels": {"example.com/story": "groups"},
  "taints": [{"key": "dedicated", "value": "web", "effect": "NO_SCHEDULE"}], "launchTemplate": {"id": "lt-1", "version": "1"}}}
{"LaunchTemplateVersions": [{"LaunchTemplateId": "lt-1", "VersionNumber": 1, "LaunchTemplateData": {"SecurityGroupIds": ["sg-0000000000000000a"]}}]}
`

var _ = Describe("Cluster Autoscaler's node groups", func() {
	It("hand their pods to Dovetail's nodes when drained by the printed command", func(ctx context.Context) {
		s := begin(ctx, "groups")
		const groupLabel = "eks.amazonaws.com/nodegroup"
		kubelets, err := cluster.StartKubelets(ctx, testenv.KubeletOptions{})
		Expect(err).NotTo(HaveOccurred())
		oldNodes := []string{"old-web-1", "old-web-2"}
		room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("58")}
		for _, name := range oldNodes {
			kubelets.Boot(testenv.Machine{Node: &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{storyLabel: string(s), groupLabel: "old-web"}},
				Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "dedicated", Value: "web", Effect: corev1.TaintEffectNoSchedule}}},
				Status:     corev1.NodeStatus{Capacity: room, Allocatable: room},
			}})
			DeferCleanup(func(ctx context.Context) error {
				kubelets.Halt(name)
				return cluster.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
			})
		}
		s.deploy(ctx, "web", 6, "1", "1Gi", selecting(groupLabel, "old-web"), func(_ string, spec *corev1.PodSpec) {
			spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Value: "web"}}
		})
		onOldNodes := func() int {
			return lo.CountBy(cluster.Fleet().Running, func(pod *corev1.Pod) bool { return slices.Contains(oldNodes, pod.Spec.NodeName) })
		}
		Eventually(onOldNodes).Should(Equal(6))

		var c struct {
			Objects []*unstructured.Unstructured
			Steps   []struct{ Commands []string }
		}
		printed, err := cluster.Command(ctx, oldGroup, "migrate", "nodegroups", "-o", "json", "-f", "-")
		Expect(err).NotTo(HaveOccurred(), printed)
		Expect(json.Unmarshal([]byte(printed), &c)).To(Succeed())
		Expect(cluster.Create(ctx, c.Objects...)).To(Succeed())
		for _, object := range c.Objects {
			DeferCleanup(func(ctx context.Context) error { return cluster.Client.Delete(ctx, object) })
		}
		var drain []string
		for _, step := range c.Steps {
			for _, command := range step.Commands {
				if arguments, ok := strings.CutPrefix(command, "kubectl drain"); ok {
					drain = strings.Fields("drain --timeout=60s" + strings.ReplaceAll(arguments, "'", ""))
				}
			}
		}
		kubectl := func() string {
			command := exec.CommandContext(ctx, filepath.Join(lo.Must(local.ToolsDir()), "kubectl"), append(drain, "--kubeconfig", cluster.Kubeconfig, "--cache-dir", GinkgoT().TempDir())...)
			printed, err := command.CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), string(printed))
			return string(printed)
		}
		Expect(strings.Count(kubectl(), "evicting pod")).To(Equal(6))

		Eventually(s.running).Should(And(HaveLen(6), HaveEach(And(HaveField("Pool", "old-web"), HaveField("Type", "m5.xlarge"), HaveField("Zone", zoneA)))))
		Expect(onOldNodes()).To(BeZero())
		Expect(s.nodes(func(node *corev1.Node) bool { return node.Labels[groupLabel] == "old-web" && len(node.Spec.Taints) > 0 })()).To(HaveLen(4))
		// The new nodes have the group's label too, and a second drain must spare them.
		Expect(kubectl()).NotTo(ContainSubstring("evicting pod"))
	})
})

package inplace

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/edit"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/migrate/older"
)

func TestInPlace(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "migrate in-place")
}

var now = time.Date(2025, 1, 31, 0, 0, 0, 0, time.UTC)

// store holds objects as v1 shows them, by kind and name.
type store map[string]*unstructured.Unstructured

func (s store) add(group, kind, name, rest string) {
	text := fmt.Sprintf("{apiVersion: %s/v1beta1, kind: %s, metadata: {name: %s, %s}", group, kind, name, rest)
	beta := edit.Of(json.RawMessage(lo.Must(yaml.YAMLToJSON([]byte(text))))).Data().(older.Fields)
	s[kind+" "+name] = &unstructured.Unstructured{Object: lo.Must(older.ToVersion(beta, group+"/v1"))}
}

func (s store) addClass(name string) {
	s.add("karpenter.k8s.aws", "EC2NodeClass", name, "}, spec: {amiFamily: AL2, role: "+name+", subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}]}")
}

// addPool also adds a claim of the pool's name.
func (s store) addPool(name, kubelet string, age time.Duration) {
	node := "{requirements: [], nodeClassRef: {name: c}, kubelet: " + kubelet + "}"
	s.add("karpenter.sh", "NodePool", name, "}, spec: {disruption: {expireAfter: 240h}, template: {spec: "+node+"}}")
	s.add("karpenter.sh", "NodeClaim", name, fmt.Sprintf(`creationTimestamp: %q, labels: {karpenter.sh/nodepool: %s},
      ownerReferences: [{apiVersion: karpenter.sh/v1beta1, kind: NodePool, name: %[2]s, uid: u}]}, spec: %s`, now.Add(-age).Format(time.RFC3339), name, node))
}

// after returns the store once at most n writes of its plan are made.
func (s store) after(n int) store {
	next := maps.Clone(s)
	for _, it := range lo.Slice(newPlan(lo.Values(s), now).writes, 0, n) {
		next[it.String()] = it.result()
	}
	return next
}

func (s store) text(name, path string) string { return edit.Text(s[name].Object, edit.At(path)) }

const all = 1000

var _ = Describe("the storage migration's plan", func() {
	It("gives each pool and claim a class with its kubelet settings, wherever it is interrupted", func() {
		random := rand.New(rand.NewPCG(1, 0))
		for range 15 {
			s, wants := store{}, map[string]string{}
			s.addClass("c")
			// This has the name that a copy would take.
			s.addClass("c-p2")
			for i := range 5 {
				name := fmt.Sprint("p", i)
				wants[name] = []string{"null", `{"maxPods":10}`, `{"maxPods":20}`}[random.IntN(3)]
				s.addPool(name, wants[name], time.Hour)
			}
			end := s.after(all)
			for name, kubelet := range wants {
				class := end.text("NodePool "+name, "spec.template.spec.nodeClassRef.name")
				Expect(end.text("NodeClaim "+name, "spec.nodeClassRef.name")).To(Equal(class))
				Expect(end.text("EC2NodeClass "+class, "spec.role")).To(Equal("c"))
				Expect(json.Marshal(edit.Of(end["EC2NodeClass "+class].Object).At(edit.At("spec.kubelet")).Data())).To(MatchJSON(kubelet))
			}
			Expect(slices.Collect(maps.Values(end))).To(HaveEach(HaveField("GetAnnotations()", BeEmpty())))
			for n := range len(end) + 1 {
				Expect(s.after(n).after(all)).To(Equal(end), "interrupted after %d writes", n)
			}
		}
	})

	It("gives claims their pool's expiry and a v1 owner, but lets none expire at once", func() {
		s := store{}
		s.addClass("c")
		s.addPool("young", "null", 200*time.Hour)
		s.addPool("due", "null", 240*time.Hour-time.Minute)
		end := s.after(all)
		Expect(end.text("NodeClaim young", "spec.expireAfter")).To(Equal("240h"))
		Expect(end.text("NodeClaim young", "metadata.ownerReferences.0.apiVersion")).To(Equal("karpenter.sh/v1"))
		Expect(end.text("NodeClaim due", "spec.expireAfter")).To(Equal("Never"))
		Expect(end["NodeClaim due"].GetAnnotations()).To(HaveKeyWithValue("karpenter.sh/nodepool-hash", "expired"))
	})

	It("lets the controller know nodes as inherited where their release gave hashes no version, and names those that will be replaced", func() {
		s := store{}
		s.addClass("c")
		for name, hash := range map[string]string{"same": "1", "edited": "2"} {
			s.addPool(name, "null", time.Hour)
			s["NodePool "+name].SetAnnotations(map[string]string{poolHash.hash: "1"})
			s["NodeClaim "+name].SetAnnotations(map[string]string{poolHash.hash: hash})
		}
		Expect(newPlan(lo.Values(s), now).notes).To(ConsistOf(HavePrefix("1 of the nodes of NodePool edited predate")))
		end := s.after(all)
		for _, name := range []string{"NodePool same", "NodeClaim same"} {
			Expect(end[name].GetAnnotations()).To(Equal(map[string]string{poolHash.hash: "1", poolHash.version: "v1"}))
		}
	})

	It("is refused while Provisioners have nodes", func(ctx context.Context) {
		node := &corev1.Node{}
		node.Name, node.Labels = "old", map[string]string{"karpenter.sh/nodepool": "a"}
		Expect((&Migration{Client: fake.NewClientBuilder().WithObjects(node.DeepCopy()).Build()}).checkAlphaNodes(ctx)).To(Succeed())
		node.Labels = map[string]string{"karpenter.sh/provisioner-name": "a"}
		Expect((&Migration{Client: fake.NewClientBuilder().WithObjects(node).Build()}).checkAlphaNodes(ctx)).To(MatchError(ContainSubstring("such as old")))
	})

	It("is refused if kubelet settings have no class to go to", func(ctx context.Context) {
		s := store{}
		s.addPool("p", "{maxPods: 10}", 0)
		Expect(newPlan(lo.Values(s), now).check(ctx)).To(MatchError(ContainSubstring("NodePool p: its kubelet settings belong in its EC2NodeClass")))
	})
})

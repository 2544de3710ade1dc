package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

var _ = Describe("The example", func() {
	root := lo.Must(local.Root())
	commitments := filepath.Join(root, "examples", "commitments.yaml")
	dovetail := func(ctx SpecContext, args ...string) []byte {
		GinkgoHelper()
		cmd := exec.CommandContext(ctx, filepath.Join(root, "bin", "dovetail"), args...)
		cmd.Env, cmd.Stderr = []string{"KUBECONFIG=" + os.DevNull}, GinkgoWriter
		printed, err := cmd.Output()
		Expect(err).NotTo(HaveOccurred(), "%s", printed)
		return printed
	}
	names := func(objects []*unstructured.Unstructured) []string {
		return lo.Map(objects, func(o *unstructured.Unstructured, _ int) string { return o.GetKind() + " " + o.GetName() })
	}

	for _, file := range lo.Without(lo.Must(filepath.Glob(filepath.Join(root, "examples", "*.yaml"))), commitments) {
		It(filepath.Base(file)+" is valid, replaces nothing of the demo's, and gets nodes of its own NodePool beside it", func(ctx SpecContext) {
			Expect(dovetail(ctx, "validate", "--strict", "--commitments", commitments, "-f", file)).To(ContainSubstring("0 errors, 0 warnings"))

			objects := local.MustDecode(string(lo.Must(os.ReadFile(file))))
			Expect(lo.Intersect(names(objects), names(local.MustDecode(demoManifests)))).To(BeEmpty())

			var plan struct{ Nodes []struct{ NodePool string } }
			Expect(json.Unmarshal(dovetail(ctx, "plan", "-f", file, "-f", "demo.yaml", "-o", "json"), &plan)).To(Succeed())
			Expect(plan.Nodes).To(HaveEach(HaveField("NodePool", ofKind(objects, "NodePool")[0].GetName())))
		})
	}
})

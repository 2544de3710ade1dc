package lint_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dovetail-autoscaler/dovetail/core/apis"
	"github.com/dovetail-autoscaler/dovetail/core/internal/lint"
	"github.com/dovetail-autoscaler/dovetail/core/internal/manifest"
)

func nodeOverlay(name, change string, requirements ...string) string {
	return fmt.Sprintf("---\n{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: %s}, spec: {requirements: [%s], %s}}\n",
		name, strings.Join(requirements, ", "), change)
}

var _ = DescribeTable("An overlay",
	func(ctx context.Context, text string, want ...string) {
		scheme := runtime.NewScheme()
		Expect(apis.AddToScheme(scheme)).To(Succeed())
		entries, err := manifest.Inspect(ctx, []string{"-"}, manifest.Options{CRDs: crds, Scheme: scheme, Stdin: strings.NewReader(text)})
		Expect(err).NotTo(HaveOccurred())
		Expect(lo.Map(lint.Check(entries, provider), func(f lint.Finding, _ int) string { return f.Name + " " + f.Check + " " + f.Field })).To(ConsistOf(want))
	},
	Entry("is warned of if it loses a conflict", nodeOverlay("a", `price: "1"`)+nodeOverlay("b", `price: "2"`, steady), "a overlay-conflict spec.weight"),
	Entry("is warned of if it matches nothing", pool(steady)+nodeOverlay("a", `price: "1"`, in("family", "x")), "a idle-overlay spec.requirements"),
	Entry("is warned of if it changes nothing", nodeOverlay("a", "weight: 1"), "a idle-overlay spec"),
	Entry("may overlap one of another weight", pool(steady)+nodeOverlay("a", `price: "1"`)+nodeOverlay("b", `price: "2", weight: 1`)),
	Entry("may name a zone that only the account knows", pool(steady)+nodeOverlay("a", `price: "1"`, in(corev1.LabelTopologyZone, "z"))),
)

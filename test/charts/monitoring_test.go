package charts_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

var _ = Describe("Monitoring", func() {
	file := func(name string) []byte { return lo.Must(os.ReadFile("../../charts/dovetail/files/" + name)) }
	alerts := func(ctx context.Context, values string) []byte {
		GinkgoHelper()
		rendered := decode(template(ctx, "dovetail", "--set=prometheusRule.enabled=true"+values, "--show-only=templates/prometheusrule.yaml"))
		return lo.Must(yaml.Marshal(rendered[0].Object["spec"]))
	}

	It("renders the alerts as the plain file has them, less those that are disabled", func(ctx context.Context) {
		Expect(alerts(ctx, "")).To(MatchYAML(file("alerts.yaml")))
		Expect(string(alerts(ctx, ",prometheusRule.disabled={DovetailHasNoLeader}"))).To(
			And(ContainSubstring("DovetailMoveIsStuck"), Not(ContainSubstring("DovetailHasNoLeader"))))
		Expect(template(ctx, "dovetail", "--set=prometheusRule.enabled=true,prometheusRule.disabled={NoLeader}")).Error().To(
			MatchError(ContainSubstring("names no alert of files/alerts.yaml: NoLeader")))
	})

	It("renders the dashboard for Grafana's sidecar", func(ctx context.Context) {
		rendered := decode(template(ctx, "dovetail", "--set=grafanaDashboard.enabled=true,grafanaDashboard.namespace=monitoring"))
		Expect(all[corev1.ConfigMap](rendered, "ConfigMap")).To(ConsistOf(And(
			HaveField("Namespace", "monitoring"), HaveField("Labels", HaveKeyWithValue("grafana_dashboard", "1")),
			HaveField("Data", HaveKeyWithValue("dovetail.json", MatchJSON(file("dashboard.json")))))))
	})
})

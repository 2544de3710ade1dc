package scan

import (
	"errors"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/app"
)

func FuzzScan(f *testing.F) {
	f.Add(string(lo.Must(os.ReadFile("testdata/beta.yaml"))))
	f.Add(controller("mirror.example/karpenter/controller:0.37.0", "env: [{name: FEATURE_GATES, value: Drift=true}], args: [--log-level=debug]"))
	f.Add(controller("mirror.example/cluster-autoscaler:v1.30.0", "command: [a, --expander=priority]"))
	f.Add("{apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {name: p}, spec: {provider: {launchTemplate: a}, ttlSecondsAfterEmpty: 30}}")
	f.Add("{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {karpenter.sh/do-not-evict: 'true'}}, spec: {nodeSelector: {karpenter.sh/provisioner-name: p}}}")
	f.Add("dependencies: [{name: karpenter, version: 99999999999999999999.0}]\n---\n" + `{"Statement":[{"Effect":"Allow","Action":["ec2:RunInstances"]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		report, err := run(text, "-f", "-")
		if err != nil && !errors.Is(err, app.ErrFindings) {
			g.Expect(report + err.Error()).To(MatchRegexp("standard input|found nothing in -"))
		}
		g.Expect(report).NotTo(ContainSubstring("\x1b"), "users' text must not steer a terminal")
		again, _ := run(text, "-f", "-")
		g.Expect(again).To(Equal(report))
	})
}

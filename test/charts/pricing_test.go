package charts_test

import (
	"context"
	"os"
	"path"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

var _ = Describe("The chart's commitments and limits", func() {
	const plan = `--set-json=dovetail.commitments=[{"name": "plan", "hourlyCost": 12.5, "discount": "28%", "expires": "2030-01-01T00:00:00Z"}]`

	It("reach the binary in forms that it reads, and a change of commitments restarts nothing", func(ctx context.Context) {
		limits := `--set-json=dovetail.clusterLimits={"cpu": 1000000, "memory": "4Ti", "nvidia.com/gpu": 0},dovetail.costLimit=25.5`
		rendered := decode(template(ctx, "dovetail", plan, limits))
		env, pod, configMap := environment(rendered), deployment(rendered).Template, all[corev1.ConfigMap](rendered, "ConfigMap")[0]
		Expect(env).To(And(HaveKeyWithValue("CLUSTER_LIMITS", "cpu=1000000,memory=4Ti,nvidia.com/gpu=0"), HaveKeyWithValue("COST_LIMIT", "25.5")))
		Expect(pod.Spec.Volumes).To(ConsistOf(HaveField("ConfigMap.Name", configMap.Name)))
		Expect(pod.Spec.Containers[0].VolumeMounts).To(ConsistOf(corev1.VolumeMount{Name: pod.Spec.Volumes[0].Name, MountPath: path.Dir(env["COMMITMENTS"]), ReadOnly: true}))

		file := filepath.Join(GinkgoT().TempDir(), "mounted")
		Expect(os.WriteFile(file, []byte(configMap.Data[path.Base(env["COMMITMENTS"])]), 0o600)).To(Succeed())
		Expect(dovetail(ctx, "validate", "--commitments", file)).To(HavePrefix("1 object checked: 0 errors"))

		Expect(deployment(decode(template(ctx, "dovetail", plan, limits, "--set=dovetail.commitments[0].hourlyCost=20"))).Template).To(Equal(pod))
	})

	It("are refused before they are installed, if an amount is ambiguous", func(ctx context.Context) {
		Expect(template(ctx, "dovetail", plan, "--set=dovetail.commitments[0].cpu=4")).Error().To(MatchError(ContainSubstring("commitments")))
	})
})

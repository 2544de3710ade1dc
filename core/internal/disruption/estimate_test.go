package disruption_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/internal/disruption"
)

var _ = It("The bound on a pool's price goes by its pods' resources, whatever its limits", func() {
	w := newWorld(1, catalogOf(m5))
	w.pool.Spec.Limits = corev1.ResourceList{v1.ResourceNodes: resource.MustParse("1")}
	w.add("m5.8xlarge", cpus(4000))
	snap := w.snapshot()
	Expect(disruption.PoolBound(snap, w.in.Policy, snap.Pools[0], snap.Nodes)).To(BeNumerically("~", 4*m5.perCPU, 0.005))
})

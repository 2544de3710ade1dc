package upgrade_test

import (
	"context"
	"fmt"
	"maps"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// driftLog holds the reason of each NodeClaim that has drifted, however briefly.
type driftLog struct {
	mu      sync.Mutex
	reasons map[string]string
}

// watchDrift fills a log until the container's specs have ended.
func watchDrift() *driftLog {
	GinkgoHelper()
	log := &driftLog{reasons: map[string]string{}}
	nodeClaims := schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	informer := dynamicinformer.NewFilteredDynamicInformer(lo.Must(dynamic.NewForConfig(cluster.Config)), nodeClaims, metav1.NamespaceAll, 0, nil, nil).Informer()
	Expect(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    log.observe,
		UpdateFunc: func(_, object any) { log.observe(object) },
	})).Error().NotTo(HaveOccurred())
	life, stop := context.WithCancel(context.Background())
	DeferCleanup(stop)
	go informer.RunWithContext(life)
	Eventually(informer.HasSynced).Should(BeTrue())
	return log
}

func (l *driftLog) observe(object any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := claimOf(object.(*unstructured.Unstructured)); c.Drift != "" {
		l.reasons[c.Name] = c.Drift
	}
}

// byClaim returns the reasons by the NodeClaims' names.
func (l *driftLog) byClaim() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.reasons)
}

// checkForDrift returns once the controller has checked every NodeClaim again. A new annotation
// brings that about at once, where the next poll would take five minutes.
func checkForDrift(ctx context.Context, metrics metricsPort) {
	GinkgoHelper()
	checks := func() (float64, error) {
		// A check that succeeds asks for the next poll.
		return metrics.read(ctx, `controller_runtime_reconcile_total{controller="nodeclaim.drift",result="requeue_after"}`)
	}
	for _, object := range list(ctx, "karpenter.sh/v1", "NodeClaim") {
		before, err := checks()
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.Merge(ctx, object, fmt.Sprintf(`{"metadata": {"annotations": {"example.com/checked": "%v"}}}`, before))).To(Succeed())
		Eventually(checks).Should(BeNumerically(">", before), "NodeClaim %s was not checked", object.GetName())
	}
}

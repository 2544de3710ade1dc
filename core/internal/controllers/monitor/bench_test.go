package monitor_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/samber/lo"
)

// BenchmarkScrape answers Prometheus for 1,000 nodes, 10,000 pods and 10,000 offerings, with as
// many well-known labels on a node as EC2 gives.
func BenchmarkScrape(b *testing.B) {
	labels := map[string]string{}
	for i := range 17 {
		labels[fmt.Sprintf("toy.example/instance-property-%d", i)] = "value"
	}
	for _, detail := range []bool{true, false} {
		w := newWorld(detail, lo.Keys(labels)...)
		for i := range 1000 {
			w.sell(fmt.Sprintf("type-%d", i), 0.3+float64(i)/100, "a", "b", "c", "d", "e", "f", "g", "h", "i", "j")
			node, _ := w.addNode(fmt.Sprintf("ip-10-0-%d-%d.ec2.internal", i/250, i%250), labels)
			for j := range 10 {
				w.addPod(fmt.Sprintf("web-%d-%d", i, j), node.Name, lo.Ternary(j == 0, "DaemonSet", "ReplicaSet"), "300m")
			}
		}
		handler := promhttp.HandlerFor(w.lead(b.Context()), promhttp.HandlerOpts{})
		request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
		request.Header.Set("Accept-Encoding", "gzip")
		b.Run(fmt.Sprintf("detail=%t", detail), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				handler.ServeHTTP(httptest.NewRecorder(), request)
			}
			b.ReportMetric(float64(lo.SumBy(lo.Must(w.Gather()), func(f *dto.MetricFamily) int { return len(f.GetMetric()) })), "series")
		})
	}
}

package soak_test

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/dovetail-autoscaler/dovetail/core/testenv"
	"github.com/dovetail-autoscaler/dovetail/test/internal/local"
)

// replica is one of the chart's two pods. Like a kubelet, keep starts it again when it has ended.
type replica struct {
	soak *soak
	name string
	pod  local.Pod

	mu      sync.Mutex
	process *testenv.Process
}

func (s *soak) newReplica(index int32, pod local.Pod) *replica {
	GinkgoHelper()
	server := s.wire.serve(index)
	DeferCleanup(func() { server.CloseClientConnections(); server.Close() })
	config, err := clientcmd.LoadFromFile(pod.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.CertificateAuthorityData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	}
	pod.Kubeconfig = fmt.Sprint(pod.Kubeconfig, index)
	Expect(clientcmd.WriteToFile(*config, pod.Kubeconfig)).To(Succeed())
	r := &replica{soak: s, name: fmt.Sprint("dovetail-", index), pod: pod}
	DeferCleanup(r.end, (*testenv.Process).Kill)
	return r
}

func (r *replica) keep() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process == nil || r.process.Err() != nil {
		r.process, err = r.soak.cluster.RunPod(r.name, &r.pod, append(r.soak.cloud.flags(), "--batch-max-duration=2s", "--eviction-cost=0",
			"--surge-timeout="+successorWait.String(), "--successor-timeout="+successorWait.String())...)
	}
	return err
}

func (r *replica) end(how func(*testenv.Process)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process != nil {
		how(r.process)
	}
}

var crash = regexp.MustCompile(`(?s)(WARNING: DATA RACE|panic: |fatal error: |Observed a panic).{0,1000}.{0,1000}`)

// crashes returns the first data race or panic in the replica's log, or nothing.
func (r *replica) crashes() (string, error) {
	log, err := os.ReadFile(filepath.Join(r.soak.logDir, r.name+".log"))
	return string(crash.Find(log)), err
}

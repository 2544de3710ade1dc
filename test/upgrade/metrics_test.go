package upgrade_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

// metricsPort is where the controller serves its metrics, on loopback.
type metricsPort int

func freeMetricsPort() metricsPort {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	Expect(listener.Close()).To(Succeed())
	return metricsPort(listener.Addr().(*net.TCPAddr).Port)
}

func (p metricsPort) flags() []string {
	return []string{"--listen-address=127.0.0.1", fmt.Sprint("--metrics-port=", p)}
}

// read returns the value of one series, which is written as on the page: name{label="value"}.
func (p metricsPort) read(ctx context.Context, series string) (float64, error) {
	response, err := http.DefaultClient.Do(lo.Must(http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/metrics", p), nil)))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(page)) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("there is no series %s", series)
}

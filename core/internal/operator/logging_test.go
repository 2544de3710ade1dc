package operator

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/samber/lo"
)

var _ = ginkgo.It("The log has no error for a Lease that is given up at shutdown, but has any other", func() {
	const stopping = "error received after stop sequence was engaged"
	opts := NewOptions()
	opts.LogOutputPaths = filepath.Join(ginkgo.GinkgoT().TempDir(), "log")
	logger := lo.Must(newLogger(opts)).WithValues()
	logger.Error(errors.New("leader election lost"), stopping)
	logger.Error(errors.New("disk full"), stopping)
	gomega.Expect(string(lo.Must(os.ReadFile(opts.LogOutputPaths)))).To(gomega.MatchRegexp(`^\{"level":"ERROR".*"logger":"controller".*disk full"\}\n$`))
})

package local

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestLocal(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Local cluster")
}

var _ = It("Denials finds what RBAC refused in the controller's log, and no other refusal", func() {
	const log = `{"error":"pods \"a\" is forbidden: User \"system:serviceaccount:kube-system:dovetail\" cannot create resource \"pods/binding\" in API group \"\" in the namespace \"x\""}
{"error":"events \"a\" is forbidden: unable to create new content in namespace x because it is being terminated"}`
	c := &Cluster{logDir: GinkgoT().TempDir()}
	Expect(os.WriteFile(filepath.Join(c.logDir, "dovetail.log"), []byte(log+"\n"+log), 0o600)).To(Succeed())
	Expect(c.Denials()).To(ConsistOf(ContainSubstring("pods/binding")))
})

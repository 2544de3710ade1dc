package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/client-go/util/cert"
)

func TestRelease(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Release")
}

// members gives each file's content, or its link's target.
func members(archive io.Reader) map[string]string {
	found := map[string]string{}
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		Expect(err).NotTo(HaveOccurred())
		found[header.Name] = header.Linkname + string(lo.Must(io.ReadAll(reader)))
		if strings.HasSuffix(header.Name, "dovetail") {
			Expect(header.Mode&0o555).To(BeEquivalentTo(0o555), "anyone may run %s", header.Name)
		}
	}
}

var _ = Describe("A release", func() {
	var binaries string
	platforms := []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"}

	BeforeEach(func() {
		binaries = GinkgoT().TempDir()
		for _, platform := range platforms {
			Expect(os.Mkdir(filepath.Join(binaries, platform), 0o750)).To(Succeed())
			Expect(os.WriteFile(filepath.Join(binaries, platform, "dovetail"), []byte("for "+platform), 0o600)).To(Succeed())
		}
	})
	run := func(args ...string) (string, error) {
		var out strings.Builder
		root := newRoot()
		root.SetOut(&out)
		root.SetErr(GinkgoWriter)
		root.SetArgs(append([]string{"--version=0.2.0", "--binaries=" + binaries, "--license=../../../LICENSE"}, args...))
		err := root.Execute()
		return out.String(), err
	}
	dist := func() func(name string) []byte {
		dir := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, "chart.tgz"), []byte("chart"), 0o600)).To(Succeed())
		Expect(run("dist", dir)).To(BeEmpty())
		return func(name string) []byte { return lo.Must(os.ReadFile(filepath.Join(dir, name))) }
	}

	It("has an archive for each platform and a checksum for each file, the same every time", func() {
		read := dist()
		names := []string{"chart.tgz", "dovetail_0.2.0_oci.tar"}
		for _, platform := range platforms {
			archive := "dovetail_0.2.0_" + platform + ".tar.gz"
			names = append(names, archive)
			Expect(members(lo.Must(gzip.NewReader(bytes.NewReader(read(archive)))))).To(And(
				HaveKeyWithValue("dovetail", "for "+platform), HaveKeyWithValue("LICENSE", ContainSubstring("Apache")),
				HaveKeyWithValue("kubectl-dovetail", "dovetail"), HaveKeyWithValue("kubectl_complete-dovetail", "dovetail"),
			))
		}
		sums := lo.Map(names, func(name string, _ int) string { return fmt.Sprintf("%x  %s", sha256.Sum256(read(name)), name) })
		Expect(strings.Split(strings.TrimSpace(string(read(checksumsName))), "\n")).To(ConsistOf(sums))
		Expect(dist()(checksumsName)).To(Equal(read(checksumsName)))
	})

	It("is pushed, with Docker's stored login, as the image in the archive: two architectures, certificates and no root", func() {
		store := registry.New(registry.Logger(log.New(GinkgoWriter, "", 0)))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user != "user" || password != "secret" {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			store.ServeHTTP(w, r)
		}))
		DeferCleanup(server.Close)
		host, logins := server.Listener.Addr().String(), GinkgoT().TempDir()
		GinkgoT().Setenv("DOCKER_CONFIG", logins)
		Expect(os.WriteFile(filepath.Join(logins, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"username": "user", "password": "secret"}}}`, host), 0o600)).To(Succeed())

		values, err := run("push", host+"/team/dovetail")
		Expect(err).NotTo(HaveOccurred())
		tag, login := lo.Must(name.NewTag(host+"/team/dovetail:0.2.0")), remote.WithAuth(&authn.Basic{Username: "user", Password: "secret"})
		index := lo.Must(remote.Index(tag, login))
		Expect(validate.Index(index)).To(Succeed())
		digest := lo.Must(index.Digest()).String()
		Expect(values).To(MatchYAML(fmt.Sprintf(`controller: {image: {repository: "%s/team/dovetail", tag: 0.2.0, digest: %q}}`, host, digest)))
		Expect(members(bytes.NewReader(dist()("dovetail_0.2.0_oci.tar")))).To(And(HaveKey("oci-layout"), HaveKeyWithValue("index.json", ContainSubstring(digest))))

		for _, arch := range []string{"amd64", "arm64"} {
			image := lo.Must(remote.Image(tag, login, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
			config, files := lo.Must(image.ConfigFile()), members(mutate.Extract(image))
			Expect(config).To(And(HaveField("Architecture", arch), HaveField("Config.User", "65532:65532")))
			Expect(files).To(HaveKeyWithValue(strings.TrimPrefix(config.Config.Entrypoint[0], "/"), "for linux_"+arch))
			Expect(cert.ParseCertsPEM([]byte(files["etc/ssl/certs/ca-certificates.crt"]))).To(ContainElement(HaveField("Subject.CommonName", "Amazon Root CA 1")))
		}
	})

	DescribeTable("is refused",
		func(message string, args ...string) {
			Expect(run(args...)).Error().To(MatchError(ContainSubstring(message)))
		},
		Entry("with a version that cannot be a tag", "must be like 1.2.3", "check", "--version=1.0.0+build"),
		Entry("with no repository", "registry.example/dovetail", "check", ""),
		Entry("with a repository that names no registry", "registry.example/dovetail", "check", "team/dovetail"),
		Entry("with a tag on the repository", "with no tag", "check", "registry.example/dovetail:1"),
		Entry("with a binary missing", "packaging linux/amd64", "dist", "unused", "--binaries=absent"),
	)
})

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
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

func execute(args ...string) (string, error) {
	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(GinkgoWriter)
	root.SetArgs(append([]string{"--version=1.2.3", "--license=../../../LICENSE"}, args...))
	err := root.Execute()
	return out.String(), err
}

// emptyProgram is a real binary, since a bill of materials can be read from nothing else.
var emptyProgram []byte

var _ = BeforeSuite(func(ctx SpecContext) {
	dir := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/empty\n"), 0o600)).To(Succeed())
	Expect(os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600)).To(Succeed())
	build := exec.CommandContext(ctx, "go", "build", "-C", dir, "-buildvcs=false", "-ldflags=-s -w", "-o", "empty")
	build.Env = append(os.Environ(), "GOWORK=off")
	output, err := build.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
	emptyProgram = lo.Must(os.ReadFile(filepath.Join(dir, "empty")))
})

// binaryFor returns a binary that differs from every other platform's.
func binaryFor(platform string) string {
	return string(emptyProgram) + platform
}

var _ = Describe("A release", func() {
	var binaries string
	platforms := []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"}

	writeBinaries := func(mode os.FileMode, modified time.Time) {
		binaries = GinkgoT().TempDir()
		for _, platform := range platforms {
			path := filepath.Join(binaries, platform, "dovetail")
			Expect(os.Mkdir(filepath.Dir(path), 0o750)).To(Succeed())
			Expect(os.WriteFile(path, []byte(binaryFor(platform)), mode)).To(Succeed())
			Expect(os.Chtimes(path, modified, modified)).To(Succeed())
		}
	}
	BeforeEach(func() { writeBinaries(0o600, time.Now()) })
	run := func(args ...string) (string, error) {
		return execute(append([]string{"--binaries=" + binaries}, args...)...)
	}
	dist := func() func(name string) []byte {
		dir := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, "chart.tgz"), []byte("chart"), 0o600)).To(Succeed())
		Expect(run("dist", dir)).To(BeEmpty())
		return func(name string) []byte { return lo.Must(os.ReadFile(filepath.Join(dir, name))) }
	}

	It("has an archive and a bill of materials for each platform, and a checksum for each file", func() {
		read := dist()
		names := []string{"chart.tgz", "dovetail_1.2.3_oci.tar"}
		for _, platform := range platforms {
			archive, bill := "dovetail_1.2.3_"+platform+".tar.gz", "dovetail_1.2.3_"+platform+".cdx.json"
			names = append(names, archive, bill)
			Expect(string(read(bill))).To(And(
				ContainSubstring("%x", sha256.Sum256([]byte(binaryFor(platform)))), ContainSubstring("pkg:golang/stdlib@v1."),
			))
			Expect(members(lo.Must(gzip.NewReader(bytes.NewReader(read(archive)))))).To(And(
				HaveKeyWithValue("dovetail", binaryFor(platform)), HaveKeyWithValue("LICENSE", ContainSubstring("Apache")),
				HaveKeyWithValue("kubectl-dovetail", "dovetail"), HaveKeyWithValue("kubectl_complete-dovetail", "dovetail"),
			))
		}
		sums := lo.Map(names, func(name string, _ int) string { return fmt.Sprintf("%x  %s", sha256.Sum256(read(name)), name) })
		Expect(strings.Split(strings.TrimSpace(string(read(checksumsName))), "\n")).To(ConsistOf(sums))
	})

	It("has the same checksums, whatever the binaries' folder, modes and times", func() {
		first := string(dist()(checksumsName))
		writeBinaries(0o755, time.Now().AddDate(-1, 0, 0))
		Expect(string(dist()(checksumsName))).To(Equal(first))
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
		tag, login := lo.Must(name.NewTag(host+"/team/dovetail:1.2.3")), remote.WithAuth(&authn.Basic{Username: "user", Password: "secret"})
		index := lo.Must(remote.Index(tag, login))
		Expect(validate.Index(index)).To(Succeed())
		digest := lo.Must(index.Digest()).String()
		Expect(values).To(MatchYAML(fmt.Sprintf(`controller: {image: {repository: "%s/team/dovetail", tag: 1.2.3, digest: %q}}`, host, digest)))
		Expect(members(bytes.NewReader(dist()("dovetail_1.2.3_oci.tar")))).To(And(HaveKey("oci-layout"), HaveKeyWithValue("index.json", ContainSubstring(digest))))

		for _, arch := range []string{"amd64", "arm64"} {
			image := lo.Must(remote.Image(tag, login, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
			config, files := lo.Must(image.ConfigFile()), members(mutate.Extract(image))
			Expect(config).To(And(HaveField("Architecture", arch), HaveField("Config.User", "65532:65532")))
			Expect(files).To(HaveKeyWithValue(strings.TrimPrefix(config.Config.Entrypoint[0], "/"), binaryFor("linux_"+arch)))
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
		Entry("with images that name no registry", "registry.example/dovetail", "check", "--images=team"),
		Entry("with a binary missing", "packaging linux/amd64", "dist", "unused", "--binaries=absent"),
	)
})

// Package hack_test runs the scripts in hack against a local release server and stand-in programs.
package hack_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestHack(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "hack")
}

var programs = []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"}

func script(body string) []byte { return []byte("#!/bin/sh\n" + body + "\n") }

func etcdArchive(folder string) []byte {
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipper)
	Expect(writer.AddFS(fstest.MapFS{folder + "/etcd": {Data: script("echo released etcd"), Mode: 0o755}})).To(Succeed())
	Expect(writer.Close()).To(Succeed())
	Expect(zipper.Close()).To(Succeed())
	return archive.Bytes()
}

// releases is laid out as the two projects publish for linux/arm64. The file named by corrupt is changed in transit.
func releases(corrupt string) http.Handler {
	serve := func(w http.ResponseWriter, name string, data []byte) {
		if corrupt != "" && strings.HasPrefix(name, corrupt) {
			data = append(data, 0)
		}
		_, _ = w.Write(data)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/kubernetes/{version}/bin/linux/arm64/{file}", func(w http.ResponseWriter, r *http.Request) {
		name, isSum := strings.CutSuffix(r.PathValue("file"), ".sha256")
		if data := script("echo released " + name); isSum {
			fmt.Fprintf(w, "%x", sha256.Sum256(data))
		} else {
			serve(w, name, data)
		}
	})
	mux.HandleFunc("/etcd/{version}/{file}", func(w http.ResponseWriter, r *http.Request) {
		folder := "etcd-" + r.PathValue("version") + "-linux-arm64"
		switch name := path.Base(r.URL.Path); name {
		case "SHA256SUMS":
			fmt.Fprintf(w, "%x  etcd-other.zip\n%x  %s.tar.gz\n", sha256.Sum256(nil), sha256.Sum256(etcdArchive(folder)), folder)
		case folder + ".tar.gz":
			serve(w, name, etcdArchive(folder))
		default:
			http.NotFound(w, r)
		}
	})
	return mux
}

var _ = Describe("Fetching the control plane", func() {
	var tools, searchPath string

	standIn := func(name, body string) {
		Expect(os.WriteFile(filepath.Join(searchPath, name), script(body), 0o700)).To(Succeed())
	}
	pretend := func(system string) { standIn("uname", `[ "$1" = -s ] && echo `+system+` || echo aarch64`) }
	fetch := func(handler http.Handler) (string, error) {
		server := httptest.NewServer(handler)
		defer server.Close()
		cmd := exec.Command("bash", "../../hack/tools.sh", "control-plane")
		cmd.Env = []string{
			"PATH=" + searchPath, "DOVETAIL_TOOLS=" + tools,
			"KUBERNETES_RELEASE_URL=" + server.URL + "/kubernetes", "ETCD_RELEASE_URL=" + server.URL + "/etcd",
		}
		output, err := cmd.CombinedOutput()
		GinkgoWriter.Println(string(output))
		return string(output), err
	}
	expectInstalled := func(origin string) {
		GinkgoHelper()
		for _, program := range programs {
			Expect(exec.Command(filepath.Join(tools, program)).Output()).To(BeEquivalentTo(origin + " " + program + "\n"))
		}
	}

	BeforeEach(func() {
		tools, searchPath = filepath.Join(GinkgoT().TempDir(), "my tools"), GinkgoT().TempDir()
		for _, name := range strings.Fields("awk chmod curl dirname gzip ln mkdir mktemp mv rm sha256sum shasum tar") {
			if found, err := exec.LookPath(name); err == nil {
				Expect(os.Symlink(found, filepath.Join(searchPath, name))).To(Succeed())
			}
		}
		pretend("Linux")
	})

	It("downloads the releases where there is no conda, and only once", func() {
		Expect(fetch(releases(""))).To(ContainSubstring("Downloading"))
		expectInstalled("released")
		Expect(os.ReadDir(tools)).To(HaveLen(len(programs)))
		Expect(fetch(http.NotFoundHandler())).To(BeEmpty())
	})

	DescribeTable("installs nothing when a download fails its checksum", func(file string) {
		output, err := fetch(releases(file))
		Expect(err).To(HaveOccurred())
		Expect(output).To(MatchRegexp(file + `\S* does not match its published checksum`))
		Expect(os.ReadDir(tools)).To(BeEmpty())
	}, Entry("from Kubernetes", "kube-scheduler"), Entry("from etcd", "etcd"))

	It("prefers conda-forge", func() {
		standIn("mamba", `case "$*" in *"--channel conda-forge"*) ;; *) exit 1 ;; esac
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && cd "$2/bin"
for p in `+strings.Join(programs, " ")+`; do printf '#!/bin/sh\necho conda %s\n' $p >$p; chmod +x $p; done`)
		Expect(fetch(releases(""))).To(ContainSubstring("with mamba"))
		expectInstalled("conda")
	})

	It("falls back to the releases when conda fails", func() {
		standIn("conda", "exit 1")
		Expect(fetch(releases(""))).To(ContainSubstring("Downloading"))
		expectInstalled("released")
	})

	It("uses the programs on PATH when all are there", func() {
		for _, program := range programs {
			standIn(program, "echo own "+program)
		}
		Expect(fetch(http.NotFoundHandler())).To(BeEmpty())
		expectInstalled("own")
	})

	DescribeTable("says what to install", func(system string, server http.Handler, cause string) {
		pretend(system)
		output, err := fetch(server)
		Expect(err).To(HaveOccurred())
		Expect(output).To(And(ContainSubstring(cause), ContainSubstring("brew install micromamba"), ContainSubstring("kube-apiserver")))
		Expect(os.ReadDir(tools)).To(BeEmpty())
	},
		Entry("on macOS without conda", "Darwin", releases(""), "for Linux only"),
		Entry("when the releases cannot be had", "Linux", http.NotFoundHandler(), "Could not download"),
	)
})

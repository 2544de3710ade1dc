package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"
)

func chartFile(name string) []byte {
	return lo.Must(os.ReadFile(filepath.Join("../../../charts", name)))
}

// packageChart stands in for helm package, which records a time. It returns the package's path.
func packageChart(modified time.Time, entries ...entry) string {
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	writer := tar.NewWriter(zipper)
	for _, e := range entries {
		e.header.ModTime = modified
		Expect(writer.WriteHeader(&e.header)).To(Succeed())
		Expect(writer.Write(e.data)).To(Equal(len(e.data)))
	}
	Expect(writer.Close()).To(Succeed())
	Expect(zipper.Close()).To(Succeed())
	path := filepath.Join(GinkgoT().TempDir(), "chart.tgz")
	Expect(os.WriteFile(path, out.Bytes(), 0o600)).To(Succeed())
	return path
}

var _ = Describe("A chart", func() {
	It("is repacked to the same bytes, whatever its files' order, modes and times", func() {
		first := packageChart(time.Now(), file("c/a", 0o644, []byte("1")), file("c/b", 0o644, []byte("2")))
		second := packageChart(time.Now().Add(time.Hour), file("c/b", 0o600, []byte("2")), file("c/a", 0o600, []byte("1")))
		Expect(execute("charts", first, second)).To(BeEmpty())
		repacked := lo.Must(os.ReadFile(first))
		Expect(os.ReadFile(second)).To(Equal(repacked))
		Expect(readFiles(repacked)).To(Equal(map[string][]byte{"c/a": []byte("1"), "c/b": []byte("2")}))
	})

	DescribeTable("has this default image, and its other values unchanged",
		func(chart, images, repository string) {
			name := chart + "/values.yaml"
			path := packageChart(time.Now(), file(name, 0o644, chartFile(name)))
			Expect(execute("charts", path, "--images="+images)).To(BeEmpty())
			want := bytes.Replace(chartFile(name), []byte(`repository: ""`), []byte(`repository: "`+repository+`"`), 1)
			Expect(readFiles(lo.Must(os.ReadFile(path)))).To(HaveKeyWithValue(name, MatchYAML(want)))
		},
		Entry("AWS's", "dovetail", "registry.example/team", "registry.example/team/dovetail"),
		Entry("Azure's", "dovetail-azure", "registry.example/team", "registry.example/team/dovetail-azure"),
		Entry("none, for the CRDs", "dovetail-crd", "registry.example/team", ""),
		Entry("none, if none is published", "dovetail", "", ""),
	)

	It("is refused if its values have no place for the image", func() {
		path := packageChart(time.Now(), file("dovetail/values.yaml", 0o644, []byte("replicas: 2\n")))
		Expect(execute("charts", path, "--images=registry.example/team")).Error().To(MatchError(ContainSubstring("must have one empty repository")))
	})

	DescribeTable("has the release's version, which is the dovetail chart's appVersion",
		func(chart string) {
			type versions struct{ Version, AppVersion string }
			var source, got versions
			Expect(yaml.Unmarshal(chartFile("dovetail/Chart.yaml"), &source)).To(Succeed())
			Expect(yaml.Unmarshal(chartFile(chart+"/Chart.yaml"), &got)).To(Succeed())
			Expect(source.AppVersion).To(MatchRegexp(versionPattern.String()))
			Expect(got).To(Equal(versions{source.AppVersion, source.AppVersion}))
		},
		Entry(nil, "dovetail"), Entry(nil, "dovetail-azure"), Entry(nil, "dovetail-crd"),
	)
})

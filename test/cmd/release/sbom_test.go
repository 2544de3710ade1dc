package main

import (
	"crypto/sha256"
	"runtime/debug"

	cdx "github.com/CycloneDX/cyclonedx-go"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A bill of materials", func() {
	r := release{program: "dovetail", version: "1.2.3"}
	billOf := func(module debug.Module) *cdx.BOM {
		info := debug.BuildInfo{GoVersion: "go1.26.4", Main: debug.Module{Path: "example.com/main"}, Deps: []*debug.Module{&module}}
		return r.billOfMaterials(&info, sha256.Sum256(nil))
	}

	DescribeTable("lists the standard library and",
		func(module debug.Module, url string) {
			bill, urls := billOf(module), []string{"pkg:golang/stdlib@v1.26.4", url}
			Expect(*bill.Components).To(HaveExactElements(HaveField("PackageURL", urls[0]), HaveField("PackageURL", urls[1])))
			Expect(*bill.Dependencies).To(ConsistOf(cdx.Dependency{Ref: "pkg:golang/example.com/main@v1.2.3", Dependencies: &urls}))
		},
		Entry("a module", debug.Module{Path: "k8s.io/klog/v2", Version: "v2.1.0"}, "pkg:golang/k8s.io/klog/v2@v2.1.0"),
		Entry("a module of the workspace, at the release's version",
			debug.Module{Path: "example.com/core", Version: "(devel)"}, "pkg:golang/example.com/core@v1.2.3"),
		Entry("a module replaced by a folder, under its own name",
			debug.Module{Path: "example.com/core", Version: "v0.0.0", Replace: &debug.Module{Path: "../core", Version: "(devel)"}}, "pkg:golang/example.com/core@v1.2.3"),
		Entry("the fork that replaces a module",
			debug.Module{Path: "example.com/a", Version: "v1.0.0", Replace: &debug.Module{Path: "example.com/fork", Version: "v1.0.1"}}, "pkg:golang/example.com/fork@v1.0.1"),
	)

	It("keeps a module's sum", func() {
		bill := billOf(debug.Module{Path: "example.com/a", Version: "v1.0.0", Sum: "h1:abc="})
		Expect(*bill.Components).To(ContainElement(HaveField("Properties", &[]cdx.Property{{Name: "go:sum", Value: "h1:abc="}})))
	})

	It("is refused for a file that Go did not build", func() {
		Expect(r.sbom([]byte("#!/bin/sh"))).Error().To(MatchError(ContainSubstring("reading the modules of dovetail")))
	})
})

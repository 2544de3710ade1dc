package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"path"
	"runtime/debug"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/uuid"
	"github.com/package-url/packageurl-go"
)

// localVersion is what Go records for a module built from a folder: here, one of this repository.
const localVersion = "(devel)"

// sbom returns a binary's software bill of materials, as CycloneDX JSON.
func (r release) sbom(binary []byte) ([]byte, error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return nil, fmt.Errorf("reading the modules of %s: %w", r.program, err)
	}
	var out bytes.Buffer
	encoder := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true)
	// Scanners are slow to take up a new version of the format, and nothing here needs one.
	err = encoder.EncodeVersion(r.billOfMaterials(info, sha256.Sum256(binary)), cdx.SpecVersion1_6)
	return out.Bytes(), err
}

// billOfMaterials lists the standard library and the modules that the linker recorded. It has no
// timestamp, and its serial number comes from the binary's digest, so equal binaries give equal bills.
func (r release) billOfMaterials(info *debug.BuildInfo, digest [sha256.Size]byte) *cdx.BOM {
	// Go's vulnerability database knows the standard library as the module stdlib.
	libraries := []cdx.Component{r.library(&debug.Module{Path: "stdlib", Version: "v" + strings.TrimPrefix(info.GoVersion, "go")})}
	for _, module := range info.Deps {
		libraries = append(libraries, r.library(module))
	}
	// A binary does not record which module needs which, so all are listed under the program.
	var linked []string
	for _, library := range libraries {
		linked = append(linked, library.BOMRef)
	}
	program := r.application(info, digest)

	bill := cdx.NewBOM()
	bill.SerialNumber = uuid.NewSHA1(uuid.NameSpaceOID, digest[:]).URN()
	bill.Metadata = &cdx.Metadata{Component: &program}
	bill.Components = &libraries
	bill.Dependencies = &[]cdx.Dependency{{Ref: program.BOMRef, Dependencies: &linked}}
	return bill
}

// application describes the binary itself, with the settings that it takes to build it again.
func (r release) application(info *debug.BuildInfo, digest [sha256.Size]byte) cdx.Component {
	settings := []cdx.Property{{Name: "go:toolchain", Value: info.GoVersion}}
	for _, setting := range info.Settings {
		settings = append(settings, cdx.Property{Name: "go:build:" + setting.Key, Value: setting.Value})
	}
	url := packageURL(info.Main.Path, "v"+r.version)
	return cdx.Component{
		Type: cdx.ComponentTypeApplication, Name: r.program, Version: "v" + r.version, BOMRef: url, PackageURL: url,
		Hashes:     &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", digest)}},
		Licenses:   &cdx.Licenses{{License: &cdx.License{ID: licenseID}}},
		Properties: &settings,
	}
}

func (r release) library(required *debug.Module) cdx.Component {
	module := *cmp.Or(required.Replace, required)
	if module.Version == localVersion {
		module = debug.Module{Path: required.Path, Version: "v" + r.version}
	}
	url := packageURL(module.Path, module.Version)
	library := cdx.Component{Type: cdx.ComponentTypeLibrary, Name: module.Path, Version: module.Version, BOMRef: url, PackageURL: url}
	if module.Sum != "" {
		// The sum in go.sum is the digest of no file, so it does not belong in Hashes.
		library.Properties = &[]cdx.Property{{Name: "go:sum", Value: module.Sum}}
	}
	return library
}

// packageURL returns the name that scanners match advisories on, such as pkg:golang/k8s.io/api@v0.34.0.
func packageURL(module, version string) string {
	namespace, name := path.Split(module)
	return packageurl.NewPackageURL(packageurl.TypeGolang, strings.TrimSuffix(namespace, "/"), name, version, nil, "").ToString()
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// dist writes the program's files into dir, and then the checksums of all that dir holds.
func (r release) dist(dir string) error {
	for _, system := range systems {
		for _, arch := range architectures {
			if err := r.distPlatform(dir, system, arch); err != nil {
				return fmt.Errorf("packaging %s/%s: %w", system, arch, err)
			}
		}
	}
	data, err := r.imageArchive()
	if err == nil {
		err = publish(dir, fmt.Sprintf("%s_%s_oci.tar", r.program, r.version), data)
	}
	if err != nil {
		return fmt.Errorf("packaging the image: %w", err)
	}
	return writeChecksums(dir)
}

// distPlatform writes one binary's archive and bill of materials. Each platform has a bill of its
// own, since build constraints can change which modules are linked.
func (r release) distPlatform(dir, system, arch string) error {
	binary, license, err := r.read(system, arch)
	if err != nil {
		return err
	}
	archive, err := compressed(
		file(r.program, 0o755, binary), link("kubectl-dovetail", r.program), link("kubectl_complete-dovetail", r.program),
		file("LICENSE", 0o644, license),
	)
	if err != nil {
		return err
	}
	bill, err := r.sbom(binary)
	if err != nil {
		return err
	}
	stem := fmt.Sprintf("%s_%s_%s_%s", r.program, r.version, system, arch)
	if err := publish(dir, stem+".tar.gz", archive); err != nil {
		return err
	}
	return publish(dir, stem+".cdx.json", bill)
}

func (r release) read(system, arch string) (binary, license []byte, err error) {
	if binary, err = os.ReadFile(filepath.Join(r.binaries, system+"_"+arch, r.program)); err == nil {
		license, err = os.ReadFile(r.license)
	}
	return binary, license, err
}

func publish(dir, name string, data []byte) error {
	return os.WriteFile(filepath.Join(dir, name), data, 0o644)
}

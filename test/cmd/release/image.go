package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// certificates returns Mozilla's roots, less those trusted only on conditions that PEM cannot state.
func certificates() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// image has no base. It needs no time zone files either, since the binary embeds them.
func (r release) image(arch string) (v1.Image, error) {
	binary, license, err := r.read("linux", arch)
	if err != nil {
		return nil, err
	}
	files, err := compressed(
		folder("etc", 0o755), folder("etc/ssl", 0o755), folder("etc/ssl/certs", 0o755),
		file("etc/ssl/certs/ca-certificates.crt", 0o644, certificates()),
		file("etc/passwd", 0o644, []byte("nonroot:x:65532:65532::/nonexistent:/sbin/nologin\n")),
		file("etc/group", 0o644, []byte("nonroot:x:65532:\n")),
		folder("tmp", 0o1777), folder("usr", 0o755), folder("usr/bin", 0o755),
		file("usr/bin/dovetail", 0o755, binary), file("LICENSE", 0o644, license),
	)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/dovetail"}, Env: []string{"PATH=/usr/bin"}, User: "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":    r.program,
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.licenses": licenseID,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func (r release) index() (v1.ImageIndex, error) {
	var images []mutate.IndexAddendum
	for _, arch := range architectures {
		image, err := r.image(arch)
		if err != nil {
			return nil, err
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	return mutate.AppendManifests(empty.Index, images...), nil
}

// imageArchive returns the image as a tar file of an OCI layout.
func (r release) imageArchive() ([]byte, error) {
	index, err := r.index()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "dovetail-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	tagged := mutate.IndexAddendum{Add: index, Descriptor: v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": r.version}}}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, tagged)); err != nil {
		return nil, err
	}
	var entries []entry
	written := os.DirFS(dir)
	err = fs.WalkDir(written, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(written, path)
		entries = append(entries, file(path, 0o644, data))
		return err
	})
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = writeTar(&out, entries...)
	return out.Bytes(), err
}

// parseRepository demands a registry, so that a slip cannot send the image to Docker Hub.
func parseRepository(text string) (name.Repository, error) {
	repository, err := name.NewRepository(text, name.StrictValidation)
	if err != nil {
		err = fmt.Errorf("the repository is %q; it must be like registry.example/dovetail, with no tag: %w", text, err)
	}
	return repository, err
}

func (r release) push(ctx context.Context, to string, out io.Writer) error {
	repository, err := parseRepository(to)
	if err != nil {
		return err
	}
	index, err := r.index()
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(repository.Tag(r.version), index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing to %s: %w", to, err)
	}
	_, err = fmt.Fprintf(out, "controller:\n  image:\n    repository: %q\n    tag: %q\n    digest: %q\n", to, r.version, digest)
	return err
}

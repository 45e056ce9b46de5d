package harness

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// WriteArchive writes the image as an OCI archive. Layers are not compressed,
// which would take longer than the rest of an import.
func (i Image) WriteArchive(w io.Writer) error {
	a := archive{out: tar.NewWriter(w)}
	var layers []ocispec.Descriptor
	if i.Base != "" {
		base, err := os.Open(i.Base)
		if err != nil {
			return err
		}
		defer func() { _ = base.Close() }()
		layers = append(layers, a.addBlob(ocispec.MediaTypeImageLayer, base))
	}
	if len(i.Files) > 0 {
		top, err := packFiles(i.Files)
		if err != nil {
			return err
		}
		layers = append(layers, a.addBlob(ocispec.MediaTypeImageLayer, bytes.NewReader(top)))
	}

	config := ocispec.Image{
		Platform: ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH},
		Config:   i.Config,
		RootFS:   ocispec.RootFS{Type: "layers"},
	}
	for _, layer := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest)
	}
	version := specs.Versioned{SchemaVersion: 2}
	manifest := a.addBlob(ocispec.MediaTypeImageManifest, a.encode(ocispec.Manifest{
		Versioned: version,
		MediaType: ocispec.MediaTypeImageManifest,
		Config:    a.addBlob(ocispec.MediaTypeImageConfig, a.encode(config)),
		Layers:    layers,
	}))
	manifest.Annotations = map[string]string{"io.containerd.image.name": i.Name}

	index := a.encode(ocispec.Index{Versioned: version, Manifests: []ocispec.Descriptor{manifest}})
	a.add(ocispec.ImageIndexFile, index.Size(), index)
	layout := a.encode(ocispec.ImageLayout{Version: ocispec.ImageLayoutVersion})
	a.add(ocispec.ImageLayoutFile, layout.Size(), layout)
	return cmp.Or(a.err, a.out.Close())
}

// archive keeps its first error.
type archive struct {
	out *tar.Writer
	err error
}

func (a *archive) add(name string, size int64, content io.Reader) {
	if a.err == nil {
		a.err = a.out.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size})
	}
	if a.err == nil {
		_, a.err = io.Copy(a.out, content)
	}
}

func (a *archive) addBlob(mediaType string, content io.ReadSeeker) ocispec.Descriptor {
	hash := sha256.New()
	size, readErr := io.Copy(hash, content)
	_, seekErr := content.Seek(0, io.SeekStart)
	a.err = cmp.Or(a.err, readErr, seekErr)
	sum := digest.NewDigest(digest.SHA256, hash)
	a.add("blobs/sha256/"+sum.Encoded(), size, content)
	return ocispec.Descriptor{MediaType: mediaType, Digest: sum, Size: size}
}

func (a *archive) encode(document any) *bytes.Reader {
	text, err := json.Marshal(document)
	a.err = cmp.Or(a.err, err)
	return bytes.NewReader(text)
}

func packFiles(files []File) ([]byte, error) {
	var layer bytes.Buffer
	out := tar.NewWriter(&layer)
	for _, file := range files {
		header := &tar.Header{
			Name: strings.TrimPrefix(file.Path, "/"), Mode: int64(cmp.Or(file.Mode&0o7777, 0o755)),
			Uid: file.UID, Gid: file.GID,
		}
		content := []byte(file.Content)
		switch {
		case file.Mode.IsDir():
			header.Typeflag = tar.TypeDir
		case file.Link != "":
			header.Typeflag, header.Linkname = tar.TypeSymlink, file.Link
		case file.From != "":
			var err error
			if content, err = os.ReadFile(file.From); err != nil {
				return nil, err
			}
		}
		if file.Mode&os.ModeSetuid != 0 {
			header.Mode |= 0o4000
		}
		header.Size = int64(len(content))
		if err := out.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		if _, err := out.Write(content); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	err := out.Close()
	return layer.Bytes(), err
}

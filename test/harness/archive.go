package harness

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sys/unix"
)

// built is the time of every File. Zip, and so pip, cannot store one before 1980.
var built = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// archives holds a v1.Layer for each path, so that a large one is hashed once.
var archives sync.Map

// WriteArchive writes images as `docker save` does, with a shared layer once.
func WriteArchive(w io.Writer, images ...Image) error {
	tagged := map[name.Tag]v1.Image{}
	for _, image := range images {
		tag, err := name.NewTag(image.Name)
		if err != nil {
			return err
		}
		if tagged[tag], err = image.Build(); err != nil {
			return err
		}
	}
	return tarball.MultiWrite(tagged, w)
}

// Build does not compress layers, which would take longer than an import.
func (i Image) Build() (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: i.Config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	var layers []v1.Layer
	for _, layer := range i.Sealed().Layers {
		packed, err := layer.pack()
		if err != nil {
			return nil, fmt.Errorf("build %s (`sudo make tools` builds its parts): %w", i.Name, err)
		}
		layers = append(layers, packed)
	}
	return mutate.AppendLayers(image, layers...)
}

// Sealed returns a copy whose Files are a layer, so that later ones form the next.
func (i Image) Sealed() Image {
	if len(i.Files) > 0 {
		i.Layers, i.Files = slices.Concat(i.Layers, []Layer{{Files: i.Files}}), nil
	}
	return i
}

func (l Layer) pack() (v1.Layer, error) {
	if l.Archive == "" {
		content, err := packFiles(l.Files)
		return static.NewLayer(content, types.DockerUncompressedLayer), err
	}
	layer, known := archives.Load(l.Archive)
	if !known {
		content, err := mapFile(l.Archive)
		if err != nil {
			return nil, err
		}
		layer, _ = archives.LoadOrStore(l.Archive, static.NewLayer(content, types.DockerUncompressedLayer))
	}
	return layer.(v1.Layer), nil
}

func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
}

func packFiles(files []File) ([]byte, error) {
	var layer bytes.Buffer
	out := tar.NewWriter(&layer)
	for _, file := range files {
		header := &tar.Header{
			Name: strings.TrimPrefix(file.Path, "/"), Mode: int64(cmp.Or(file.Mode&0o7777, 0o755)),
			Uid: file.UID, Gid: file.GID, ModTime: built,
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

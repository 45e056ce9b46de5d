package harness

import (
	"fmt"
	"io"
	"io/fs"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// The names of the stock images. No registry serves them.
const (
	BusyboxImage = "bellglass.test/busybox:1"
	PauseImage   = "bellglass.test/pause:1"
	DebianImage  = "bellglass.test/debian:1"
)

// An Image is a root filesystem from .tools with some files on top.
type Image struct {
	Name string
	// Base is the path of a tar archive, the first layer. It may be empty.
	Base   string
	Files  []File
	Config ocispec.ImageConfig
}

// A File is a file, folder or symbolic link in an image.
type File struct {
	Path string
	// Mode defaults to 0755. With fs.ModeDir it makes a folder.
	Mode     fs.FileMode
	UID, GID int
	// At most one of these is set: the text itself, a file of the machine to
	// copy, or a link's target.
	Content, From, Link string
}

// Busybox has a static busybox, bellglass-probe, and guest (cmd/guest) on its PATH.
func Busybox() Image {
	return Image{
		Name: BusyboxImage,
		Base: Tool("rootfs/busybox.tar"),
		Files: []File{
			{Path: "/usr/bin/bellglass-probe", From: Repo("bin/bellglass-probe")},
			{Path: "/usr/bin/guest", From: Tool("bin/guest")},
		},
		Config: ocispec.ImageConfig{
			Cmd: []string{"sh"},
			Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		},
	}
}

// Pause is a sandbox image for pods.
func Pause() Image {
	return Image{
		Name:   PauseImage,
		Base:   Tool("rootfs/busybox.tar"),
		Config: ocispec.ImageConfig{Entrypoint: []string{"/pause"}, User: "65535:65535"},
	}
}

// Debian has Python (venv, pip, headers, numpy, pytest), Node, npm, git, gcc,
// musl-gcc, make and curl. Its import takes several seconds: share a daemon.
func Debian() Image {
	image := Busybox()
	image.Name, image.Base = DebianImage, Tool("rootfs/debian.tar")
	return image
}

// With returns a copy of the image under another name, with more files.
func (i Image) With(name string, files ...File) Image {
	i.Name, i.Files = name, slices.Concat(i.Files, files)
	return i
}

// Import loads images into containerd and unpacks them.
func (d *Daemon) Import(images ...Image) error {
	for _, image := range images {
		archive, writer := io.Pipe()
		written := make(chan error, 1)
		go func() {
			written <- image.WriteArchive(writer)
			_ = writer.Close()
		}()
		load := d.Command("ctr", "images", "import", "-")
		load.Stdin, load.Timeout = archive, 5*DefaultTimeout
		err := load.Run().Failure()
		_ = archive.Close()
		if writeErr := <-written; err != nil && writeErr != nil {
			return fmt.Errorf("import %s (`sudo make tools` builds its parts): %w; %w", image.Name, writeErr, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

package harness

import (
	"errors"
	"io"
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The names of the stock images. No registry serves them.
const (
	BusyboxImage = "bellglass.test/busybox:1"
	PauseImage   = "bellglass.test/pause:1"
	DebianImage  = "bellglass.test/debian:1"
)

// An Image is some layers, lowest first, with some files on top.
type Image struct {
	Name   string
	Layers []Layer
	Files  []File
	Config v1.Config
}

// A Layer is the tar archive at a path, or else some files.
type Layer struct {
	Archive string
	Files   []File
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
		Name:   BusyboxImage,
		Layers: []Layer{{Archive: Tool("rootfs/busybox.tar")}},
		Files: []File{
			{Path: "/usr/bin/bellglass-probe", From: Repo("bin/bellglass-probe")},
			{Path: "/usr/bin/guest", From: Tool("bin/guest")},
		},
		Config: v1.Config{
			Cmd: []string{"sh"},
			Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		},
	}
}

// Pause is a sandbox image for pods.
func Pause() Image {
	return Image{
		Name:   PauseImage,
		Layers: []Layer{{Archive: Tool("rootfs/busybox.tar")}},
		Config: v1.Config{Entrypoint: []string{"/pause"}, User: "65535:65535"},
	}
}

// Debian has Python (venv, pip, headers, numpy, pytest), Node, npm, git, gcc,
// musl-gcc, make and curl. Its import takes several seconds: share a daemon.
func Debian() Image {
	image := Busybox()
	image.Name, image.Layers = DebianImage, []Layer{{Archive: Tool("rootfs/debian.tar")}}
	return image
}

// With returns a copy of the image under another name, with more files.
func (i Image) With(name string, files ...File) Image {
	i.Name, i.Files = name, slices.Concat(i.Files, files)
	return i
}

// Import loads images into containerd and unpacks them. A layer that several of
// them share is paid for once.
func (d *Daemon) Import(images ...Image) error {
	if len(images) == 0 {
		return nil
	}
	archive, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		written <- WriteArchive(writer, images...)
		_ = writer.Close()
	}()
	load := d.Command("ctr", "images", "import", "-")
	load.Stdin, load.Timeout = archive, 5*DefaultTimeout
	err := load.Run().Failure()
	_ = archive.Close()
	if writeErr := <-written; err != nil {
		return errors.Join(writeErr, err)
	}
	return nil
}

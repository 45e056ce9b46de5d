//go:build e2e

package critest

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"path"
	"runtime"
	"strings"
	"testing"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

// standIns do what critest expects of the public images that it pulls. Each is
// named by the last part of that image's repository.
func standIns() []harness.Image {
	busybox := harness.Image{Base: harness.Busybox().Base, Config: harness.Busybox().Config, Files: []harness.File{
		{Path: "/usr/bin/pgrep", Content: "#!/bin/sh\nexec pidof \"$@\"\n"},
		{Path: "/usr/bin/ipcs", Content: "#!/bin/sh\nexec witness segments\n"},
		{Path: "/usr/bin/witness", From: harness.Tool("bin/witness")},
		{Path: "/www/index.html", Content: "served\n"},
	}}
	running := func(image harness.Image, command ...string) harness.Image {
		image.Config.Cmd = command
		return image
	}
	return []harness.Image{
		busybox.With("busybox"),
		busybox.With("test-image-tag"),
		running(busybox.With("httpd"), "sh", "-c", "echo httpd; exec httpd -f -h /www"),
		running(busybox.With("hostnet-nginx-"+runtime.GOARCH), "httpd", "-f", "-p", "12003", "-h", "/www"),
		running(busybox.With("nginx",
			harness.File{Path: "/usr/bin/nginx", Content: "#!/bin/sh\ntrap exit TERM\necho $$ >/var/run/nginx.pid\nhttpd -f -h /www &\nsleep 1d &\nwait\n"},
			harness.File{Path: "/var/run", Mode: fs.ModeDir | 0o755},
		), "nginx", "master process"),
		running(busybox.With("nonewprivs", harness.File{Path: "/usr/bin/setuid", From: harness.Tool("bin/witness"), Mode: fs.ModeSetuid | 0o755}), "setuid", "euid"),
		busybox.With("test-image-predefined-group",
			harness.File{Path: "/etc/passwd", Content: "root:x:0:0::/root:/bin/sh\ndefault-user:x:1000:1000::/:/bin/sh\n"},
			harness.File{Path: "/etc/group", Content: "root:x:0:\ndefault-user:x:1000:\ngroup-defined-in-image:x:50000:default-user\n"},
		),
	}
}

// A registry serves each image under any repository that ends in its name.
type registry struct {
	blobs     map[string][]byte // by the digest's hex
	manifests map[string]string // the digest's hex, by image
}

// serveImages answers every pull on the cluster's node.
func serveImages(t *testing.T, c *cluster.Cluster, images []harness.Image) {
	r := registry{blobs: map[string][]byte{}, manifests: map[string]string{}}
	for _, image := range images {
		if err := r.add(image); err != nil {
			t.Fatal(err)
		}
	}
	var listener net.Listener
	if err := c.Do(func() (err error) {
		listener, err = net.Listen("tcp", cluster.Registry)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: r, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

func (r registry) add(image harness.Image) error {
	var archive bytes.Buffer
	if err := image.WriteArchive(&archive); err != nil {
		return err
	}
	for files := tar.NewReader(&archive); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if r.blobs[path.Base(header.Name)], err = io.ReadAll(files); err != nil {
			return err
		}
	}
	var index ocispec.Index
	if err := json.Unmarshal(r.blobs[ocispec.ImageIndexFile], &index); err != nil {
		return err
	}
	r.manifests[image.Name] = index.Manifests[0].Digest.Encoded()
	return nil
}

func (r registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	hex := strings.TrimPrefix(path.Base(request.URL.Path), "sha256:")
	if repository, _, isManifest := strings.Cut(request.URL.Path, "/manifests/"); isManifest {
		hex = r.manifests[path.Base(repository)]
		w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
	}
	blob, found := r.blobs[hex]
	if !found {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Docker-Content-Digest", "sha256:"+hex)
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(blob))
}

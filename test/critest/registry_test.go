//go:build e2e

package critest

import (
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

// standIns do what critest expects of the public images that it pulls. Each is
// named by the last part of that image's repository.
func standIns() []harness.Image {
	busybox := harness.Image{Layers: harness.Busybox().Layers, Config: harness.Busybox().Config, Files: []harness.File{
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

// serveImages answers every pull on the cluster's node. It serves each image
// under any repository that ends in its name, whatever the tag.
func serveImages(t *testing.T, c *cluster.Cluster, images []harness.Image) {
	var listener net.Listener
	assert.NoError(t, c.Do(func() (err error) {
		listener, err = net.Listen("tcp", cluster.Registry)
		return err
	}))
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	loader := httptest.NewServer(store)
	defer loader.Close()
	for _, image := range images {
		tag, err := name.NewTag(loader.Listener.Addr().String() + "/" + image.Name)
		assert.NoError(t, err)
		built, err := image.Build()
		assert.NoError(t, err)
		assert.NoError(t, remote.Write(tag, built))
	}

	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if repository, _, isManifest := strings.Cut(r.URL.Path, "/manifests/"); isManifest {
			r.URL.Path = "/v2/" + path.Base(repository) + "/manifests/latest"
		}
		store.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

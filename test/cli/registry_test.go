//go:build e2e

package cli

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/rogpeppe/go-internal/testscript"
)

// serveRegistry is "registry": it serves one on loopback, at $REGISTRY. While
// the file "stall" exists, a download stops after its first MiB. While "locked"
// does, every request needs the login me:secret.
func serveRegistry(ts *testscript.TestScript, _ bool, _ []string) {
	stall, locked := ts.MkAbs("stall"), ts.MkAbs("locked")
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); exists(locked) && user+":"+password != "me:secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Header.Del("Range") // it refuses the open-ended one of a resumed pull
		images.ServeHTTP(&stalling{ResponseWriter: w, while: stall}, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	ts.Defer(func() {
		_ = os.Remove(stall) // if the script failed before it did
		server.Close()
	})
	ts.Setenv("REGISTRY", strings.TrimPrefix(server.URL, "http://"))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

type stalling struct {
	http.ResponseWriter
	while string
	sent  int
}

func (s *stalling) Write(p []byte) (int, error) {
	// containerd stores a download, and so counts it, a MiB at a time.
	first, err := s.ResponseWriter.Write(p[:min(len(p), max(0, 5<<18-s.sent))])
	for first < len(p) && exists(s.while) {
		time.Sleep(20 * time.Millisecond)
	}
	if s.sent += len(p); err != nil {
		return first, err
	}
	rest, err := s.ResponseWriter.Write(p[first:])
	return first + rest, err
}

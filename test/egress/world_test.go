//go:build e2e

package egress

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	secretFile = "/etc/bellglass/secrets/key"
	secret     = "sk-7f3a-kept-outside"
)

const (
	plainProfile = `allow = ["api.example.test:80", "api.example.test:7"]`
	fetch        = "wget -qO- http://api.example.test"
	findStandIn  = `nslookup -type=a api.example.test | grep -o '198\.19\..*'`
	// holdConnection leaves one open. nerdctl exec would wait for whatever keeps its streams.
	holdConnection = "{ sleep 999 | nc api.example.test 7; } >/tmp/heard 2>&1 & until grep -qs greetings /tmp/heard; do sleep 0.05; done"
)

// A world is a private containerd, and the mock internet at its door. That
// serves HTTP on ports 80 and 8080, TLS on 443, and a greeting and echo on 7.
// The host itself serves HTTP on port 80 too.
type world struct {
	harness.Bed
	net  *mocknet.Net
	site *http.ServeMux
}

// settings makes a config, and one profile for each body, which may be picked.
func settings(config string, bodies map[string]string) map[string]string {
	names := strings.Join(slices.Sorted(maps.Keys(bodies)), `", "`)
	files := map[string]string{
		"/etc/bellglass/config.toml": "version = 1\nallowed_profiles = [\"" + names + "\"]\n" + config,
		"/etc/bellglass/mock.pem":    mocknet.Authority(),
		secretFile:                   secret + "\r\n",
	}
	for name, body := range bodies {
		files["/etc/bellglass/profiles/"+name+".toml"] = "version = 1\n[egress]\n" + body
	}
	return files
}

func newWorld(t *testing.T, files map[string]string, image harness.Image) world {
	t.Helper()
	t.Parallel()
	return connect(t, harness.New(t, harness.Options{Files: files, Images: []harness.Image{image}}))
}

func connect(t *testing.T, b harness.Bed) world {
	t.Helper()
	b.Run("chmod", "600", secretFile).OK(t)
	internet, err := mocknet.Attach(b.Daemon)
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, internet.Close()) })
	w := world{b, internet, http.NewServeMux()}
	w.site.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprintln(w, "hello")
	})
	opened := func(listener net.Listener, err error) net.Listener {
		assert.NoError(t, err)
		return listener
	}
	for _, port := range []int{80, 443, 8080} {
		internet.ServeHTTP(opened(internet.Listen(port)), port == 443, w.site)
	}
	internet.ServeHTTP(opened(internet.ListenOnHost(80)), false, w.site)
	mocknet.ServeTCP(opened(internet.Listen(7)), func(conn net.Conn) {
		_, _ = fmt.Fprintln(conn, "greetings")
		_, _ = io.Copy(conn, conn)
	})
	return w
}

// A box is a container that waits for execs.
type box struct {
	world
	id string
}

func (w world) start(t *testing.T, runtime, image string, flags ...string) box {
	t.Helper()
	w.Runtime = runtime
	return box{w, w.Detach(t, append(flags, image, "sleep", "3600")...)}
}

func (b box) sh(script string) harness.Result {
	return b.Exec(b.id, "sh", "-ec", script)
}

// records returns the egress records so far, of all sandboxes, but for those
// that only a slow run has.
func (w world) records(t *testing.T) []audit.Record {
	t.Helper()
	return slices.DeleteFunc(w.AuditRecords(t), func(r audit.Record) bool { return r.Event != audit.Egress || isStillOpen(r) })
}

func isStillOpen(r audit.Record) bool { return strings.HasSuffix(r.Detail, "(still open)") }

// awaitRecord waits for one that reads "HOST:PORT VERDICT RULE".
func (w world) awaitRecord(t *testing.T, want string) (found audit.Record) {
	t.Helper()
	harness.Eventually(t, func() error {
		var all []string
		for _, found = range slices.Backward(w.records(t)) {
			if all = append(all, fmt.Sprintf("%s:%d %s %s", found.Host, found.Port, found.Verdict, found.Rule)); all[len(all)-1] == want {
				return nil
			}
		}
		return fmt.Errorf("no record %q among %q", want, all)
	})
	return found
}

// arrivals is what has reached a server since the last look, other than the
// lookups of the given names.
func (w world) arrivals(lookups ...string) []mocknet.Sighting {
	return slices.DeleteFunc(w.net.Seen(), func(s mocknet.Sighting) bool {
		name, isLookup := strings.CutPrefix(s.What, "lookup ")
		return isLookup && slices.Contains(lookups, name)
	})
}

func (w world) nothingArrived(t *testing.T, lookups ...string) {
	t.Helper()
	if seen := w.arrivals(lookups...); len(seen) > 0 {
		t.Errorf("the servers saw %+v", seen)
	}
}

// arrived returns the latest sighting of a kind, and forgets all.
func (w world) arrived(t *testing.T, what string) mocknet.Sighting {
	t.Helper()
	seen := w.net.Seen()
	for _, s := range slices.Backward(seen) {
		if s.What == what {
			return s
		}
	}
	t.Fatalf("the servers saw no %q, only %+v", what, seen)
	return mocknet.Sighting{}
}

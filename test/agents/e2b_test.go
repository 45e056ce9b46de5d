//go:build e2e

package agents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const nobody = 65534

// e2bServer is a 'bellglass serve' on the bed's loopback.
type e2bServer struct {
	*harness.Command
	// dir holds its key and its state.
	dir  string
	args []string
	// env is all that a script is told.
	env []string
	url string
}

// serveE2B starts a server with those flags and that image. When the test ends,
// so do the server and its sandboxes.
func serveE2B(t *testing.T, args ...string) *e2bServer {
	t.Helper()
	dir, err := os.MkdirTemp(bed.Dir, "serve")
	assert.NoError(t, err)
	s := &e2bServer{dir: dir, args: args}
	t.Cleanup(func() {
		if s.Command != nil {
			assert.Equal(t, "the server's status", s.stop(syscall.SIGTERM).Status, 0)
		}
		for _, id := range s.recorded() {
			bed.Run("bellglass", "rm", id)
		}
	})
	s.start(t)
	return s
}

func (s *e2bServer) start(t *testing.T) {
	t.Helper()
	keyFile := filepath.Join(s.dir, "key")
	s.Command = bed.Command("bellglass", slices.Concat([]string{"serve", "--listen", "127.0.0.1:0", "--key-file", keyFile, "--state", s.dir}, s.args)...)
	var complaints harness.Buffer
	s.Timeout, s.Stderr = 10*time.Minute, &complaints
	assert.NoError(t, s.Start())
	t.Cleanup(func() { t.Log(complaints.String()) })
	assert.NoError(t, harness.Await(harness.DefaultTimeout, func() error { return assert.Missing(s.Printed(), "Serving", "\n") }))
	words := strings.Fields(s.Printed())
	s.url = words[len(words)-1]
	s.env = []string{"E2B_API_URL=" + s.url, "E2B_SANDBOX_URL=" + s.url, "E2B_API_KEY=" + strings.TrimSpace(bed.Read(t, keyFile))}
}

func (s *e2bServer) stop(signal syscall.Signal) harness.Result {
	_ = s.Process.Signal(signal) // Wait tells if it had ended
	defer func() { s.Command = nil }()
	return s.Wait()
}

// recorded lists the sandboxes that the server has, spares included.
func (s *e2bServer) recorded() (ids []string) {
	files, _ := filepath.Glob(filepath.Join(s.dir, "*.json"))
	for _, file := range files {
		ids = append(ids, strings.TrimSuffix(filepath.Base(file), ".json"))
	}
	return ids
}

// run runs a script as a user with no privilege, and returns what it prints.
func (s *e2bServer) run(t *testing.T, script string, args ...string) string {
	t.Helper()
	client := node(script, args...)
	client.Env, client.Timeout = s.env, 8*time.Minute
	client.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return strings.TrimSpace(client.Run().OK(t))
}

func TestE2BSandboxes(t *testing.T) {
	t.Parallel()
	s := serveE2B(t, "--pool", "1", "--memory", "512m", "--timeout", "1h", "--template", "small="+harness.BusyboxImage, harness.DebianImage)
	s.run(t, "e2b-sandboxes.mjs")
}

func TestE2BPorts(t *testing.T) {
	t.Parallel()
	serveE2B(t, harness.DebianImage).run(t, "e2b-ports.mjs")
}

func TestE2BRunCode(t *testing.T) {
	t.Parallel()
	serveE2B(t, plotImage).run(t, "e2b-code.mjs")
}

func TestE2BManyClients(t *testing.T) {
	t.Parallel()
	s := serveE2B(t, "--pool", "2", "--max-sandboxes", "6", harness.DebianImage)
	assert.Equal(t, "the tally", s.run(t, "e2b-load.mjs", "6", "3"), "6 sandboxes, 0 wrong")
	s.stop(syscall.SIGTERM).OK(t)
	assert.Equal(t, "the sandboxes left, spares included", strings.Join(s.recorded(), " "), "")
}

// The hosts are only listed: nothing is sent to them.
func TestE2BCallersOnlyTighten(t *testing.T) {
	t.Parallel()
	s := serveE2B(t, "--allow", "one.test,*.two.test:8443", harness.BusyboxImage)
	hosts := func(id string) string { return bed.Run("bellglass", "allow", "--json", id).OK(t) }
	ids := strings.Fields(s.run(t, "e2b-network.mjs"))
	for i, want := range []string{`["one.test","*.two.test:8443"]`, `[]`, `["a.two.test:8443"]`, `["one.test"]`} {
		assert.Contains(t, hosts(ids[i]), `"allow":`+want)
	}
}

func TestE2BRestart(t *testing.T) {
	t.Parallel()
	s := serveE2B(t, "--pool", "1", harness.DebianImage)
	s.run(t, "e2b-restart.mjs", "prepare")
	bed.Run("bellglass", "serve", "--listen", "127.0.0.1:0", "--key-file", s.dir+"/key", "--state", s.dir, harness.DebianImage).Fails(t, "another server holds")
	ids := strings.Fields(s.run(t, "e2b-restart.mjs", "shorten"))
	s.stop(syscall.SIGKILL)
	before := s.recorded()

	// With no server, each shim still keeps its deadline.
	harness.Eventually(t, func() error {
		return assert.Missing(bed.Run("bellglass", "why", ids[0]).Stdout, "the caller's deadline")
	})
	harness.Eventually(t, func() error {
		return assert.Missing(bed.Script(`bellglass ps | grep "$0"`, ids[1]).Stdout, "paused")
	})

	s.start(t)
	assert.Contains(t, bed.Script(`bellglass ps | grep "$0"`, ids[1]).Stdout, "suspended")
	kept := strings.Fields(s.run(t, "e2b-restart.mjs", "check"))
	for _, id := range before {
		if listed := strings.Contains(bed.Run("bellglass", "ps").OK(t), id); listed != slices.Contains(kept, id) {
			t.Errorf("%s is listed: %t; the callers have %q", id, listed, kept)
		}
	}
}

func TestE2BOverTLS(t *testing.T) {
	t.Parallel()
	base := filepath.Join(bed.Dir, "e2b-tls")
	bed.Run("bellglass", "serve", "--listen", "0.0.0.0:0", "--key-file", base+".api", harness.BusyboxImage).Fails(t, "not on loopback", "--tls-cert")
	bed.Host(t, `openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout "$0.key" -out "$0.crt" && chmod 644 "$0.crt"`, base)
	s := serveE2B(t, "--listen", "0.0.0.0:9443", "--tls-cert", base+".crt", "--tls-key", base+".key", "--max-sandboxes", "1", harness.DebianImage)
	s.env = append(s.env[2:], "E2B_API_URL=https://127.0.0.1:9443", "E2B_SANDBOX_URL=https://127.0.0.1:9443", "NODE_EXTRA_CA_CERTS="+base+".crt")
	assert.Equal(t, "the tally", s.run(t, "e2b-load.mjs", "1", "1"), "1 sandboxes, 0 wrong")
}

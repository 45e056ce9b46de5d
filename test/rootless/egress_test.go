//go:build e2e

package rootless

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

// loadClient returns the name of an image that has test/egress/get.
func loadClient(t *testing.T, u harness.Bed) string {
	t.Helper()
	image := harness.Busybox().With("bellglass.test/get:1", harness.File{Path: "/bin/get", From: harness.Tool("bin/get")})
	u.Load(t, image)
	return image.Name
}

func TestEgress(t *testing.T) {
	u := newUser(t)
	internet, err := mocknet.Attach(u.Daemon)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = internet.Close() })
	plain, plainErr := internet.Listen(80)
	secure, secureErr := internet.Listen(443)
	own, ownErr := internet.ListenOnHost(80)
	if err := errors.Join(plainErr, secureErr, ownErr); err != nil {
		t.Fatal(err)
	}
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	internet.ServeHTTP(plain, false, hello)
	internet.ServeHTTP(secure, true, hello)
	internet.ServeHTTP(own, false, hello)

	if err := u.WriteFile("/etc/ssl/certs/ca-certificates.crt", mocknet.Authority()); err != nil {
		t.Fatal(err)
	}
	acceptUnenforcedLimits(t, u)
	u.Script(`umask 077; cd .config/bellglass; mkdir profiles; echo kept-outside >key
		echo 'default_profile = "agent"' >>config.toml
		cat >profiles/agent.toml <<END
version = 1
egress.allow = ["*.example.test:80", "api.example.test"]
egress.hosts."api.example.test".secrets = [{ file = "$PWD/key", header = "Authorization" }]
END`).OK(t)

	id := u.Container("run", "-d", loadClient(t, u), "sleep", "999").Run().OK(t)
	// served gets a URL, and says which requests any server then saw, with which key.
	served := func(url string) (requests string) {
		u.Exec(id, "get", url)
		for _, s := range internet.Seen() {
			if !strings.HasPrefix(s.What, "lookup ") {
				requests += strings.TrimSpace(s.What+" "+s.Authorization) + ";"
			}
		}
		return requests
	}
	for url, want := range map[string]string{
		"http://files.example.test": "connect 80;GET files.example.test/;",
		"https://api.example.test":  "connect 443;GET api.example.test/ kept-outside;",
		"http://other.test":         "", "http://" + mocknet.Public: "", "http://private.example.test": "",
		// The machine's address, which containerd's own namespace does not have.
		"http://own.example.test": "",
	} {
		if got := served(url); got != want {
			t.Errorf("for %s the servers saw %q, want %q", url, got, want)
		}
	}
	// The user's subordinate IDs begin at 300000.
	u.Daemon.Run("sh", "-c", `awk '/^Uid|^CapEff/ { print $2 }' $(grep -ls bellglass-gatew /proc/[0-9]*/status)`).Prints(t, "365533\n0000000000000000")
	u.Nerdctl("rm", "--force", id).OK(t)
	u.Script(`grep -h own.example.test .local/state/bellglass/*.jsonl | grep -c private-address`).Prints(t, "1")
}

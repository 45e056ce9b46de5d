//go:build e2e

package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"

	"github.com/rogpeppe/go-internal/testscript"
)

// servePolicy is "policy ARG...": it puts a server in the config that refuses
// exactly that command.
func servePolicy(ts *testscript.TestScript, _ bool, refused []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question struct{ Input struct{ Args []string } }
		err := json.NewDecoder(r.Body).Decode(&question)
		_, _ = fmt.Fprintf(w, `{"result": %t}`, err == nil && !slices.Equal(question.Input.Args, refused)) // the shim tells of a fault
	}))
	ts.Defer(server.Close)
	ts.Check(os.MkdirAll("/etc/bellglass", 0o755))
	ts.Check(os.WriteFile("/etc/bellglass/config.toml", fmt.Appendf(nil, "version = 1\n[validator]\nurl = %q\ntimeout = \"1m\"\n", server.URL), 0o644))
}
